//! What real providers and real models do to a session.

mod answers;
mod dialects;
mod refusals;
mod stopping;

use serde_json::{Value, json};
use soulkeep_testkit::Event;
use soulkeep_testkit::model::Flavour;

use crate::world::{Session, World, text};

/// A world whose model is `name` at the provider that `preset` and `flavour` stand for.
async fn at_provider(preset: &str, name: &str, flavour: Flavour) -> World {
    let settings = [("SOULKEEP_MODEL_PRESET", preset), ("SOULKEEP_MODEL", name)];
    let world = World::with(|server| server.envs(settings)).await;
    world.model.set_flavour(flavour);
    world
}

/// Every delta, voided or not.
fn deltas(events: &[Event]) -> String {
    events
        .iter()
        .filter(|event| event.name == "delta")
        .map(|event| text(&event.json["text"]))
        .collect()
}

fn completion(said: &[&str]) -> Value {
    let messages: Vec<_> =
        said.iter().map(|text| json!({"role": "user", "content": text})).collect();
    json!({"model": "ada", "messages": messages})
}

impl Session {
    /// The problem's detail.
    async fn fails(&self, message: &str) -> String {
        text(&self.send(message).await.expect(502)["detail"])
    }

    async fn console_page(&self, world: &World) -> String {
        let browser = world.api.anonymous().with_header("sec-fetch-site", "same-origin");
        let signed_in =
            browser.verbatim("POST", "/sign-in", format!("key={}", world.server.admin_key())).await;
        let cookie = signed_in.header("set-cookie").unwrap().split(';').next().unwrap();
        browser
            .with_header("cookie", cookie)
            .get(&format!("/bots/ada/sessions/{}", self.id))
            .await
            .text()
    }
}
