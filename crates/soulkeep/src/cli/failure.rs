//! How a command fails, and the exit code that says so.

use std::error::Error;

use serde_json::json;

use super::output::{Output, Tone};
use super::received::Received;
use crate::api::types::{Conflict, Problem};

/// Mostly one message for a person. The types below are those that a caller may tell apart.
pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// The server's problem document.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.detail)]
pub struct Refusal(pub Received<Problem>);

impl Refusal {
    pub fn has_status(error: &(dyn Error + 'static), status: u16) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refusal| refusal.0.status == status)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Stop {
    /// A mistake in the command line that its parser cannot see.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Unreachable(String),
    #[error("interrupted")]
    Interrupted,
    #[error("standard output was closed")]
    ClosedPipe,
}

pub fn usage(detail: impl Into<String>) -> Box<dyn Error> {
    Stop::Usage(detail.into()).into()
}

/// Tells of the error on standard error, and gives the exit code.
pub fn report(out: Output, error: &(dyn Error + 'static)) -> u8 {
    let (exit, code) = match error.downcast_ref() {
        // As if by SIGPIPE, and as quietly.
        Some(Stop::ClosedPipe) => return 141,
        Some(Stop::Interrupted) => (130, "interrupted"),
        Some(Stop::Unreachable(_)) => (3, "unreachable"),
        Some(Stop::Usage(_)) => (2, "usage"),
        None => (1, "failed"),
    };
    if !out.json {
        out.note(Tone::Bad, &format!("error: {error}"));
        let conflicts = error.downcast_ref().map(|Refusal(problem)| &problem.conflicts[..]);
        for Conflict { path, wanted, since } in conflicts.unwrap_or_default() {
            out.note(Tone::Plain, &format!("\n{path} needs:\n{wanted}\nbut has changed:\n{since}"));
        }
    } else if let Some(Refusal(problem)) = error.downcast_ref() {
        out.json_note(problem);
    } else {
        out.json_note(&json!({"code": code, "detail": error.to_string()}));
    }
    exit
}
