//! Turns: answering, streaming, queueing, cancelling and failing.

use serde_json::json;
use soulkeep_testkit::Event;
use soulkeep_testkit::model::{Gate, Step};

use crate::talk::{assert_one_prefix, remember};
use crate::world::{Session, World, column, text};

/// What a client shows after these events.
fn shown(events: &[Event]) -> String {
    events.iter().fold(String::new(), |shown, event| match event.name.as_str() {
        "delta" => shown + &text(&event.json["text"]),
        "reset" => text(&event.json["text"]),
        _ => shown,
    })
}

#[tokio::test]
async fn a_turn_answers_whole_or_as_events() {
    let World { server: _server, model, bot, .. } = World::start().await;
    let session = bot.session_with("owner").await;
    model.script([remember("tea").usage(100, 0, 10), Step::text("Noted.").usage(120, 100, 5)]);
    let turn = session.say("I like tea").await;
    let usage = json!({"input_tokens": 220, "cached_tokens": 100, "output_tokens": 15});
    assert_eq!([&turn["status"], &turn["reply"]], ["done", "Noted."]);
    assert_eq!([&turn["usage"], &session.get("").await["usage"]], [&usage; 2]);
    assert_eq!(session.ended(&text(&turn["id"])).await, turn);

    let look = Step::text("我看看。").and_call("list_files", json!({}));
    model.script([look, Step::text("Never mind").then_cut(), Step::text("两个文件。")]);
    let events = session.begin("files?").await.1.rest().await;
    let mut names: Vec<_> = events.iter().map(|event| &event.name).collect();
    names.dedup();
    assert_eq!(names, ["delta", "tool", "delta", "reset", "delta", "done"]);
    assert_eq!(shown(&events), "我看看。\n\n两个文件。");
    assert_eq!(events.last().unwrap().json["reply"], shown(&events));
    assert!(!session.transcript("text").await.concat().contains("Never mind"));
    model.assert_all_valid();
}

#[tokio::test]
async fn a_turn_is_stored_first_and_finishes_though_its_client_hangs_up() {
    let World { server: _server, model, bot, .. } = World::start().await;
    let session = bot.session(json!({})).await;
    let gate = Gate::new();
    model.script([Step::text("whole").held(&gate), Step::text("streamed")]);
    tokio::select! {
        reply = session.send("one") => panic!("{reply:?}"),
        _ = model.wait_for_request(1) => {}
    }
    assert_eq!(session.transcript("text").await, ["one"]);
    let (id, _) = session.begin("two").await;
    gate.release();
    session.ended(&id).await;
    assert_eq!(session.transcript("text").await, ["one", "whole", "two", "streamed"]);
}

#[tokio::test]
async fn turns_queue_in_order_up_to_a_limit_and_can_be_cancelled() {
    let World { server: _server, model, bot, .. } =
        World::with(|server| server.env("SOULKEEP_MAX_QUEUED_TURNS", "3")).await;
    let session = bot.session(json!({})).await;
    session.post("/cancel", json!({})).await.expect(409);
    model.script([remember("kept"), Step::text("half a").then_stall()]);
    let (running, mut events) = session.begin("one").await;
    events.until("delta").await;
    session.begin("two").await;
    let (dropped, mut dropped_events) = session.begin("three").await;
    let (last, _) = session.begin("four").await;
    assert_eq!(session.send("five").await.expect(429)["code"], "queue_full");

    let cancel = async |id| session.post(&format!("/turns/{id}/cancel"), json!({})).await;
    cancel(&dropped).await.expect(200);
    assert_eq!(dropped_events.until("done").await.json["status"], "cancelled");
    assert_eq!(cancel(&running).await.expect(200)["commits"][0], bot.commits().await[0]["id"]);
    assert_eq!(events.until("done").await.json["status"], "cancelled");
    let finished = session.ended(&last).await;
    assert_eq!(cancel(&last).await.expect(200), finished);

    model.wait_until_idle().await;
    let statuses = column(&session.get("/turns").await, "status");
    assert_eq!(statuses, ["cancelled", "done", "cancelled", "done"]);
    assert_eq!(session.transcript("text").await[4..], ["two", "OK", "four", "OK"]);
    assert_one_prefix(&model);
}

#[tokio::test]
async fn a_busy_session_holds_up_no_other() {
    let World { server: _server, model, bot, .. } = World::start().await;
    let (busy, free) = (bot.session(json!({})).await, bot.session(json!({})).await);
    model.push(Step::stall());
    busy.begin("slow").await;
    model.wait_for_request(1).await;
    assert_eq!(free.say("quick").await["reply"], "OK");
}

