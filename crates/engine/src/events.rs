//! What a running turn tells the clients that follow it.

use serde::Serialize;
use soulkeep_core::history::ObjectId;
use soulkeep_core::transcript::ToolCall;

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum TurnEvent {
    Delta {
        text: String,
    },
    /// Voids the deltas of a retried call. `text` is what still stands of the reply.
    Reset {
        text: String,
    },
    Tool(ToolEvent),
}

#[derive(Debug, Clone, Serialize)]
pub struct ToolEvent {
    #[serde(flatten)]
    pub call: ToolCall,
    pub ok: bool,
    pub result: String,
    pub commit: Option<ObjectId>,
}
