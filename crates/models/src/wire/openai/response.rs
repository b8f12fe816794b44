//! Reads a Chat Completions answer. Servers leave out or null almost any field.

use std::borrow::Cow;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};
use soulkeep_core::transcript::Usage;

use super::{Replay, details};
use crate::{
    failure::Failure,
    wire::{
        decoder::{Reader, parse},
        draft::{Draft, Ending},
    },
};

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Counts>,
    timings: Option<Timings>,
    error: Option<IgnoredAny>,
    object: Option<String>,
    /// Where MiniMax reports errors.
    base_resp: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    message: Option<Delta>,
    finish_reason: Option<String>,
    error: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Delta {
    /// A string, or a list of parts.
    content: Option<Value>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Box<RawValue>>>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<i64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    /// A string, or from some servers the object itself.
    arguments: Option<Value>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<i64>,
    completion_tokens: Option<i64>,
    prompt_tokens_details: Option<Details>,
    prompt_cache_hit_tokens: Option<i64>,
}

#[derive(Deserialize)]
struct Details {
    cached_tokens: Option<i64>,
}

/// llama.cpp's counts, where `prompt_n` leaves out `cache_n`.
#[derive(Deserialize)]
struct Timings {
    cache_n: Option<i64>,
    prompt_n: Option<i64>,
    predicted_n: Option<i64>,
}

#[derive(Default)]
pub(in crate::wire) struct ChatReader {
    replay: Replay<String, Box<RawValue>>,
    /// The `index` that the server gave each of the draft's calls.
    indexes: Vec<Option<i64>>,
}

impl Reader for ChatReader {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
        if data == "[DONE]" {
            draft.closed = true;
            return Ok(());
        }
        self.read(data, false, draft)
    }

    fn whole(&mut self, body: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
        self.read(body, true, draft)
    }

    fn reasoning(&mut self, _: &Draft<'_>) -> Option<String> {
        if let Some(pieces) = &mut self.replay.reasoning_details {
            let whole = details::merged(pieces.iter().map(AsRef::as_ref)).ok()?;
            *pieces = whole.into_iter().map(Cow::into_owned).collect();
        }
        serde_json::to_string(&self.replay).ok().filter(|data| data != "{}")
    }
}

