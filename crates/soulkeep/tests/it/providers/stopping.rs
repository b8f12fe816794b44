//! What was streamed is kept when a turn is stopped or fails.

use serde_json::json;
use soulkeep_testkit::Events;
use soulkeep_testkit::model::Step;

use crate::talk::{assert_one_prefix, remember, through};
use crate::workshop::assert_holds;
use crate::world::{World, text};

async fn stream_until(events: &mut Events, end: &str) {
    let mut shown = String::new();
    while !shown.ends_with(end) {
        shown += &text(&events.until("delta").await.json["text"]);
    }
}

#[tokio::test]
async fn a_cancelled_turn_keeps_its_text_whichever_server_cancels_it() {
    let world = World::start().await;
    let World { server, bot, model, .. } = &world;
    let (replica, session) = (server.replica().await, bot.session(json!({})).await);
    for canceller in [session.clone(), through(&replica, &session)] {
        model.push(Step::text("Let me see.").and_call("list_files", json!({})));
        model.push(Step::text("<think>Hm</think>从前有座山").then_stall());
        let (id, mut events) = session.begin("A story").await;
        stream_until(&mut events, "山").await;
        let cancelled = canceller.post("/cancel", json!({})).await.expect(200);
        for turn in [cancelled, events.until("done").await.json, session.ended(&id).await] {
            assert_eq!(turn["partial_reply"], "Let me see.\n\n从前有座山", "{turn}");
        }
    }
    assert_holds(&session.console_page(&world).await, "从前有座山");
    assert!(session.say("Thanks").await["partial_reply"].is_null());
    assert_one_prefix(model);
}

#[tokio::test]
async fn a_failed_turn_keeps_the_last_text_that_it_streamed() {
    let World { bot, model, .. } = &World::start().await;
    let session = bot.session(json!({})).await;
    let failed = async || {
        let problem = session.send("A story").await.expect(502);
        session.ended(&text(&problem["turn_id"])).await["partial_reply"].clone()
    };
    model.set_default(Step::error(503, "down"));
    model.script([
        Step::text("There was a long day").then_cut(),
        Step::text("Once upon").then_error("down"),
    ]);
    assert_eq!(failed().await, "Once upon");
    model.script(["She seems sad.\n</think>"; 2]);
    assert!(failed().await.is_null());
    model.push(remember("tea"));
    assert!(failed().await.is_null());
}
