//! Answers in the manner of Anthropic Messages.

use serde_json::{Value, json};

use super::{Exchange, Voice, pieces};
use crate::model::{Step, Tokens};

pub(super) struct Messages<'a>(pub &'a Exchange);

/// One content block, both whole and as a stream gives it.
struct Block {
    whole: Value,
    start: Value,
    deltas: Vec<Value>,
}

impl Voice for Messages<'_> {
    fn error(&self, status: u16, message: &str) -> Value {
        let kind = match status {
            401 => "authentication_error",
            402 => "billing_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_1"})
    }

    fn overflow(&self, tokens: usize, window: usize) -> Value {
        self.error(400, &format!("prompt is too long: {tokens} tokens > {window} maximum"))
    }

    fn whole(&self, step: &Step, usage: Tokens) -> Value {
        let content = self.blocks(step).into_iter().map(|block| block.whole).collect();
        self.message(content, Some(stop_reason(step)), usage)
    }

    fn content(&self, step: &Step, usage: Tokens) -> Vec<String> {
        let message = self.message(Vec::new(), None, Tokens { output: 1, ..usage });
        let mut events =
            vec![event("message_start", json!({"message": message})), event("ping", json!({}))];
        for (index, Block { start, deltas, .. }) in self.blocks(step).into_iter().enumerate() {
            let delta =
                |delta| event("content_block_delta", json!({"index": index, "delta": delta}));
            events.push(event(
                "content_block_start",
                json!({"index": index, "content_block": start}),
            ));
            events.extend(deltas.into_iter().map(delta));
            events.push(event("content_block_stop", json!({"index": index})));
        }
        events
    }

    fn ending(&self, step: &Step, usage: Tokens) -> Vec<String> {
        let last = json!({
            "delta": {"stop_reason": stop_reason(step)},
            "usage": {"input_tokens": null, "output_tokens": usage.output},
        });
        vec![event("message_delta", last), event("message_stop", json!({}))]
    }

    fn error_event(&self, message: &str) -> String {
        event("error", self.error(529, message))
    }
}

impl Messages<'_> {
    fn blocks(&self, step: &Step) -> Vec<Block> {
        let mut blocks = Vec::new();
        if let Some(thinking) = &step.reasoning {
            let signature = self.0.prompt.signature(None, thinking);
            let mut deltas = deltas("thinking_delta", "thinking", thinking);
            deltas.push(json!({"type": "signature_delta", "signature": signature}));
            blocks.push(Block {
                whole: json!({"type": "thinking", "thinking": thinking, "signature": signature}),
                start: json!({"type": "thinking", "thinking": "", "signature": ""}),
                deltas,
            });
        }
        if !step.text.is_empty() {
            blocks.push(Block {
                whole: json!({"type": "text", "text": step.text}),
                start: json!({"type": "text", "text": ""}),
                deltas: deltas("text_delta", "text", &step.text),
            });
        }
        for (place, (name, arguments)) in step.calls.iter().enumerate() {
            let id = format!("toolu_{}_{place}", self.0.number);
            let block = |input| json!({"type": "tool_use", "id": id, "name": name, "input": input});
            blocks.push(Block {
                whole: block(serde_json::from_str(arguments).unwrap_or(json!({}))),
                start: block(json!({})),
                deltas: deltas("input_json_delta", "partial_json", arguments),
            });
        }
        blocks
    }

    fn message(&self, content: Vec<Value>, stop_reason: Option<&str>, usage: Tokens) -> Value {
        let fresh = usage.input - usage.cached;
        // As in real answers, a few tokens always follow the last marker.
        let written = if self.0.prompt.markers() > 0 { fresh.saturating_sub(3) } else { 0 };
        json!({
            "type": "message", "role": "assistant", "model": self.0.request.model(),
            "content": content, "stop_reason": stop_reason,
            "usage": {
                "input_tokens": fresh - written, "cache_creation_input_tokens": written,
                "cache_read_input_tokens": usage.cached, "output_tokens": usage.output,
            },
        })
    }
}

fn deltas(kind: &str, field: &str, text: &str) -> Vec<Value> {
    pieces(text).iter().map(|piece| json!({"type": kind, field: piece})).collect()
}

fn stop_reason(step: &Step) -> &'static str {
    if step.cut_short {
        "max_tokens"
    } else if step.calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    }
}

fn event(name: &str, mut data: Value) -> String {
    data["type"] = json!(name);
    format!("event: {name}\ndata: {data}\n\n")
}
