//! The odd answers that real servers give.

use serde_json::{Value, json};
use soulkeep_core::transcript::{Message, Reply, Usage};
use soulkeep_models::{Completion, ModelError};
use soulkeep_testkit::model::Step;

use crate::support::*;

async fn decode(preset: &str, body: String) -> Result<Completion, ModelError> {
    let mut rig = Rig::new(preset).await;
    rig.fake.set_default(Step::raw(200, body));
    rig.ask().await
}

async fn calls_from(deltas: Value) -> Vec<String> {
    let deltas = deltas.as_array().unwrap().iter().map(|call| delta(json!({"tool_calls": [call]})));
    let events: Vec<_> = deltas.chain([finish("stop")]).collect();
    let calls = decode("", sse(&events)).await.unwrap().reply.calls;
    let mut ids: Vec<_> = calls.iter().map(|call| &call.id).filter(|id| !id.is_empty()).collect();
    ids.sort();
    ids.dedup();
    assert_eq!(ids.len(), calls.len());
    calls.iter().map(|call| format!("{} {}", call.name, call.arguments)).collect()
}

#[tokio::test]
async fn tool_deltas_are_grouped_however_they_are_labelled() {
    let named = |name, arguments| json!({"name": name, "arguments": arguments});
    let rest = json!({"arguments": "1}"});
    let (open, empty) = (named("a", "{\"q\":"), named("b", ""));
    for deltas in [
        // Interleaved.
        json!([{"index": 0, "id": "x", "function": open}, {"index": 1, "id": "y", "function": empty},
            {"index": 0, "function": rest}]),
        // No index and no ids.
        json!([{"id": "", "function": open}, {"function": rest}, {"id": "", "function": empty}]),
        // Always index 0, with the id and the name repeated.
        json!([{"index": 0, "id": "x", "function": open}, {"index": 0, "id": "x", "function": named("a", "1}")},
            {"index": 0, "id": "y", "function": empty}]),
        // One id for both, and arguments as an object.
        json!([{"index": 0, "id": "x", "function": {"name": "a", "arguments": {"q": 1}}},
            {"index": 1, "id": "x", "function": empty}]),
    ] {
        assert_eq!(calls_from(deltas).await, [r#"a {"q":1}"#, "b {}"]);
    }
}

#[tokio::test]
async fn odd_replies_are_kept_and_can_be_sent_back() {
    for preset in BOTH_APIS {
        let mut rig = Rig::new(preset).await;
        rig.fake.push(Step::text("a\0b").and_call("f\0", json!("{\"q\0")).reasoning("\0"));
        let reply = rig.round().await.reply;
        assert_eq!((&*reply.text, &*rig.shown), ("a\u{fffd}b", "a\u{fffd}b"));
        assert_eq!(
            (&*reply.calls[0].name, &*reply.calls[0].arguments),
            ("f\u{fffd}", "{\"q\u{fffd}")
        );
        assert!(!reply.reasoning.unwrap().data.contains('\0'));

        rig.fake.push("");
        assert_eq!(rig.round().await.reply, Reply::default());
        rig.add([Message::user("And?")]);
        rig.fake.push(Step::text("").reasoning("Only thought."));
        rig.round().await;
        rig.add([Message::user("And?")]);
        rig.round().await;
    }
}

#[tokio::test]
async fn a_reply_at_the_output_limit_has_no_calls() {
    for preset in BOTH_APIS {
        let mut rig = Rig::new(preset).await;
        rig.fake.push(Step::text("Half").and_call("find", json!({})).reasoning("Hm").cut_short());
        let Completion { reply, cut_short, .. } = rig.round().await;
        assert_eq!((&*reply.text, reply.calls.len(), cut_short), ("Half", 0, true));
        rig.add([Message::user("Go on")]);
        assert!(!rig.round().await.cut_short);
    }
}

#[tokio::test]
async fn refusals_are_shown_and_silent_filtering_is_an_error() {
    let refusal = sse(&[delta(json!({"content": null, "refusal": "No."})), finish("stop")]);
    assert_eq!(decode("", refusal).await.unwrap().reply.text, "No.");
    for (preset, body) in [
        ("", sse(&[finish("content_filter")])),
        ("anthropic", json!({"content": [], "stop_reason": "refusal"}).to_string()),
    ] {
        assert!(decode(preset, body).await.unwrap_err().to_string().contains("content policy"));
    }
}

#[tokio::test]
async fn a_finished_reply_survives_the_loss_of_its_usage() {
    let body = sse(&[delta(json!({"content": "Hi"})), finish("stop")]) + "data: {\"usa";
    for step in [Step::raw(200, body.clone()), Step::raw(200, body).then_cut()] {
        let mut rig = Rig::new("").await;
        rig.fake.push(step);
        let completion = rig.round().await;
        assert_eq!((&*completion.reply.text, completion.usage), ("Hi", Usage::default()));
    }
}

#[tokio::test]
async fn a_reply_does_not_wait_for_the_connection_to_close() {
    let mut rig = Rig::new("").await;
    rig.fake.push(Step::raw(200, sse(&[finish("stop")]) + "data: [DONE]\n\n").then_stall());
    rig.round().await;
    rig.fake.wait_until_idle().await;
}

#[tokio::test]
async fn usage_is_reported_within_reason() {
    for preset in BOTH_APIS {
        let mut rig = Rig::new(preset).await;
        rig.fake.push(Step::text("Hi").usage(900, 800, 7));
        let expected = Usage { input_tokens: 900, cached_tokens: 800, output_tokens: 7 };
        assert_eq!(rig.round().await.usage, expected);
    }
    let absurd = json!({"prompt_tokens": 5, "completion_tokens": -1, "prompt_cache_hit_tokens": 9});
    let usage = decode("", sse(&[finish("stop"), json!({"usage": absurd})])).await.unwrap().usage;
    assert_eq!(usage, Usage { input_tokens: 5, cached_tokens: 5, output_tokens: 0 });
}

#[tokio::test]
async fn thinking_goes_back_where_it_stood() {
    let content = json!([
        {"type": "thinking", "thinking": "", "signature": "s1", "novel": 1},
        {"type": "text", "text": "先"},
        {"type": "tool_use", "id": "a", "name": "find", "input": {}},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "text", "text": "后"},
        {"type": "tool_use", "id": "b", "name": "find", "input": {"q": 1}},
    ]);
    let mut rig = Rig::new("anthropic").await;
    rig.fake
        .push(Step::raw(200, json!({"content": content, "stop_reason": "tool_use"}).to_string()));
    rig.round().await;
    // The fake did not sign these, so it refuses them, but it records them.
    rig.failure().await;
    assert_eq!(rig.fake.last_request().json["messages"][1]["content"], content);
}

#[tokio::test]
async fn thinking_that_was_cut_off_is_dropped() {
    let body = sse(&[
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": "Hm"}}),
        json!({"type": "an_event_from_the_future", "message": 1, "delta": "x"}),
        json!({"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}),
        json!({"type": "message_stop"}),
    ]);
    let completion = decode("anthropic", body).await.unwrap();
    assert_eq!((completion.reply, completion.cut_short), (Reply::default(), true));
}

#[tokio::test]
async fn an_answer_is_bounded() {
    let megabyte = "x".repeat(1 << 20);
    let call = |index| delta(json!({"tool_calls": [{"index": index}]}));
    for body in [
        sse(&[delta(json!({"content": megabyte}))]).repeat(9),
        format!("data: {}", megabyte.repeat(9)),
        format!("{{\"a\":\"{}", megabyte.repeat(9)),
        sse(&[delta(json!({"content": vec![[0]; 100_000]}))]),
        sse(&(0..1_000).map(call).collect::<Vec<_>>()),
    ] {
        assert!(decode("", body).await.unwrap_err().to_string().contains("too large"));
    }
}
