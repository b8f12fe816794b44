//! A fake that refuses nothing proves nothing, so each rule is shown to bite.

use axum::http::{HeaderMap, HeaderValue};
use serde_json::json;

use super::*;

fn judge(api: Api, flavour: Flavour, body: Value, versioned: bool) -> Checked {
    let mut headers = HeaderMap::new();
    if versioned {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    let prompt = Prompt::read(api, &body);
    let request = Recorded {
        api,
        headers: headers.into(),
        raw: body.to_string().into(),
        json: body.into(),
        input_tokens: 0,
        cached_tokens: 0,
        rejection: None,
        overflowed: false,
    };
    check(&request, &prompt, flavour)
}

/// Each case replaces the value at a pointer in the valid `body`, and names the reason to expect.
#[track_caller]
fn assert_refusals(api: Api, body: &Value, cases: &[(&str, Value, &str)]) {
    assert_eq!(judge(api, Flavour::Generic, body.clone(), true), Ok(()));
    for (pointer, value, expected) in cases {
        let mut body = body.clone();
        *body.pointer_mut(pointer).unwrap() = value.clone();
        let reason = judge(api, Flavour::Generic, body, true).expect_err(pointer);
        assert!(reason.contains(expected), "{pointer}: {reason}");
    }
}

fn chat() -> Value {
    json!({"model": "m", "max_tokens": 9,
    "tools": [{"type": "function", "function": {"name": "f", "parameters": {}}}],
    "messages": [
        {"role": "system", "content": "s"},
        {"role": "user", "content": "u"},
        {"role": "assistant", "content": null, "tool_calls": [
            {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "c", "content": "r"},
    ]})
}

#[test]
fn chat_completions_refuses_what_real_servers_do() {
    assert_refusals(
        Api::OpenAi,
        &chat(),
        &[
            ("/tools/0/function/name", json!("a.b"), "tool name"),
            ("/messages/0/role", json!("user"), "alternate"),
            ("/messages/1/role", json!("system"), "alternate"),
            ("/messages/1/content", json!(" "), "empty"),
            ("/messages/2/tool_calls/0/function/arguments", json!("{"), "JSON object"),
            ("/messages/3/tool_call_id", json!("other"), "no open call"),
            ("/messages/3/role", json!("user"), "no results"),
        ],
    );
}

#[test]
fn flavours_add_their_own_rules() {
    let mut keyed = chat();
    keyed["prompt_cache_key"] = json!("k");
    for (flavour, body, expected) in [
        (Flavour::OpenAi, chat(), "max_completion_tokens"),
        (Flavour::DeepSeek, chat(), "reasoning_content"),
        (Flavour::Gemini, chat(), "thought_signature"),
        (Flavour::Gemini, keyed, "unknown field"),
    ] {
        let reason = judge(Api::OpenAi, flavour, body, true).unwrap_err();
        assert!(reason.contains(expected), "{flavour:?}: {reason}");
    }
}

#[test]
fn messages_refuses_what_anthropic_does() {
    let mut body = json!({"model": "m", "max_tokens": 9, "system": "s", "messages": [
        {"role": "user", "content": "u"},
        {"role": "assistant", "content": [
            {"type": "thinking", "thinking": "t"},
            {"type": "tool_use", "id": "c", "name": "f", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "r"}]},
    ]});
    let signature = Prompt::read(Api::Anthropic, &body).signature(Some(1), "t");
    body["messages"][1]["content"][0]["signature"] = signature.into();
    let marked = json!({"type": "text", "text": "s", "cache_control": {"type": "ephemeral"}});
    assert!(judge(Api::Anthropic, Flavour::Generic, body.clone(), false).is_err());
    assert_refusals(
        Api::Anthropic,
        &body,
        &[
            ("/max_tokens", Value::Null, "max_tokens"),
            ("/system", json!("changed"), "different conversation"),
            ("/system", json!(vec![marked; 5]), "maximum of 4"),
            ("/messages/0/content", json!("changed"), "different conversation"),
            ("/messages/0/content", json!([{"type": "text", "text": "\n"}]), "empty"),
            ("/messages/1/role", json!("user"), "alternate"),
            ("/messages/1/content/0/thinking", json!("changed"), "invalid signature"),
            ("/messages/1/content/1/id", json!("f:0"), "must match"),
            ("/messages/2/content", json!("u"), "no results"),
            ("/messages/2/content/0/tool_use_id", json!("other"), "no open call"),
        ],
    );
}
