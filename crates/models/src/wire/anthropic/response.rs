//! Reads a Messages answer.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};
use soulkeep_core::transcript::Usage;

use super::Thought;
use crate::{
    failure::Failure,
    wire::{
        decoder::{Reader, parse},
        draft::{Draft, Ending, MAX_PARTS},
    },
};

/// The payloads stay raw until the type is known, so that an unknown event may hold anything.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    content_block: Option<&'a RawValue>,
    #[serde(borrow)]
    delta: Option<&'a RawValue>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    index: Option<u64>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    content: Option<Vec<&'a RawValue>>,
    stop_reason: Option<String>,
    usage: Option<Counts>,
    error: Option<IgnoredAny>,
}

/// The start of a block, or a delta to one.
#[derive(Deserialize)]
struct Piece<'a> {
    #[serde(rename = "type", default)]
    kind: String,
    text: Option<String>,
    id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    partial_json: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
}

#[derive(Default, Deserialize)]
struct Counts {
    input_tokens: Option<i64>,
    cache_read_input_tokens: Option<i64>,
    cache_creation_input_tokens: Option<i64>,
    output_tokens: Option<i64>,
}

/// Where a block's deltas go.
enum Slot {
    Call { place: usize, streamed: bool },
    Thought(usize),
}

#[derive(Default)]
pub(in crate::wire) struct MessageReader {
    slots: HashMap<Option<u64>, Slot>,
    /// With every field that the server sent, known to us or not.
    thoughts: Vec<Thought<BTreeMap<String, Value>>>,
    counts: Counts,
    stop_reason: Option<String>,
}

impl Reader for MessageReader {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let event: Event<'_> = parse(data)?;
        match event.kind.as_str() {
            _ if event.error.is_some() => return Err(Failure::reported(None, data)),
            "message_start" => self.count(parse::<Message<'_>>(json(event.message))?.usage, draft),
            "content_block_start" => self.start(event.index, json(event.content_block), draft)?,
            "content_block_delta" => self.extend(event.index, parse(json(event.delta))?, draft)?,
            "message_delta" => {
                let delta: Message<'_> = parse(json(event.delta))?;
                self.stop_reason = delta.stop_reason.or(self.stop_reason.take());
                self.count(parse(json(event.usage))?, draft);
            }
            "message_stop" => self.stop(draft)?,
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, body: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let message: Message<'_> = parse(body)?;
        if message.error.is_some() {
            return Err(Failure::reported(None, body));
        }
        let Some(blocks) = message.content else { return Ok(()) };
        blocks.iter().try_for_each(|block| self.start(None, block.get(), draft))?;
        self.count(message.usage, draft);
        self.stop_reason = message.stop_reason;
        self.stop(draft)
    }

    fn reasoning(&mut self, draft: &Draft<'_>) -> Option<String> {
        // A block that was cut off has no signature, and would be refused. Some compatible servers
        // sign nothing, so the blocks of a complete reply all stay.
        if draft.ending != Some(Ending::Complete) {
            self.thoughts.retain(|Thought { block, .. }| {
                block.contains_key("data") || block.get("signature").is_some_and(|it| it != "")
            });
        }
        serde_json::to_string(&self.thoughts).ok().filter(|_| !self.thoughts.is_empty())
    }
}

impl MessageReader {
    fn start(
        &mut self,
        index: Option<u64>,
        json: &str,
        draft: &mut Draft<'_>,
    ) -> Result<(), Failure> {
        let block: Piece<'_> = parse(json)?;
        let slot = match block.kind.as_str() {
            "text" => return draft.say(&block.text.unwrap_or_default()),
            "tool_use" => {
                let place = draft.open_call()?;
                let call = &mut draft.calls[place];
                call.id = block.id.unwrap_or_default();
                call.name = block.name.unwrap_or_default();
                call.arguments = block.input.map(RawValue::to_string).unwrap_or_default();
                Slot::Call { place, streamed: false }
            }
            "thinking" | "redacted_thinking" => {
                if self.thoughts.len() == MAX_PARTS {
                    return Err(Failure::too_large());
                }
                self.thoughts.push(Thought {
                    after_text: draft.text().len(),
                    after_calls: draft.calls.len(),
                    block: parse(json)?,
                });
                Slot::Thought(self.thoughts.len() - 1)
            }
            _ => return Ok(()),
        };
        self.slots.insert(index, slot);
        draft.charge(json.len())
    }

    fn extend(
        &mut self,
        index: Option<u64>,
        delta: Piece<'_>,
        draft: &mut Draft<'_>,
    ) -> Result<(), Failure> {
        let (kept, more) = match (delta.kind.as_str(), self.slots.get_mut(&index)) {
            ("text_delta", _) => return draft.say(&delta.text.unwrap_or_default()),
            ("input_json_delta", Some(Slot::Call { place, streamed })) => {
                let arguments = &mut draft.calls[*place].arguments;
                // The `{}` in the block's start was only a placeholder.
                if !std::mem::replace(streamed, true) {
                    arguments.clear();
                }
                (Some(arguments), delta.partial_json)
            }
            ("thinking_delta", Some(Slot::Thought(place))) => {
                (self.thoughts[*place].field("thinking"), delta.thinking)
            }
            ("signature_delta", Some(Slot::Thought(place))) => {
                (self.thoughts[*place].field("signature"), delta.signature)
            }
            _ => return Ok(()),
        };
        let (Some(kept), Some(more)) = (kept, more) else { return Ok(()) };
        kept.push_str(&more);
        draft.charge(more.len())
    }

    /// Counts are cumulative, and `input_tokens` leaves out what the cache read or wrote.
    fn count(&mut self, new: Option<Counts>, draft: &mut Draft<'_>) {
        let (new, all) = (new.unwrap_or_default(), &mut self.counts);
        let latest = |old: &mut Option<i64>, new: Option<i64>| {
            *old = new.or(*old);
            old.unwrap_or(0)
        };
        let cached_tokens = latest(&mut all.cache_read_input_tokens, new.cache_read_input_tokens);
        let written = latest(&mut all.cache_creation_input_tokens, new.cache_creation_input_tokens);
        let uncached = latest(&mut all.input_tokens, new.input_tokens);
        draft.usage = Usage {
            input_tokens: uncached.saturating_add(written).saturating_add(cached_tokens),
            cached_tokens,
            output_tokens: latest(&mut all.output_tokens, new.output_tokens),
        };
    }

    fn stop(&self, draft: &mut Draft<'_>) -> Result<(), Failure> {
        draft.closed = true;
        draft.finish_reason = self.stop_reason.clone().unwrap_or_default();
        draft.ending = Some(match self.stop_reason.as_deref() {
            Some("max_tokens") => Ending::OutputLimit,
            Some("model_context_window_exceeded") => Ending::WindowFull,
            Some("refusal") => Ending::Filtered,
            Some(reason @ "schema_enforcement_failed") => {
                return Err(Failure::gave_up(reason));
            }
            _ => Ending::Complete,
        });
        Ok(())
    }
}

impl Thought<BTreeMap<String, Value>> {
    fn field(&mut self, name: &str) -> Option<&mut String> {
        let value = self.block.entry(name.to_owned()).or_default();
        if value.is_null() {
            *value = Value::from("");
        }
        if let Value::String(text) = value { Some(text) } else { None }
    }
}

fn json(payload: Option<&RawValue>) -> &str {
    payload.map_or("{}", RawValue::get)
}
