//! The record of Dream runs.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::access::Scope;
use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::{BotId, SessionId};
use soulkeep_core::transcript::Usage;
use sqlx::types::Json;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::columns::{checked, checked_nullable, typed, usage_of, uuids};
use crate::jobs::Job;
use crate::turns::Failure;
use crate::{Executor, Result, Tx};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum DreamStatus {
    Done,
    Failed,
    Undone,
}

#[derive(Debug, Clone)]
pub struct Dream {
    pub id: Uuid,
    /// Whose history it read: `person:ID`, `group:UUID` or `anonymous:UUID`.
    pub scope: Scope,
    pub status: DreamStatus,
    /// How many summaries it read.
    pub summaries: i32,
    /// How many model calls it made.
    pub steps: i32,
    pub usage: Usage,
    /// Null if it changed nothing.
    pub commit: Option<ObjectId>,
    /// Its changes that need an admin's review.
    pub proposals: Vec<Uuid>,
    /// How many of them still wait, and how many were accepted.
    pub waiting_proposals: i64,
    pub accepted_proposals: i64,
    /// The commit that reverted its own, unless that was reverted too.
    pub reverted_by: Option<ObjectId>,
    /// Those that its summaries tell of.
    pub sessions: Vec<SessionId>,
    /// The model's own account of what it did.
    pub note: Option<String>,
    pub error: Option<Failure>,
    pub started_at: DateTime<Utc>,
    pub finished_at: DateTime<Utc>,
}

macro_rules! select {
    ($rest:literal, $($args:tt)*) => {
        sqlx::query!(
            r#"SELECT id, circle, status AS "status: DreamStatus", summaries, steps, input_tokens, cached_tokens,
                output_tokens, commit, proposals, note, error AS "error: Json<Failure>", started_at, finished_at,
                (SELECT count(*) FROM proposals p WHERE p.id = ANY(d.proposals) AND p.status = 'pending') AS "waiting!",
                (SELECT count(*) FROM proposals p WHERE p.id = ANY(d.proposals) AND p.status = 'accepted') AS "accepted!",
                reverted_by, sessions FROM dreams d "# + $rest,
            $($args)*
        )
        .try_map(|row| {
            Ok(Dream {
                id: row.id,
                scope: checked(row.circle)?,
                status: row.status,
                summaries: row.summaries,
                steps: row.steps,
                usage: usage_of!(row),
                commit: checked_nullable(row.commit)?,
                proposals: row.proposals,
                waiting_proposals: row.waiting,
                accepted_proposals: row.accepted,
                reverted_by: checked_nullable(row.reverted_by)?,
                sessions: typed(row.sessions),
                note: row.note,
                error: row.error.map(|error| error.0),
                started_at: row.started_at,
                finished_at: row.finished_at,
            })
        })
    };
}

pub async fn insert(tx: &mut Tx, job: &Job, dream: &Dream) -> Result<()> {
    sqlx::query!(
        "INSERT INTO dreams (id, bot_id, job_id, circle, status, summaries, steps, input_tokens, cached_tokens, output_tokens,
             commit, proposals, note, error, started_at, sessions, finished_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, now())",
        dream.id,
        job.bot_id.uuid(),
        job.id,
        dream.scope.to_string(),
        dream.status as _,
        dream.summaries,
        dream.steps,
        dream.usage.input_tokens,
        dream.usage.cached_tokens,
        dream.usage.output_tokens,
        dream.commit.map(String::from),
        &dream.proposals,
        dream.note,
        dream.error.as_ref().map(Json) as _,
        dream.started_at,
        &uuids(&dream.sessions),
    )
    .execute(&mut **tx)
    .await
    .map(drop)
}

pub async fn get(db: impl Executor<'_>, bot: BotId, id: Uuid) -> Result<Option<Dream>> {
    select!("WHERE bot_id = $1 AND id = $2", bot.uuid(), id).fetch_optional(db).await
}

/// The newest run whose commit's id starts with `prefix`; with `standing`, one that is not undone.
pub async fn by_commit(
    db: impl Executor<'_>,
    bot: BotId,
    prefix: &str,
    standing: bool,
) -> Result<Option<Dream>> {
    select!(
        "WHERE bot_id = $1 AND starts_with(commit, $2) AND (status = 'done' OR NOT $3) ORDER BY id DESC LIMIT 1",
        bot.uuid(),
        prefix,
        standing,
    )
    .fetch_optional(db)
    .await
}

/// Newest first.
pub async fn list(
    db: impl Executor<'_>,
    bot: BotId,
    before: Option<Uuid>,
    limit: i64,
) -> Result<Vec<Dream>> {
    select!(
        "WHERE bot_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
        bot.uuid(),
        before.unwrap_or(Uuid::max()),
        limit,
    )
    .fetch_all(db)
    .await
}

/// Oldest first.
pub async fn of_job(db: impl Executor<'_>, job: &Job) -> Result<Vec<Dream>> {
    select!("WHERE bot_id = $1 AND job_id = $2 ORDER BY id", job.bot_id.uuid(), job.id)
        .fetch_all(db)
        .await
}

/// False unless the run was done and not yet undone.
pub async fn mark_undone(tx: &mut Tx, id: Uuid) -> Result<bool> {
    let update =
        sqlx::query!("UPDATE dreams SET status = 'undone' WHERE id = $1 AND status = 'done'", id);
    Ok(update.execute(&mut **tx).await?.rows_affected() == 1)
}

/// The run that made `commit`, or the proposal that became it.
pub async fn behind(db: impl Executor<'_>, bot: BotId, commit: ObjectId) -> Result<Option<Uuid>> {
    sqlx::query_scalar!(
        "SELECT coalesce(
             (SELECT id FROM dreams WHERE bot_id = $1 AND commit = $2 LIMIT 1),
             (SELECT d.id FROM proposals p JOIN dreams d USING (bot_id) WHERE bot_id = $1 AND p.commit = $2 AND p.id = ANY(d.proposals) LIMIT 1)
         )",
        bot.uuid(),
        commit.to_string(),
    )
    .fetch_one(db)
    .await
}

/// `reverted` may be a run's commit, or the one that reverted a run's.
pub async fn note_revert(tx: &mut Tx, bot: BotId, reverted: ObjectId, by: ObjectId) -> Result<()> {
    sqlx::query!(
        "UPDATE dreams SET reverted_by = CASE WHEN commit = $2 THEN $3 END, status = CASE WHEN commit = $2 THEN status ELSE 'done' END
         WHERE bot_id = $1 AND $2 IN (commit, reverted_by)",
        bot.uuid(),
        reverted.to_string(),
        by.to_string(),
    )
    .execute(&mut **tx)
    .await
    .map(drop)
}
