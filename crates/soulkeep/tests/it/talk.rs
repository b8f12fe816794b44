//! Driving a session step by step, and reading what became of it.

use serde_json::{Value, json};
use soulkeep_testkit::model::{FakeModel, Step, assert_extends};
use soulkeep_testkit::{Events, Server, eventually};

use crate::world::{Session, column, text};

impl Session {
    /// Returns once the turn is stored, with its id and the events that follow.
    pub async fn begin(&self, message: &str) -> (String, Events) {
        let body = json!({"text": message, "stream": true});
        let mut events = self.api.events(&format!("{}/turns", self.url), body).await;
        (text(&events.until("accepted").await.json["id"]), events)
    }

    /// Waits for a turn's end.
    pub async fn ended(&self, id: &str) -> Value {
        let over = |turn: &Value| !turn["finished_at"].is_null();
        eventually(async || Some(self.get(&format!("/turns/{id}")).await).filter(over)).await
    }

    /// Appends one exchange without a model call.
    pub async fn exchange(&self, question: &str, answer: &str) {
        let messages =
            json!([{"role": "user", "text": question}, {"role": "assistant", "text": answer}]);
        self.post("/messages", json!({"messages": messages})).await.expect(201);
    }

    /// One field of every message.
    pub async fn transcript(&self, field: &str) -> Vec<String> {
        column(&self.get("/messages?limit=1000").await, field)
    }
}

/// The same session, through another server.
pub fn through(server: &Server, session: &Session) -> Session {
    Session { api: server.api(), ..session.clone() }
}

pub fn remember(fact: &str) -> Step {
    Step::call("memory", json!({"action": "add", "target": "memory", "content": fact}))
}

/// Every request was valid and extended the one before.
#[track_caller]
pub fn assert_one_prefix(model: &FakeModel) {
    model.assert_all_valid();
    model.requests().windows(2).for_each(|pair| assert_extends(&pair[0], &pair[1]));
}
