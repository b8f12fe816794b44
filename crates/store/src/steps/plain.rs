//! The beginning and the end of turns in which nothing else happens, for many sessions at once.
//!
//! Starting a statement and committing it cost several times what one turn's rows do. No turn may
//! hold up the others, so a session that is locked is passed over, and a wait for any other lock
//! soon ends the statement. Whatever was not stored takes the ordinary path.
//!
//! Every table is reached by `= ANY`, because a plain join may be planned as a walk of the whole
//! index while the table is small.

use chrono::{DateTime, Utc};
use soulkeep_core::ids::{SessionId, TurnId};

use super::Cost;
use crate::columns::{each, to_text};
use crate::connect::was_rolled_back;
use crate::jobs::{CHANNEL, Job, LeaseHolder};
use crate::messages::{NewMessage, count_messages};
use crate::usage::charge;
use crate::{Executor, Result};

/// Locks those of the sessions `$1` that are still at the revisions `$2`. `n` is the place in both.
macro_rules! unchanged_sessions {
    () => {
        "SELECT id, bot_id, array_position($1::uuid[], id) AS n FROM sessions
         WHERE id = ANY($1) AND revision = ($2::bigint[])[array_position($1, id)]
           AND (SELECT set_config('lock_timeout', '100ms', true)) IS NOT NULL FOR NO KEY UPDATE SKIP LOCKED"
    };
}

/// A turn by the person of a direct session.
pub struct Beginning {
    pub session: SessionId,
    pub revision: i64,
    pub turn: TurnId,
    pub message: NewMessage,
}

/// What a turn's beginning has changed in its session.
#[derive(Clone, Copy)]
pub struct Begun {
    pub length: i64,
    pub said: i32,
    pub revision: i64,
}

/// Stores each turn as running, with its message, and claims its job, if its session is still as
/// it was read, is idle, and has missed no commit by another hand.
pub async fn begin(
    db: impl Executor<'_>,
    holder: LeaseHolder,
    all: &[Beginning],
) -> Result<Vec<Option<Begun>>> {
    let sql = concat!(
        "WITH free AS (",
        unchanged_sessions!(),
        "), session AS (
             UPDATE sessions s SET revision = revision + 1, length = length + 1, noticed_seq = commit_count,",
        count_messages!("1"),
        "    FROM free, LATERAL (SELECT commit_count FROM bots WHERE id = free.bot_id LIMIT 1) b
             WHERE s.id = ANY($1) AND s.id = free.id
               AND NOT EXISTS (SELECT FROM jobs WHERE lane = s.id OFFSET 0)
               AND NOT EXISTS (SELECT FROM turns WHERE id = ($3::uuid[])[n] OFFSET 0)
               AND (person IS NULL OR EXISTS (SELECT FROM people WHERE bot_id = s.bot_id AND id = s.person OFFSET 0))
               AND (noticed_seq = commit_count OR NOT EXISTS (
                   SELECT FROM commits WHERE bot_id = s.bot_id AND seq > s.noticed_seq
                     AND (cause->>'session_id' IS DISTINCT FROM s.id::text OR cause ? 'approved_by')
               ))
             RETURNING n, s.id, s.bot_id, person, length, said, epoch, revision
         ), job AS (
             INSERT INTO jobs (id, bot_id, lane, work, server_id, lease_until, fence)
             SELECT $3[n], bot_id, id, '{\"kind\": \"turn\"}', $9, now() + $10 * interval '1 second', 1 FROM session
         ), turn AS (
             INSERT INTO turns (id, session_id, status, text, person, message_id, created_at)
             SELECT $3[n], id, 'running', ($5::text[])[n], person, ($4::uuid[])[n], ($7::timestamptz[])[n] FROM session
         ), message AS (
             INSERT INTO messages (session_id, turn_id, seq, ordinal, epoch, role, id, text, name, time, payload)
             SELECT id, $3[n], length - 1, said - 1, epoch, 'user', $4[n], $5[n], ($6::text[])[n], $7[n], ($8::text[])[n] FROM session
         ) SELECT n, length, said, revision FROM session"
    );
    let rows = sqlx::query_as(sql)
        .bind(each(all, |one| one.session.uuid()))
        .bind(each(all, |one| one.revision))
        .bind(each(all, |one| one.turn.uuid()))
        .bind(each(all, |one| one.message.id.uuid()))
        .bind(each(all, |one| one.message.text.as_str()))
        .bind(each(all, |one| one.message.name.as_deref()))
        .bind(each(all, |one| one.message.time))
        .bind(all.iter().map(|one| to_text(&one.message.payload)).collect::<Result<Vec<_>>>()?)
        .bind(holder.server_id)
        .bind(holder.lease.as_secs_f64())
        .fetch_all(db)
        .await;
    let rows: Vec<(i32, i64, i32, i64)> = none_if_refused(rows)?;
    let begun = |&(_, length, said, revision)| Begun { length, said, revision };
    Ok((1..).take(all.len()).map(|n| rows.iter().find(|row| row.0 == n).map(begun)).collect())
}

