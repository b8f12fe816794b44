//! OpenAI Chat Completions, and the servers that imitate it.

mod details;
mod request;
mod response;

use serde::{Deserialize, Serialize};

pub(super) use request::render;
pub(super) use response::ChatReader;

/// The storage format of `Reasoning::data`: whichever of these fields the server sent.
///
/// Owned while a reply arrives, and borrowed as raw JSON when it is replayed.
#[derive(Serialize, Deserialize)]
struct Replay<Text, Json> {
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<Vec<Json>>,
    /// Each call's `extra_content`, by its position in the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Vec<Option<Json>>>,
}

impl<Text, Json> Default for Replay<Text, Json> {
    fn default() -> Self {
        Self {
            reasoning_content: None,
            reasoning: None,
            reasoning_details: None,
            extra_content: None,
        }
    }
}
