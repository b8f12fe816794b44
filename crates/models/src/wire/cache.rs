//! Cache markers, for the models that cache only what is marked.

use serde::Serialize;

use super::turns::is_blank;
use crate::call::Request;

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Marker {
    Ephemeral,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
pub(super) struct TextBlock<'a> {
    pub text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_control: Option<Marker>,
}

/// The system prompt, with a marker after the tier that all of a bot's sessions share.
pub(super) fn system_blocks<'a>(request: &Request<'a>) -> Vec<TextBlock<'a>> {
    let system = request.system;
    let marked = |text| TextBlock { text, cache_control: Some(Marker::Ephemeral) };
    // A blank block is refused, so a blank part stays with its neighbour.
    match system.split_at(system.floor_char_boundary(request.stable_bytes)) {
        _ if is_blank(system) => Vec::new(),
        (stable, rest) if is_blank(stable) || is_blank(rest) => vec![marked(system)],
        (stable, rest) => vec![marked(stable), TextBlock { text: rest, cache_control: None }],
    }
}
