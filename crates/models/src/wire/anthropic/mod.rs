//! Anthropic Messages.

mod request;
mod response;

use serde::{Deserialize, Serialize};

pub(super) use request::render;
pub(super) use response::MessageReader;

/// A thinking block and its place in the reply. A list of them is the storage format of
/// `Reasoning::data`.
#[derive(Serialize, Deserialize)]
struct Thought<Block> {
    /// Bytes of the reply's text that came before it.
    after_text: usize,
    /// Calls that came before it.
    after_calls: usize,
    block: Block,
}
