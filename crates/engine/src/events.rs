//! What a running turn tells the clients that follow it.

use soulkeep_core::history::ObjectId;
use soulkeep_core::transcript::ToolCall;

#[derive(Debug, Clone)]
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

#[derive(Debug, Clone)]
pub struct ToolEvent {
    pub call: ToolCall,
    pub ok: bool,
    pub result: String,
    pub commit: Option<ObjectId>,
}