#[tokio::test]
async fn a_repeated_idempotency_key_joins_the_first_turn() {
    let World { mut server, model, api, bot } = World::start().await;
    let session = bot.session(json!({})).await;
    let keyed = |key| Session { api: api.with_header("idempotency-key", key), ..session.clone() };
    let (once, failing) = (keyed("a"), keyed("b"));
    let gate = Gate::new();
    model.script([Step::text("once").held(&gate), Step::error(400, "refused")]);
    let (first, second, ()) = tokio::join!(once.say("hi"), once.say("hi"), async {
        model.wait_for_request(1).await;
        gate.release();
    });
    assert_eq!(first, second);
    once.send("another body").await.expect(422);
    assert_eq!(failing.send("oops").await.expect(502), failing.send("oops").await.expect(502));
    assert_eq!(model.request_count(), 2);

    // What would refuse a new turn has no bearing on one that was answered.
    server.set_env("SOULKEEP_MODEL_CONTEXT", "2048");
    let long = "茶".repeat(3000);
    let answered = keyed("c").say(&long).await;
    server.restart().await;
    session.send(&long).await.expect(413);
    assert_eq!(keyed("c").say(&long).await, answered);
}

#[tokio::test]
async fn a_failing_provider_loses_no_message_and_leaves_the_session_usable() {
    let World { server, model, bot, .. } = World::start().await;
    let session = bot.session(json!({})).await;
    model.set_default(Step::error(500, "on fire"));
    let problem = session.send("one").await.expect(502);
    assert!(text(&problem["detail"]).contains("on fire"));
    assert_eq!(session.ended(&text(&problem["turn_id"])).await["status"], "failed");
    assert_eq!(session.begin("two").await.1.until("error").await.json["code"], "model_failed");
    model.set_default("");
    session.send("three").await.expect(502);

    model.set_default("back");
    assert_eq!(session.say("four").await["reply"], "back");
    let texts = session.transcript("text").await;
    assert!(texts.iter().step_by(2).eq(["one", "two", "three", "four"].iter()), "{texts:?}");
    assert!(!server.logs().contains("no transaction in progress"), "a commit was interrupted");
    assert_one_prefix(&model);
}

#[tokio::test]
async fn an_answer_that_is_of_no_use_is_still_counted() {
    let World { server: _server, model, bot, .. } = World::start().await;
    let session = bot.session(json!({})).await;
    model.push(Step::text("").reasoning("on and on").cut_short().usage(100, 0, 8000));
    let problem = session.send("think hard").await.expect(502);
    let turn = session.ended(&text(&problem["turn_id"])).await;
    assert_eq!(turn["usage"]["output_tokens"], 8000);
    assert_eq!(session.get("").await["usage"], turn["usage"]);
}

#[tokio::test]
async fn with_no_model_a_turn_says_what_to_set_and_the_rest_works() {
    let server = crate::soulkeep().start().await;
    let bot = crate::world::Bot::create(&server.api(), json!({"slug": "ada"})).await;
    let session = bot.session_with("owner").await;
    let detail = text(&session.send("hi").await.expect(503)["detail"]);
    assert!(detail.contains("SOULKEEP_MODEL_PRESET") && detail.contains("llama-server"));
    assert_eq!(session.get("/turns").await["items"], json!([]));

    session.exchange(&"茶".repeat(5000), "好").await;
    session.tool("memory", json!({"action": "add", "content": "likes tea"})).await;
    session.post("/compact", json!({})).await.expect(503);
    session.post("/compact", json!({"summary": "Tea."})).await.expect(200);
    assert!(session.system().await.contains("likes tea"));
}

#[tokio::test]
async fn a_turn_in_an_idle_session_is_running_as_it_is_accepted() {
    let World { bot, api, server: _server, .. } = &World::start().await;
    let group = bot.session(json!({"kind": "group"})).await;
    // A new speaker's turn is stored on its own, and a known one's with any others.
    for person in ["ann", "ann", "bob"] {
        let body = json!({"text": "你好", "person": person, "stream": true});
        let mut events = api.events(&format!("{}/turns", group.url), body).await;
        let turn = events.until("accepted").await.json;
        assert_eq!(turn["status"], "running", "{person}");
        assert_eq!(group.ended(turn["id"].as_str().unwrap()).await["status"], "done");
    }
}
