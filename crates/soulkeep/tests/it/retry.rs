//! Doing the last turn again.

use serde_json::{Value, json};
use soulkeep_testkit::Reply;
use soulkeep_testkit::model::{Step, assert_extends};

use crate::talk::{remember, through};
use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{Session, World, items, text};

impl Session {
    async fn retry(&self, turn: &Value, body: Value) -> Reply {
        self.post(&format!("/turns/{}/retry", text(&turn["id"])), body).await
    }
}

#[tokio::test]
async fn an_edited_turn_leaves_the_context_and_search_but_not_the_transcript() {
    for dialect in ["openai", "anthropic"] {
        let World { server, bot, model, .. } = &World::speaking(dialect).await;
        let (session, replica) = (bot.session_with("owner").await, server.replica().await);
        let elsewhere = through(&replica, &session);
        let first = elsewhere.say("Hello there").await;
        let before = model.last_request();
        model.script([remember("Has a kiln"), "A walrus, then.".into()]);
        let old = elsewhere.say("I keep a walrus").await;

        assert_eq!(session.retry(&first, json!({})).await.expect(409)["code"], "not_last_turn");
        session.retry(&old, json!({"text": "/new"})).await.expect(422);
        let new = session.retry(&old, json!({"text": "我养了一只猫"})).await.expect(200);
        assert_eq!([&new["text"], &new["status"]], ["我养了一只猫", "done"]);
        let retried = model.last_request();
        assert_extends(&before, &retried);
        assert_lacks(retried.body(), "walrus");
        elsewhere.say("And you?").await;
        assert_extends(&retried, &model.last_request());

        let messages = items(&session.get("/messages").await);
        let kept = messages.iter().find(|message| message["text"] == "I keep a walrus").unwrap();
        assert_eq!([&kept["replaced"], &kept["in_context"]], [true, false]);
        assert!(items(&bot.get("/search?q=walrus").await).is_empty());
        assert_holds(&bot.read("MEMORY.md").await, "Has a kiln");
        model.assert_all_valid();
    }
}

#[tokio::test]
async fn a_failed_first_turn_is_retried_once_under_one_key() {
    let World { bot, model, .. } = &World::start().await;
    let session = bot.session_with("ann").await;
    model.push(Step::error(401, "no credit"));
    let failed = json!({"id": session.send("Any tea?").await.expect(502)["turn_id"]});
    assert!(bot.findings().await.contains(&"turns_failing".into()));

    let once = Session { api: session.api.with_header("idempotency-key", "k"), ..session.clone() };
    let [new, repeat] =
        [once.retry(&failed, json!({})).await, once.retry(&failed, json!({})).await];
    assert_eq!(new.expect(200)["id"], repeat.expect(200)["id"]);
    assert_eq!(model.request_count(), 2);
    assert_eq!(model.last_request().body(), model.requests()[0].body());
}

#[tokio::test]
async fn a_running_turn_is_not_retried() {
    let World { bot, model, .. } = &World::start().await;
    let session = bot.session_with("ann").await;
    model.push(Step::stall());
    let (id, _events) = session.begin("Slowly").await;
    assert_eq!(
        session.retry(&json!({"id": id}), json!({})).await.expect(409)["code"],
        "session_busy"
    );
}

#[tokio::test]
async fn the_command_retries_only_the_speakers_own_message() {
    let World { bot, model, .. } = &World::start().await;
    let group = bot.session(json!({"kind": "group"})).await;
    model.script(["A poor answer", "A better answer"]);
    group.reply_to("ann", "Which tea?").await;
    assert_holds(&group.reply_to("bob", "/retry").await, "nothing to retry");
    assert_eq!(group.reply_to("ann", "/retry").await, "A better answer");
    let request = model.last_request();
    assert_lacks(request.body(), "A poor answer");
    assert_eq!(request.body().matches("Which tea?").count(), 1);
}

#[tokio::test]
async fn what_was_forgotten_is_not_said_again() {
    let World { bot, model, .. } = &World::start().await;
    let session = bot.session_with("ann").await;
    let told = session.say("门禁密码是 zebra7731").await;
    model.push(Step::call("forget", json!({"message_ids": [told["message_id"]]})));
    let asked = session.say("请忘掉 zebra7731").await;
    session.retry(&asked, json!({})).await.expect(422);
    assert_holds(&text(&session.say("/retry").await["reply"]), "forgotten");
    assert!(items(&bot.get("/search?q=zebra7731").await).is_empty());
}
