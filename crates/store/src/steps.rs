//! A turn's steps, each stored by one statement, because a round trip costs more than its work.
//!
//! Each gives up, with nothing changed, unless its conditions hold once the session's row is locked.

use chrono::NaiveDate;
use soulkeep_core::names::PersonId;
use soulkeep_core::tools::Reads;
use soulkeep_core::transcript::Usage;
use sqlx::Row;
use sqlx::types::Json;

use crate::jobs::{CHANNEL, Holder, Job};
use crate::messages::{NewMessage, count_messages, insert_messages, with_messages};
use crate::sessions::Session;
use crate::turns::Turn;
use crate::{Executor, Result};

/// Stores a running turn with its message, and claims its job, if `session` is still as it was
/// read, is idle, and has missed no commit by another hand. Brings `session` up to date.
pub async fn begin(
    db: impl Executor<'_>,
    session: &mut Session,
    holder: Holder,
    turn: &Turn,
    message: &NewMessage,
) -> Result<bool> {
    let sql = concat!(
        "WITH session AS (
             UPDATE sessions s SET revision = revision + 1, length = length + 1, noticed_seq = b.commit_count,",
        count_messages!(),
        "    FROM (SELECT commit_count FROM bots WHERE id = $12) b
             WHERE id = $9 AND revision = $11 AND NOT EXISTS (SELECT FROM jobs WHERE lane = $9)
               AND ($13::text IS NULL OR EXISTS (SELECT FROM people WHERE bot_id = $12 AND id = $13))
               AND (noticed_seq = b.commit_count OR NOT EXISTS (
                   SELECT FROM commits WHERE bot_id = $12 AND seq > s.noticed_seq
                     AND (cause->>'session_id' IS DISTINCT FROM $9::text OR cause ? 'approved_by')
               ))
             RETURNING length, said, epoch, revision
         ), job AS (
             INSERT INTO jobs (id, bot_id, lane, work, server_id, lease_until, fence)
             SELECT $10, $12, $9, '{\"kind\": \"turn\"}', $14, now() + $15 * interval '1 second', 1 FROM session
         ), turn AS (
             INSERT INTO turns (id, session_id, status, text, person, message_id, created_at, history)
             SELECT $10, $9, 'running', ($3::text[])[1], $13, ($1::uuid[])[1], $16, $17 FROM session
         ), message AS (",
        insert_messages!("true", "false"),
        ") SELECT length, said, revision FROM session"
    );
    let rows = with_messages(sql, std::slice::from_ref(message))?
        .bind(session.id)
        .bind(turn.id)
        .bind(session.revision)
        .bind(session.bot_id)
        .bind(turn.person.as_ref().map(PersonId::as_str))
        .bind(holder.server_id)
        .bind(holder.lease.as_secs_f64())
        .bind(turn.created_at)
        .bind(&turn.history)
        // Reading to the end waits for the commit, which the first row does not.
        .fetch_all(db)
        .await?;
    let Some(row) = rows.first() else { return Ok(false) };
    (session.length, session.said, session.revision) =
        (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    Ok(true)
}

/// What one model call or one tool adds to a running turn.
pub struct Step<'a> {
    pub job: &'a Job,
    /// As it stands after this step.
    pub turn: &'a Turn,
    pub messages: &'a [NewMessage],
    pub cost: Option<Cost>,
    pub reads: Option<&'a Reads>,
    pub ending: Option<Ending>,
}

#[derive(Debug, Clone, Copy)]
pub struct Cost {
    pub day: NaiveDate,
    pub usage: Usage,
    /// The size of the request and its answer, unless the answer was of no use.
    pub context_tokens: Option<i64>,
}

/// Also removes the job, provided that nothing has come to wait in the session since [`begin`].
#[derive(Debug, Clone, Copy)]
pub struct Ending {
    pub revision: i64,
    /// Whether other servers must hear of it.
    pub awaited: bool,
}

/// False if the job is no longer the caller's, or if the session is past the ending's revision.
pub async fn store(
    db: impl Executor<'_>,
    Step { job, turn, messages, cost, reads, ending }: Step<'_>,
) -> Result<bool> {
    let sql = concat!(
        "WITH locked AS (SELECT id FROM sessions WHERE id = $9 AND coalesce(revision = $12, true) FOR NO KEY UPDATE),
         held AS (SELECT id FROM jobs WHERE id = $10 AND fence = $11 AND EXISTS (SELECT FROM locked) FOR NO KEY UPDATE),
         ended AS (DELETE FROM jobs WHERE id = $10 AND $12 IS NOT NULL AND EXISTS (SELECT FROM held)),
         session AS (
             UPDATE sessions SET length = length + cardinality($1::uuid[]), reads = coalesce(reads || $13, reads),
                 input_tokens = input_tokens + $14, cached_tokens = cached_tokens + $15, output_tokens = output_tokens + $16,
                 context_tokens = coalesce($17, context_tokens),",
        count_messages!(),
        "    WHERE id = $9 AND EXISTS (SELECT FROM held) RETURNING length, said, epoch, bot_id
         ), turn AS (
             UPDATE turns SET status = $19, reply = $20, tool_rounds = $21, commits = $22, finished_at = $23,
                 input_tokens = input_tokens + $14, cached_tokens = cached_tokens + $15, output_tokens = output_tokens + $16
             WHERE id = $10 AND EXISTS (SELECT FROM held)
         ), charged AS (
             INSERT INTO usage_days AS u SELECT bot_id, $18, pg_backend_pid() % 64, 1, $14, $15, $16 FROM session WHERE $18::date IS NOT NULL
             ON CONFLICT (bot_id, day, shard) DO UPDATE SET calls = u.calls + 1,
                 input_tokens = u.input_tokens + $14, cached_tokens = u.cached_tokens + $15, output_tokens = u.output_tokens + $16
         ), message AS (",
        insert_messages!("true", "false"),
        ") SELECT CASE WHEN $24::text IS NOT NULL THEN pg_notify($24, $10::text) END FROM session"
    );
    let usage = cost.map(|cost| cost.usage).unwrap_or_default();
    let stored = with_messages(sql, messages)?
        .bind(job.lane)
        .bind(job.id)
        .bind(job.fence)
        .bind(ending.map(|ending| ending.revision))
        .bind(reads.filter(|reads| !reads.is_empty()).map(Json))
        .bind(usage.input_tokens)
        .bind(usage.cached_tokens)
        .bind(usage.output_tokens)
        .bind(cost.and_then(|cost| cost.context_tokens))
        .bind(cost.map(|cost| cost.day))
        .bind(turn.status)
        .bind(&turn.reply)
        .bind(turn.tool_rounds)
        .bind(&turn.commits)
        .bind(turn.finished_at)
        .bind(ending.filter(|ending| ending.awaited).map(|_| CHANNEL))
        .execute(db)
        .await?;
    Ok(stored.rows_affected() == 1)
}
