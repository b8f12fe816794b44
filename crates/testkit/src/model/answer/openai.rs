//! Answers in the manner of Chat Completions and of each flavour.

use serde_json::{Value, json};

use super::{Exchange, Voice, pieces};
use crate::model::{Flavour, Step, Tokens, prompt::seal};

pub(super) struct Chat<'a>(pub &'a Exchange);

impl Voice for Chat<'_> {
    fn error(&self, status: u16, message: &str) -> Value {
        let kind = if status < 500 { "invalid_request_error" } else { "server_error" };
        match self.0.flavour {
            Flavour::Gemini => json!([{"error": {"code": status, "message": message}}]),
            Flavour::OpenRouter => json!({"error": {"code": status, "message": message}}),
            _ => json!({"error": {"message": message, "type": kind, "param": null, "code": null}}),
        }
    }

    fn overflow(&self, tokens: usize, window: usize) -> Value {
        let message = match self.0.flavour {
            Flavour::OpenAi => {
                return json!({"error": {
                    "message": format!("Input tokens exceed the configured limit of {window} tokens."),
                    "type": "invalid_request_error", "code": "context_length_exceeded",
                }});
            }
            Flavour::LlamaCpp | Flavour::Ollama => {
                return json!({"error": {
                    "code": 400, "message": "request exceeds the available context size",
                    "type": "exceed_context_size_error", "n_prompt_tokens": tokens, "n_ctx": window,
                }});
            }
            Flavour::Gemini => format!(
                "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."
            ),
            _ => format!(
                "This model's maximum context length is {window} tokens. However, you requested {tokens} tokens."
            ),
        };
        self.error(400, &message)
    }

    fn whole(&self, step: &Step, usage: Tokens) -> Value {
        let mut message =
            step.reasoning.as_ref().map_or(json!({}), |text| self.thought(text, Some(text)));
        message["role"] = json!("assistant");
        message["content"] = json!(Some(&step.text).filter(|text| !text.is_empty()));
        if !step.calls.is_empty() {
            let calls = step.calls.iter().enumerate();
            message["tool_calls"] =
                calls.map(|(place, (name, all))| self.call(place, name, all)).collect();
        }
        let choice =
            json!({"index": 0, "message": message, "finish_reason": self.finish_reason(step)});
        self.counted(json!({"object": "chat.completion", "choices": [choice]}), usage)
    }

    fn content(&self, step: &Step, _: Tokens) -> Vec<String> {
        let flavour = self.0.flavour;
        let mut deltas = vec![json!({"role": "assistant", "content": ""})];
        let thoughts = pieces(step.reasoning.as_deref().unwrap_or_default());
        deltas.extend(thoughts.iter().map(|text| self.thought(text, None)));
        if let (Flavour::OpenRouter, Some(whole)) = (flavour, &step.reasoning) {
            let signature = json!({"type": "reasoning.text", "index": 0, "signature": seal(whole)});
            deltas.push(json!({"reasoning_details": [signature]}));
        }
        deltas.extend(pieces(&step.text).iter().map(|text| json!({"content": text})));
        for (place, (name, arguments)) in step.calls.iter().enumerate() {
            let at_once = matches!(flavour, Flavour::Gemini | Flavour::Ollama);
            let (first, rest) = if at_once { (&**arguments, "") } else { ("", &**arguments) };
            let mut call = self.call(place, name, first);
            if flavour != Flavour::Gemini {
                call["index"] = json!(place);
            }
            deltas.push(json!({"tool_calls": [call]}));
            deltas.extend(pieces(rest).iter().map(
                |piece| json!({"tool_calls": [{"index": place, "function": {"arguments": piece}}]}),
            ));
        }
        let comment = match flavour {
            Flavour::OpenRouter => Some(": OPENROUTER PROCESSING\n\n".to_owned()),
            Flavour::DeepSeek => Some(": keep-alive\n\n".to_owned()),
            _ => None,
        };
        comment.into_iter().chain(deltas.iter().map(|delta| event(&chunk(delta, None)))).collect()
    }

    fn ending(&self, step: &Step, usage: Tokens) -> Vec<String> {
        let last = chunk(&json!({}), Some(self.finish_reason(step)));
        let asked = self.0.request.json["stream_options"]["include_usage"] == true;
        let chunks = match self.0.flavour {
            Flavour::DeepSeek | Flavour::OpenRouter => vec![self.counted(last, usage)],
            _ if asked => vec![last, self.counted(json!({"choices": []}), usage)],
            _ => vec![last],
        };
        chunks.iter().map(event).chain(["data: [DONE]\n\n".to_owned()]).collect()
    }

    fn error_event(&self, message: &str) -> String {
        event(&self.error(502, message))
    }
}

impl Chat<'_> {
    fn thought(&self, text: &str, signed: Option<&str>) -> Value {
        match self.0.flavour {
            Flavour::OpenAi | Flavour::Gemini => json!({}),
            Flavour::Ollama => json!({"reasoning": text}),
            Flavour::OpenRouter => json!({"reasoning": text, "reasoning_details": [
                {"type": "reasoning.text", "index": 0, "text": text, "signature": signed.map(seal)},
            ]}),
            _ => json!({"reasoning_content": text}),
        }
    }

    fn call(&self, place: usize, name: &str, arguments: &str) -> Value {
        let id = format!("call_{}_{place}", self.0.number);
        let function = json!({"name": name, "arguments": arguments});
        let mut call = json!({"id": id, "type": "function", "function": function});
        if self.0.flavour == Flavour::Gemini {
            call["id"] = json!("");
            if place == 0 {
                call["extra_content"] = json!({"google": {"thought_signature": seal(&id)}});
            }
        }
        call
    }

    fn finish_reason(&self, step: &Step) -> &'static str {
        if let Some(reason) = step.finish_reason {
            reason
        } else if step.cut_short {
            "length"
        } else if step.calls.is_empty() || self.0.flavour == Flavour::Gemini {
            "stop"
        } else {
            "tool_calls"
        }
    }

    fn counted(&self, mut body: Value, Tokens { input, cached, output }: Tokens) -> Value {
        body["usage"] = json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output});
        match self.0.flavour {
            Flavour::Ollama => {}
            Flavour::DeepSeek => body["usage"]["prompt_cache_hit_tokens"] = json!(cached),
            Flavour::LlamaCpp => {
                body["timings"] = json!({"cache_n": cached, "prompt_n": input - cached})
            }
            _ => body["usage"]["prompt_tokens_details"] = json!({"cached_tokens": cached}),
        }
        body
    }
}

fn chunk(delta: &Value, finish_reason: Option<&str>) -> Value {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
    json!({"object": "chat.completion.chunk", "choices": [choice], "usage": null})
}

fn event(data: &Value) -> String {
    format!("data: {data}\n\n")
}
