//! Refusals and failures.

use serde::{Deserialize, Serialize};
use soulkeep_core::ids::TurnId;
use soulkeep_core::path::MemoryPath;
use soulkeep_engine::{FailureReason, turns};
use utoipa::ToSchema;

use super::extensible::if_known;

// An RFC 9457 document. A proxy may send one too, with no more than its `detail`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    #[serde(default)]
    #[schema(value_type = String, required = true)]
    pub r#type: Box<str>,
    #[serde(default)]
    #[schema(value_type = String, required = true)]
    pub title: Box<str>,
    #[serde(default)]
    #[schema(required = true)]
    pub status: u16,
    /// Stable, in snake case.
    #[serde(default)]
    #[schema(required = true)]
    pub code: String,
    #[serde(default, deserialize_with = "if_known", skip_serializing_if = "Option::is_none")]
    #[schema(inline)]
    pub reason: Option<FailureReason>,
    /// The cause and the cure.
    pub detail: String,
    /// The turn, if it was stored before this went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Uuid>)]
    pub turn_id: Option<TurnId>,
    /// For `merge_conflict`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(inline)]
    pub conflicts: Vec<Conflict>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Conflict {
    pub path: MemoryPath,
    /// The change that could not be made, as a unified diff.
    pub wanted: String,
    /// How the file has changed meanwhile.
    pub since: String,
}

impl From<soulkeep_engine::Conflict> for Conflict {
    fn from(conflict: soulkeep_engine::Conflict) -> Self {
        Self { path: conflict.path, wanted: conflict.wanted, since: conflict.since }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub code: String,
    #[serde(default, deserialize_with = "if_known", skip_serializing_if = "Option::is_none")]
    #[schema(inline)]
    pub reason: Option<FailureReason>,
    pub detail: String,
}

impl From<turns::Failure> for Failure {
    fn from(failure: turns::Failure) -> Self {
        Self { code: failure.code, reason: failure.reason, detail: failure.detail }
    }
}
