//! The server-sent events of a streamed turn.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use soulkeep_core::history::ObjectId;
use soulkeep_core::transcript::ToolCall;
use soulkeep_engine::turns::{self, TurnEvent, TurnUpdate};

use super::{Problem, Turn};

/// Serialises as an event's data, which does not repeat its name.
#[derive(Serialize)]
#[serde(untagged)]
pub enum StreamEvent {
    Accepted(Box<Turn>),
    Delta(Text),
    /// Voids the deltas of a retried call. Its text is what still stands of the reply.
    Reset(Text),
    Tool(ToolEvent),
    Done(Box<Turn>),
    Error(Problem),
}

#[derive(Serialize, Deserialize)]
pub struct Text {
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub struct ToolEvent {
    #[serde(flatten)]
    pub call: ToolCall,
    pub ok: bool,
    pub result: String,
    pub commit: Option<ObjectId>,
}

impl From<turns::ToolEvent> for ToolEvent {
    fn from(tool: turns::ToolEvent) -> Self {
        Self { call: tool.call, ok: tool.ok, result: tool.result, commit: tool.commit }
    }
}

impl StreamEvent {
    /// None for an event that only a later release knows.
    pub fn parse(name: &str, data: &Value) -> serde_json::Result<Option<Self>> {
        Ok(Some(match name {
            "accepted" => Self::Accepted(Deserialize::deserialize(data)?),
            "delta" => Self::Delta(Deserialize::deserialize(data)?),
            "reset" => Self::Reset(Deserialize::deserialize(data)?),
            "tool" => Self::Tool(Deserialize::deserialize(data)?),
            "done" => Self::Done(Deserialize::deserialize(data)?),
            "error" => Self::Error(Deserialize::deserialize(data)?),
            _ => return Ok(None),
        }))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Accepted(_) => "accepted",
            Self::Delta(_) => "delta",
            Self::Reset(_) => "reset",
            Self::Tool(_) => "tool",
            Self::Done(_) => "done",
            Self::Error(_) => "error",
        }
    }

    pub fn is_last(&self) -> bool {
        matches!(self, Self::Done(_) | Self::Error(_))
    }
}

impl From<TurnUpdate> for StreamEvent {
    fn from(update: TurnUpdate) -> Self {
        match update {
            TurnUpdate::Event(TurnEvent::Delta { text }) => Self::Delta(Text { text }),
            TurnUpdate::Event(TurnEvent::Reset { text }) => Self::Reset(Text { text }),
            TurnUpdate::Event(TurnEvent::Tool(tool)) => Self::Tool(tool.into()),
            TurnUpdate::Over(turn) => Self::Done(Box::new((*turn).into())),
        }
    }
}