impl ChatReader {
    fn read(&mut self, json: &str, whole: bool, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let chunk: Chunk = parse(json)?;
        let code = chunk.base_resp.and_then(|status| status["status_code"].as_i64());
        if chunk.error.is_some()
            || code.is_some_and(|code| code != 0)
            || chunk.object.as_deref() == Some("error")
        {
            return Err(Failure::reported(None, json));
        }
        count(&mut draft.usage, chunk.usage, chunk.timings);
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
        if let Some(error) = choice.error {
            return Err(Failure::reported(None, error.get()));
        }
        if let Some(delta) = if whole { choice.message } else { choice.delta } {
            self.delta(delta, whole, draft)?;
            if whole {
                draft.ending = Some(Ending::Complete);
            }
        }
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            draft.ending = match ending(&reason)? {
                Ending::Complete => draft.ending.or(Some(Ending::Complete)),
                other => Some(other),
            };
            draft.finish_reason = reason;
        }
        Ok(())
    }

    fn delta(&mut self, delta: Delta, whole: bool, draft: &mut Draft<'_>) -> Result<(), Failure> {
        match &delta.content {
            Some(Value::String(text)) => draft.say(text)?,
            Some(Value::Array(parts)) => {
                parts
                    .iter()
                    .filter_map(|part| part["text"].as_str())
                    .try_for_each(|it| draft.say(it))?;
            }
            _ => {}
        }
        draft.say(delta.refusal.as_deref().unwrap_or_default())?;
        for (kept, more) in [
            (&mut self.replay.reasoning_content, delta.reasoning_content),
            (&mut self.replay.reasoning, delta.reasoning),
        ] {
            if let Some(more) = more {
                draft.charge(more.len())?;
                kept.get_or_insert_default().push_str(&more);
            }
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            draft.charge(detail.get().len())?;
            self.replay.reasoning_details.get_or_insert_default().push(detail);
        }
        delta.tool_calls.into_iter().flatten().try_for_each(|call| self.call(call, whole, draft))
    }

    fn call(
        &mut self,
        delta: CallDelta,
        whole: bool,
        draft: &mut Draft<'_>,
    ) -> Result<(), Failure> {
        let Function { name, arguments } = delta.function.unwrap_or_default();
        let (id, name) = (delta.id.unwrap_or_default(), name.unwrap_or_default());
        let arguments = match arguments {
            None => String::new(),
            Some(Value::String(text)) => text,
            Some(object) => object.to_string(),
        };
        draft.charge(id.len() + name.len() + arguments.len())?;

        let place = match self.continued(delta.index, &id, &name, draft).filter(|_| !whole) {
            Some(place) => place,
            None => {
                self.indexes.push(delta.index);
                draft.open_call()?
            }
        };
        let call = &mut draft.calls[place];
        // Some servers repeat the id and the name with every piece.
        if call.id.is_empty() {
            call.id = id;
        }
        if call.name.is_empty() {
            call.name = name;
        }
        call.arguments.push_str(&arguments);
        if let Some(extra) = delta.extra_content {
            draft.charge(extra.get().len())?;
            let extras = self.replay.extra_content.get_or_insert_default();
            extras.resize(extras.len().max(place + 1), None);
            extras[place] = Some(extra);
        }
        Ok(())
    }

    /// The place of the call that a delta continues, unless it starts one.
    fn continued(
        &self,
        index: Option<i64>,
        id: &str,
        name: &str,
        draft: &Draft<'_>,
    ) -> Option<usize> {
        let place = self.indexes.iter().rposition(|known| index.is_none() || *known == index)?;
        let call = draft.calls.get(place)?;
        let differs = |new: &str, old: &str| !new.is_empty() && !old.is_empty() && new != old;
        let starts = match index {
            // Some servers give every call the index 0.
            Some(_) => !name.is_empty() && differs(id, &call.id),
            None if id.is_empty() => !name.is_empty() && !call.name.is_empty(),
            None => id != call.id || differs(name, &call.name),
        };
        (!starts).then_some(place)
    }
}

/// Gemini adds its own reason after a colon, as in `content_filter: RECITATION`.
fn ending(finish_reason: &str) -> Result<Ending, Failure> {
    let name = finish_reason.split(':').next().unwrap_or_default().trim().to_ascii_lowercase();
    Ok(match name.as_str() {
        "stop" | "tool_calls" | "function_call" | "end_turn" | "eos" => Ending::Complete,
        "length" | "max_tokens" => Ending::OutputLimit,
        "model_length" | "model_context_window_exceeded" => Ending::WindowFull,
        "content_filter" | "safety" | "recitation" | "prohibited_content" | "blocklist"
        | "spii" | "sensitive" | "refusal" => Ending::Filtered,
        "error"
        | "aborted"
        | "abort"
        | "insufficient_system_resource"
        | "network_error"
        | "function_call_filter"
        | "malformed_function_call"
        | "unexpected_tool_call" => {
            return Err(Failure::gave_up(finish_reason));
        }
        _ => Ending::Other,
    })
}

fn count(usage: &mut Usage, counts: Option<Counts>, timings: Option<Timings>) {
    if let Some(timings) = timings {
        usage.cached_tokens = timings.cache_n.unwrap_or(usage.cached_tokens);
        if usage.input_tokens == 0 {
            usage.input_tokens = timings.prompt_n.unwrap_or(0).saturating_add(usage.cached_tokens);
            usage.output_tokens = timings.predicted_n.unwrap_or(0);
        }
    }
    if let Some(counts) = counts {
        let cached = counts.prompt_tokens_details.and_then(|details| details.cached_tokens);
        usage.cached_tokens =
            cached.max(counts.prompt_cache_hit_tokens).unwrap_or(usage.cached_tokens);
        usage.input_tokens = counts.prompt_tokens.unwrap_or(usage.input_tokens);
        usage.output_tokens = counts.completion_tokens.unwrap_or(usage.output_tokens);
    }
}
