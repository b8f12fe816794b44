//! Why a use case did not happen. Each door translates the kind; the detail is for people.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use soulkeep_core::Invalid;
use soulkeep_core::ids::TurnId;
use soulkeep_core::tree::TreeError;
use soulkeep_memory::{HistoryError, MemoryError};
use soulkeep_models::ModelError;
use soulkeep_store::turns::Failure;
pub use soulkeep_store::turns::FailureReason;
use soulkeep_store::{self as store, StoreError};

use crate::memory::Conflict;

const DEADLOCK: &str = "other work in the database was in the way; try again";

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Malformed,
    Unauthorized,
    Forbidden,
    NotFound,
    Conflict,
    PreconditionFailed,
    TooLarge,
    Invalid,
    Busy,
    ModelFailed,
    Unavailable,
    Internal,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub kind: Kind,
    /// Stable, in snake case.
    pub code: String,
    pub reason: Option<FailureReason>,
    /// The cause and the cure.
    pub detail: String,
    /// The turn that was stored before this went wrong.
    pub turn_id: Option<TurnId>,
    pub conflicts: Vec<Conflict>,
}

impl Error {
    pub fn new(kind: Kind, code: &str, detail: impl Into<String>) -> Self {
        Self {
            kind,
            code: code.to_owned(),
            reason: None,
            detail: detail.into(),
            turn_id: None,
            conflicts: Vec::new(),
        }
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(Kind::Invalid, "invalid_value", detail)
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(Kind::Forbidden, "forbidden", detail)
    }

    /// `what` is one word, such as `bot`.
    pub fn not_found(what: &str) -> Self {
        Self::new(
            Kind::NotFound,
            &format!("{what}_not_found"),
            format!("there is no such {what}, or this key may not see it"),
        )
    }

    /// The cause goes to the log, not to the caller.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!("{cause}");
        Self::new(
            Kind::Internal,
            "internal",
            "something went wrong inside Soulkeep; the server's log has the cause",
        )
    }

    pub(crate) fn content_refused(cause: &ModelError) -> Self {
        let detail = format!(
            "The provider refused this message, so it is left out of the conversation, which can go on. {cause}"
        );
        let reason = Some(FailureReason::ContentRefused);
        Self { reason, ..Self::new(Kind::ModelFailed, "model_failed", detail) }
    }

    pub(crate) fn stopping() -> Self {
        Self::new(
            Kind::Unavailable,
            "stopping",
            "the server is stopping; work that it accepted is kept and will be resumed",
        )
    }

    /// Starting the write again, from the top, is safe and will probably succeed.
    pub(crate) fn contended(why: impl std::fmt::Display) -> Self {
        Self::new(Kind::Unavailable, "contended", why.to_string())
    }

    pub(crate) fn is_contended(&self) -> bool {
        self.code == "contended"
    }

    /// The job was cancelled, or another server has it now.
    pub(crate) fn lease_lost() -> Self {
        Self::new(Kind::Conflict, "lease_lost", "this server no longer holds the job")
    }

    pub(crate) fn is_lease_lost(&self) -> bool {
        self.code == "lease_lost"
    }

    /// Whether a job that met this should be taken up again, not recorded as failed.
    pub(crate) fn interrupts(&self) -> bool {
        self.is_lease_lost() || self.is_database_down()
    }

    pub(crate) fn is_database_down(&self) -> bool {
        self.code == "no_database"
    }

    pub(crate) fn to_failure(&self) -> Failure {
        Failure { code: self.code.clone(), reason: self.reason, detail: self.detail.clone() }
    }

    pub(crate) fn recorded(failure: &Failure) -> Self {
        let kind = match failure.code.as_str() {
            "model_failed" | "context_overflow" => Kind::ModelFailed,
            "internal" => Kind::Internal,
            _ => Kind::Unavailable,
        };
        Self { reason: failure.reason, ..Self::new(kind, &failure.code, &failure.detail) }
    }
}

/// For a deletion that cascades. It locks a row before those that belong to it, while work on one
/// of those may lock them the other way round.
pub(crate) async fn despite_deadlocks<T, F: Future<Output = Result<T>>>(
    attempt: impl FnMut() -> F,
) -> Result<T> {
    let backoff = ConstantBuilder::new().with_delay(Duration::from_millis(10)).with_max_times(5);
    attempt.retry(backoff).when(|error: &Error| error.detail == DEADLOCK).await
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::invalid(invalid.0)
    }
}

impl From<TreeError> for Error {
    fn from(error: TreeError) -> Self {
        let (kind, code) = match error {
            TreeError::FileTooLarge(..) => (Kind::TooLarge, "file_too_large"),
            TreeError::TooManyFiles(_) | TreeError::TooManyBytes(_) => {
                (Kind::TooLarge, "memory_root_full")
            }
            TreeError::IsFolder(_) | TreeError::BelowFile(..) | TreeError::OtherSpelling(..) => {
                (Kind::Conflict, "path_conflict")
            }
        };
        Self::new(kind, code, error.to_string())
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        if store::is_deadlock(&error) {
            tracing::warn!("a transaction gave way: {error}");
            Self::new(Kind::Unavailable, "no_database", DEADLOCK)
        } else if store::is_transient(&error) {
            tracing::warn!("the database is unavailable: {error}");
            Self::new(
                Kind::Unavailable,
                "no_database",
                "the database is not answering; try again shortly",
            )
        } else if store::is_orphan(&error) {
            Self::new(Kind::NotFound, "deleted", "it was deleted while this request ran")
        } else {
            Self::internal(error)
        }
    }
}

impl From<MemoryError> for Error {
    fn from(error: MemoryError) -> Self {
        // The cause may name a private path, and the caller may be a stranger's session.
        tracing::error!("a memory root cannot be used: {error}");
        let detail = "the bot's memory folder cannot be used on this server; check the disk and its permissions, and see the server's log";
        Self::new(Kind::Unavailable, "memory_unavailable", detail)
    }
}

impl From<HistoryError> for Error {
    fn from(error: HistoryError) -> Self {
        match error {
            HistoryError::Unreadable(_) => {
                Self::new(Kind::Invalid, "bad_history", error.to_string())
            }
            HistoryError::TooLarge(_) => {
                Self::new(Kind::TooLarge, "history_too_large", error.to_string())
            }
            HistoryError::Failed(cause) => Self::internal(cause),
        }
    }
}

impl From<ModelError> for Error {
    fn from(error: ModelError) -> Self {
        let code = if matches!(error, ModelError::Overflow(_)) {
            "context_overflow"
        } else {
            "model_failed"
        };
        Self::new(Kind::ModelFailed, code, error.to_string())
    }
}
