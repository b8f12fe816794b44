//! Streamed completions.

use serde_json::{Value, json};
use soulkeep_testkit::model::{Gate, Step};
use soulkeep_testkit::{Client, Event};

use super::{COMPLETIONS, ask, request, with};
use crate::talk::assert_one_prefix;
use crate::world::World;

fn streamed(said: &[&str]) -> Value {
    with(request(said), "stream", json!(true))
}

fn joined(chunks: &[Event]) -> String {
    assert_eq!(chunks.last().unwrap().data, "[DONE]");
    chunks
        .iter()
        .filter_map(|chunk| chunk.json["choices"][0]["delta"]["content"].as_str())
        .collect()
}

async fn heard(api: &Client, said: &[&str]) -> String {
    joined(&api.events(COMPLETIONS, streamed(said)).await.rest().await)
}

#[tokio::test]
async fn text_arrives_before_the_end_and_usage_comes_last() {
    let (World { api, model, .. }, gate) = (&World::start().await, Gate::new());
    model.push(Step::text("请喝一杯乌龙茶。").usage(50, 32, 8).paused(&gate));
    let body = with(streamed(&["hi"]), "stream_options", json!({"include_usage": true}));
    let mut events = api.events(COMPLETIONS, body).await;
    let mut chunks = vec![events.next().await.unwrap(), events.next().await.unwrap()];
    gate.release();
    chunks.extend(events.rest().await);
    assert_eq!(joined(&chunks), "请喝一杯乌龙茶。");

    let [first, .., stop, tally, _] = &chunks[..] else { panic!("too few chunks") };
    assert_eq!(first.json["choices"][0]["delta"]["role"], "assistant");
    assert_eq!(first.json["object"], "chat.completion.chunk");
    assert_eq!(stop.json["choices"][0]["finish_reason"], "stop");
    assert_eq!((&tally.json["choices"], &tally.json["id"]), (&json!([]), &first.json["id"]));
    assert_eq!(tally.json["usage"]["prompt_tokens_details"]["cached_tokens"], 32);
    let unasked = api.events(COMPLETIONS, streamed(&["hi"])).await.rest().await;
    assert!(unasked.iter().all(|chunk| chunk.json["usage"].is_null()));
}

#[tokio::test]
async fn what_was_streamed_around_tool_calls_continues_the_session() {
    let World { api, model, .. } = &World::start().await;
    let looking = |text| Step::text(text).and_call("list_files", json!({}));
    model.script([
        looking("\n\n"),
        looking("Let me see."),
        looking("\n"),
        Step::text(" Two files."),
    ]);
    let reply = heard(api, &["hi"]).await;
    assert_eq!(reply, "Let me see.\n\n Two files.");
    ask(api, request(&["hi", &reply, "thanks"])).await;
    assert_one_prefix(model);
}

#[tokio::test]
async fn a_retried_call_repeats_no_text() {
    let World { api, model, .. } = &World::start().await;
    model.script([Step::text("The tea is").then_cut(), Step::text("The tea is ready.")]);
    assert_eq!(heard(api, &["hi"]).await, "The tea is ready.");
    ask(api, request(&["hi", "The tea is ready.", "thanks"])).await;
    assert_one_prefix(model);

    model.script([Step::text("The tea is").then_error("overloaded"), Step::text("Coffee, then.")]);
    assert_eq!(heard(api, &["hi"]).await, "The tea is\n\nCoffee, then.");
}

#[tokio::test]
async fn a_failure_is_a_status_at_first_and_an_event_later() {
    let World { api, model, .. } = &World::start().await;
    model.script([
        Step::error(400, "no"),
        Step::text("The tea is").then_error("overloaded"),
        Step::error(400, "no"),
    ]);
    let early = api.post(COMPLETIONS, streamed(&["hi"])).await;
    assert_eq!(early.expect(502)["error"]["type"], "server_error");
    let chunks = api.events(COMPLETIONS, streamed(&["hi"])).await.rest().await;
    assert_eq!(joined(&chunks), "The tea is");
    assert_eq!(chunks[chunks.len() - 2].json["error"]["code"], "model_failed");
}

#[tokio::test]
async fn a_repeat_that_joins_in_mid_reply_gets_the_whole_reply() {
    let (World { api, model, .. }, gate) = (&World::start().await, Gate::new());
    model.script([
        Step::text("Let me see.").and_call("list_files", json!({})),
        Step::text("Two files.").held(&gate),
    ]);
    let once = api.with_header("idempotency-key", "k1");
    let first = once.events(COMPLETIONS, streamed(&["hi"])).await;
    let (repeat, ()) = tokio::join!(heard(&once, &["hi"]), async {
        model.wait_for_request(2).await;
        gate.release();
    });
    assert_eq!([repeat, joined(&first.rest().await)], ["Let me see.\n\nTwo files."; 2]);
}
