//! A turn that waits for the application's own tools.

use serde_json::{Value, json};
use soulkeep_testkit::Reply;
use soulkeep_testkit::model::Step;

use crate::talk::{assert_one_prefix, remember};
use crate::world::{Session, World, text};

async fn shop(world: &World) -> Session {
    let tool = json!({"name": "order", "description": "查订单", "parameters": {"properties": {"id": {"type": "integer"}}}});
    world.bot.session(json!({"person": "ann", "tools": [tool]})).await
}

async fn waiting(world: &World, session: &Session) -> Value {
    world.model.push(Step::call("order", json!({"id": 7})));
    let turn = session.say("我的订单呢？").await;
    assert_eq!(
        (&turn["status"], &turn["tool_calls"][0]["name"]),
        (&json!("awaiting_tools"), &json!("order"))
    );
    turn
}

async fn give(session: &Session, turn: &Value, result: &str) -> Reply {
    let calls = turn["tool_calls"].as_array().unwrap().iter();
    let results = Vec::from_iter(calls.map(|call| json!({"call_id": call["id"], "text": result})));
    session
        .post(&format!("/turns/{}/tool-results", text(&turn["id"])), json!({"results": results}))
        .await
}

#[tokio::test]
async fn it_holds_no_seat_survives_a_crash_and_takes_its_results_once() {
    let mut world = World::with(|server| server.env("SOULKEEP_MAX_TURNS", "1")).await;
    let mut all = Vec::new();
    for _ in 0..5 {
        let session = shop(&world).await;
        all.push((waiting(&world, &session).await, session));
    }
    world.server.kill9().await;
    world.server.restart().await;

    let (turn, session) = &all[0];
    assert_eq!(session.get("/activity").await["state"], "awaiting_tools");
    let url = format!("/turns/{}/tool-results", text(&turn["id"]));
    session.post(&url, json!({"results": [{"call_id": "other", "text": "x"}]})).await.expect(422);
    world.model.push("已发货。");
    let once = Session { api: session.api.with_header("idempotency-key", "k"), ..session.clone() };
    for _ in 0..2 {
        let done = give(&once, turn, "shipped").await.expect(200);
        assert_eq!(
            (&done["id"], &done["reply"], &done["tool_calls"]),
            (&turn["id"], &json!("已发货。"), &json!([]))
        );
    }
    assert_eq!(give(session, turn, "again").await.expect(409)["code"], "not_awaiting_tools");
    assert_eq!(
        (world.model.request_count(), world.model.last_request().tool_results()),
        (6, vec!["shipped".to_owned()])
    );
}

#[tokio::test]
async fn a_new_message_a_stop_or_the_time_limit_closes_it_validly() {
    for dialect in ["openai", "anthropic"] {
        let world = World::speaking(dialect).await;
        let session = shop(&world).await;
        let overtaken = waiting(&world, &session).await;
        assert_eq!(session.say("算了").await["status"], "done");
        let stopped = waiting(&world, &session).await;
        session.post("/compact", json!({})).await.expect(409);
        session.post("/cancel", json!({})).await.expect(200);
        world.bot.set(json!({"tool_timeout_secs": 1})).await;
        let forgotten = waiting(&world, &session).await;
        for turn in [overtaken, stopped, forgotten] {
            assert_eq!(session.ended(&text(&turn["id"])).await["status"], "cancelled");
            give(&session, &turn, "late").await.expect(409);
        }
        session.say("还在吗？").await;
        assert_one_prefix(&world.model);
    }
}

#[tokio::test]
async fn one_reply_calls_both_kinds_and_the_tools_outlast_a_compaction() {
    let world = World::start().await;
    let session = shop(&world).await;
    session.say("hello").await;
    session.compact().await;
    world.model.push(
        remember("Has two orders")
            .and_call("order", json!({"id": 1}))
            .and_call("order", json!("not json"))
            .and_call("order", json!({"id": 2})),
    );
    let turn = session.say("both of them").await;
    assert_eq!(
        (turn["commits"].as_array().unwrap().len(), turn["tool_calls"].as_array().unwrap().len()),
        (1, 2)
    );

    let shell = world.shell();
    shell.run(&["session", "answer", &session.id, "only one"]).await.fails(2, "waits for 2");
    assert_eq!(shell.ok(&["session", "answer", &session.id, "first", "second"]).await, "OK\n");
    let results = world.model.last_request().tool_results();
    assert!(
        results[1] == "first" && results[2].contains("not a JSON object") && results[3] == "second",
        "{results:?}"
    );
    world.model.assert_all_valid();
}
