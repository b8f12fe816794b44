//! Dream runs.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::SessionId;
use soulkeep_core::transcript::Usage;
use soulkeep_engine::dream::{self, DreamStatus};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Diff, Extensible, Failure};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Dream {
    pub id: Uuid,
    /// Whose history it read: `person:ID`, `group:UUID` or `anonymous:UUID`.
    pub scope: String,
    #[schema(value_type = DreamStatus)]
    pub status: Extensible<DreamStatus>,
    /// How many summaries it read.
    pub summaries: i32,
    /// How many model calls it made.
    pub steps: i32,
    pub usage: Usage,
    /// Null if it changed nothing.
    pub commit: Option<ObjectId>,
    /// Its changes that need an admin's review.
    pub proposals: Vec<Uuid>,
    /// How many of them still wait.
    #[serde(default)]
    #[schema(required = true)]
    pub waiting_proposals: i64,
    /// How many were accepted. Undoing the run keeps those.
    #[serde(default)]
    #[schema(required = true)]
    pub accepted_proposals: i64,
    /// The commit that took `commit` back, by an undo or a revert.
    pub reverted_by: Option<ObjectId>,
    /// The conversations whose summaries it read. Some may be gone.
    #[serde(default)]
    #[schema(required = true, value_type = Vec<Uuid>)]
    pub sessions: Vec<SessionId>,
    /// The model's own account of what it did.
    pub note: Option<String>,
    pub error: Option<Failure>,
    pub started_at: DateTime<Utc>,
    pub finished_at: DateTime<Utc>,
}

impl From<dream::Dream> for Dream {
    fn from(row: dream::Dream) -> Self {
        Self {
            id: row.id,
            scope: row.scope.to_string(),
            status: row.status.into(),
            summaries: row.summaries,
            steps: row.steps,
            usage: row.usage,
            commit: row.commit,
            proposals: row.proposals,
            waiting_proposals: row.waiting_proposals,
            accepted_proposals: row.accepted_proposals,
            reverted_by: row.reverted_by,
            sessions: row.sessions,
            note: row.note,
            error: row.error.map(Into::into),
            started_at: row.started_at,
            finished_at: row.finished_at,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Dreamt {
    /// `failed` if any run failed.
    #[schema(value_type = DreamStatus)]
    pub status: Extensible<DreamStatus>,
    pub commits: Vec<ObjectId>,
    /// One for each person or group that had something new.
    pub runs: Vec<Dream>,
}

impl From<dream::Dreamt> for Dreamt {
    fn from(dreamt: dream::Dreamt) -> Self {
        Self {
            status: dreamt.status.into(),
            commits: dreamt.commits,
            runs: dreamt.runs.into_iter().map(Into::into).collect(),
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DreamDetail {
    #[serde(flatten)]
    pub run: Dream,
    #[serde(flatten)]
    pub diff: Diff,
}

impl From<dream::DreamDetail> for DreamDetail {
    fn from(detail: dream::DreamDetail) -> Self {
        Self { run: detail.run.into(), diff: detail.diff.into() }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DreamUndone {
    pub run: Dream,
    /// The commit that took its changes back, if any were left to take back.
    pub commit: Option<ObjectId>,
    /// How many of its proposals were still waiting.
    #[serde(default)]
    #[schema(required = true)]
    pub rejected_proposals: i64,
}

impl From<dream::DreamUndone> for DreamUndone {
    fn from(undone: dream::DreamUndone) -> Self {
        Self {
            run: undone.run.into(),
            commit: undone.commit,
            rejected_proposals: undone.rejected_proposals,
        }
    }
}
