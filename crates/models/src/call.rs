//! What goes into a model call, and what comes out.

use std::sync::Arc;

use soulkeep_core::{
    answer::Answer,
    sampling::{Sampling, ToolChoice},
    transcript::{Message, Reply, ToolDefinition, Usage},
};

#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a str,
    /// Where the stable tier ends in `system`.
    pub stable_bytes: usize,
    pub tools: &'a [ToolDefinition],
    /// Every tool call is followed by its results, and the last is a user message or a result.
    pub messages: &'a [Arc<Message>],
    /// The same for requests that share a prefix, so that they reach the same cache.
    pub cache_key: &'a str,
}

/// All of a call that is no part of the cached prefix.
#[derive(Debug, Clone, Default)]
pub struct CallOptions {
    pub output: Output,
    pub sampling: Sampling,
    pub tool_choice: ToolChoice,
    /// Another model could answer, so only short waits are worth it.
    pub has_fallback: bool,
}

impl From<Output> for CallOptions {
    fn from(output: Output) -> Self {
        Self { output, ..Self::default() }
    }
}

/// What the caller wants of a call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Output {
    #[default]
    Answer,
    /// Only to learn whether the provider takes the request.
    Probe,
    /// The same with a lower output limit, so that it costs next to no output.
    BriefProbe,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress<'a> {
    /// The first request is going out.
    Asking,
    /// A request failed, and another follows after a wait.
    Retrying,
    /// More of the answer's text.
    Delta(&'a str),
    /// The deltas so far are void, and the call is about to be retried.
    Reset,
    /// The deltas so far are void, as they were reasoning.
    Retract,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Completion {
    /// As the model wrote it, and as it gets it back.
    pub reply: Reply,
    /// As a person gets it.
    pub answer: Answer,
    /// Zero where the server reported nothing.
    pub usage: Usage,
    /// The model hit its output limit, or a content filter stopped it. The reply then has no calls.
    pub cut_short: bool,
}

/// The text names the cause and the cure. It is bounded, and holds no NUL and no secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    /// The request does not fit the model's window.
    #[error("{0}")]
    Overflow(String),
    /// The provider's content filter refused the request, or all of the answer.
    #[error("{0}")]
    Filtered(String),
    /// The provider calls the request invalid, in words that we do not know. The cause may be a
    /// setting, or the request's size, text or tools.
    #[error("{detail}")]
    Rejected { detail: String, speaks_of_size: bool },
    /// Every attempt met an internal error, which some servers give for a text that they cannot take.
    #[error("{0}")]
    Crashed(String),
    /// The model takes no tools. It is sent none from now on.
    #[error("{0}")]
    NoTools(String),
    #[error("{0}")]
    Failed(String),
}

impl ModelError {
    /// Whether the same request may well pass at another model.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Crashed(_))
    }

    /// Whether the request is likely to be the cause, after so many `earlier` failures.
    pub fn blames_request(&self, earlier: i32) -> bool {
        match self {
            Self::Filtered(_) => true,
            Self::Rejected { .. } => earlier >= 1,
            // Far more often the provider is just down.
            Self::Crashed(_) => earlier >= 2,
            Self::Overflow(_) | Self::NoTools(_) | Self::Failed(_) => false,
        }
    }
}

pub(crate) type OnProgress<'a> = &'a mut (dyn FnMut(Progress<'_>) + Send);