/// A turn's last answer.
pub struct Ending {
    pub job: Job,
    /// The session's when the turn began.
    pub revision: i64,
    pub message: NewMessage,
    pub reply: Option<String>,
    pub finished_at: Option<DateTime<Utc>>,
    pub cost: Cost,
    /// Whether other servers must hear of it.
    pub awaited: bool,
}

/// Stores each turn as done and removes its job, if that is still the caller's and nothing has
/// come to wait in the session since [`begin`].
pub async fn end(db: impl Executor<'_>, all: &[Ending]) -> Result<Vec<bool>> {
    let sql = concat!(
        "WITH free AS (",
        unchanged_sessions!(),
        "), ended AS (
             DELETE FROM jobs j USING free WHERE j.id = ANY($3::uuid[]) AND j.id = $3[n] AND fence = ($4::int[])[n]
             RETURNING n, j.id AS turn, lane, ($5::bigint[])[n] AS input, ($6::bigint[])[n] AS cached, ($7::bigint[])[n] AS output
         ), session AS (
             UPDATE sessions SET length = length + 1, context_tokens = ($8::bigint[])[n],
                 input_tokens = input_tokens + input, cached_tokens = cached_tokens + cached, output_tokens = output_tokens + output,",
        count_messages!("1"),
        "    FROM ended WHERE id = ANY($1) AND id = lane RETURNING ended.*, bot_id, length, said, epoch
         ), turn AS (
             UPDATE turns SET status = 'done', reply = ($10::text[])[n], finished_at = ($11::timestamptz[])[n],
                 input_tokens = input_tokens + input, cached_tokens = cached_tokens + cached, output_tokens = output_tokens + output
             FROM ended WHERE id = ANY($3) AND id = turn
         ), charged AS (",
        charge!("bot_id, ($9::date[])[n], count(*), sum(input), sum(cached), sum(output) FROM session GROUP BY 2, 3 ORDER BY 2, 3"),
        "), message AS (
             INSERT INTO messages (session_id, turn_id, seq, ordinal, epoch, role, id, text, time, payload)
             SELECT lane, turn, length - 1, said - 1, epoch, 'assistant',
                 ($12::uuid[])[n], ($13::text[])[n], ($14::timestamptz[])[n], ($15::text[])[n] FROM session
         ) SELECT n, CASE WHEN ($16::bool[])[n] THEN pg_notify($17, turn::text) END FROM session"
    );
    let rows = sqlx::query_scalar(sql)
        .bind(each(all, |one| one.job.lane))
        .bind(each(all, |one| one.revision))
        .bind(each(all, |one| one.job.id))
        .bind(each(all, |one| one.job.fence))
        .bind(each(all, |one| one.cost.usage.input_tokens))
        .bind(each(all, |one| one.cost.usage.cached_tokens))
        .bind(each(all, |one| one.cost.usage.output_tokens))
        .bind(each(all, |one| one.cost.context_tokens))
        .bind(each(all, |one| one.cost.day))
        .bind(each(all, |one| one.reply.as_deref()))
        .bind(each(all, |one| one.finished_at))
        .bind(each(all, |one| one.message.id.uuid()))
        .bind(each(all, |one| one.message.text.as_str()))
        .bind(each(all, |one| one.message.time))
        .bind(all.iter().map(|one| to_text(&one.message.payload)).collect::<Result<Vec<_>>>()?)
        .bind(each(all, |one| one.awaited))
        .bind(CHANNEL)
        .fetch_all(db)
        .await;
    let ended: Vec<i32> = none_if_refused(rows)?;
    Ok((1..).take(all.len()).map(|n| ended.contains(&n)).collect())
}

/// One turn's fault must not become that of the others. It meets it again on the ordinary path.
fn none_if_refused<T>(rows: Result<Vec<T>>) -> Result<Vec<T>> {
    match rows {
        Err(error) if was_rolled_back(&error) => {
            tracing::warn!("turns are stored one by one, as together they were refused: {error}");
            Ok(Vec::new())
        }
        rows => rows,
    }
}
