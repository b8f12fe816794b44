//! Cache markers, for the models that cache only up to what is marked.

use serde::Serialize;

use super::turns::is_blank;
use crate::call::Request;

/// How many of the last user turns are marked. A cache looks back only so far from a marker, and
/// one round of parallel calls can add more than that, so the previous tail is marked too.
pub(super) const MARKED_TAILS: usize = 2;

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Marker {
    Ephemeral,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "mode", rename_all = "snake_case")]
enum Breakpoint {
    Explicit,
}

/// Whose way of marking a block a model takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Marking {
    Anthropic,
    OpenAi,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
pub(super) struct TextBlock<'a> {
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Marker>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_breakpoint: Option<Breakpoint>,
}

impl<'a> TextBlock<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, cache_control: None, prompt_cache_breakpoint: None }
    }

    pub fn mark(&mut self, marking: Marking) {
        match marking {
            Marking::Anthropic => self.cache_control = Some(Marker::Ephemeral),
            Marking::OpenAi => self.prompt_cache_breakpoint = Some(Breakpoint::Explicit),
        }
    }
}

/// The system prompt, with a marker after the tier that all of a bot's sessions share.
pub(super) fn system_blocks<'a>(request: &Request<'a>, marking: Marking) -> Vec<TextBlock<'a>> {
    let system = request.system;
    // A blank block is refused, so a blank part stays with its neighbour.
    let mut blocks = match system.split_at(system.floor_char_boundary(request.stable_bytes)) {
        _ if is_blank(system) => return Vec::new(),
        (stable, rest) if is_blank(stable) || is_blank(rest) => vec![TextBlock::new(system)],
        (stable, rest) => vec![TextBlock::new(stable), TextBlock::new(rest)],
    };
    blocks[0].mark(marking);
    blocks
}
