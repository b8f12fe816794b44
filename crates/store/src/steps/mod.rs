//! A turn's steps, each stored by one statement, because a round trip costs more than its work.
//!
//! Each gives up, with nothing changed, unless its conditions hold once the session's row is locked.

pub mod backlog;
mod begin;
mod end;

pub use begin::{Beginning, Begun, begin};
pub use end::{Ending, Outgoing, end};
use soulkeep_core::ids::TurnId;
use soulkeep_core::tools::Reads;
use soulkeep_core::transcript::Usage;
use sqlx::types::Json;

use crate::compose::compose;
use crate::jobs::Job;
use crate::messages::{MessageColumns, NewMessage, count_messages, insert_messages};
use crate::turns::Turn;
use crate::usage::{Account, charge};
use crate::{Executor, Result};

/// Locks those of the sessions `$1` that are still at the revisions `$2`. `n` is the place in both.
///
/// This starts the statements that many turns share, since starting and committing a statement
/// costs several times what one turn's rows do. No turn may hold up the others, so a session that
/// is locked is passed over, and a wait for any other lock soon ends the statement. Those statements
/// reach each table by `= ANY` or a subquery, because a plain join may be planned as a walk of the
/// whole index while the table is small.
macro_rules! unchanged_sessions {
    (=> $($then:tt)*) => {
        $crate::compose::compose!(@ [
            "SELECT id, bot_id, array_position($1::uuid[], id) AS n FROM sessions
             WHERE id = ANY($1) AND revision = ($2::bigint[])[array_position($1, id)]
               AND (SELECT set_config('lock_timeout', '100ms', true)) IS NOT NULL FOR NO KEY UPDATE SKIP LOCKED"
        ] $($then)*)
    };
}
use unchanged_sessions;

/// What one model call or one tool adds to a running turn.
pub struct TurnStep<'a> {
    pub job: &'a Job,
    /// As it stands after this step.
    pub turn: &'a Turn,
    pub messages: &'a [NewMessage],
    pub cost: Option<Cost>,
    pub reads: Option<&'a Reads>,
}

#[derive(Debug, Clone)]
pub struct Cost {
    pub account: Account,
    pub usage: Usage,
    /// The size of the request and its answer, unless the answer was of no use.
    pub context_tokens: Option<i64>,
}

/// False if the job is no longer the caller's.
pub async fn store(
    db: impl Executor<'_>,
    TurnStep { job, turn, messages, cost, reads }: TurnStep<'_>,
) -> Result<bool> {
    let new = MessageColumns::of(messages)?;
    let cost = cost.as_ref();
    let usage = cost.map(|cost| cost.usage).unwrap_or_default();
    let stored = compose!([
        "WITH locked AS (SELECT id FROM sessions WHERE id = $9 FOR NO KEY UPDATE),
         held AS (SELECT id FROM jobs WHERE id = $10 AND fence = $11 AND EXISTS (SELECT FROM locked) FOR NO KEY UPDATE),
         session AS (
             UPDATE sessions SET length = length + cardinality($1::uuid[]), reads = coalesce(reads || $12, reads),
                 input_tokens = input_tokens + $13, cached_tokens = cached_tokens + $14, output_tokens = output_tokens + $15,
                 context_tokens = coalesce($16, context_tokens),",
        count_messages!("$8"),
        "    WHERE id = $9 AND EXISTS (SELECT FROM held) RETURNING length, said, epoch, bot_id
         ), turn AS (
             UPDATE turns SET status = $18, reply = $19, tool_rounds = $20, commits = $21, finished_at = $22, cut_short = $23,
                 model = coalesce($24, model),
                 input_tokens = input_tokens + $13, cached_tokens = cached_tokens + $14, output_tokens = output_tokens + $15
             WHERE id = $10 AND EXISTS (SELECT FROM held)
         ), ",
        charge!("bot_id, $17::date, $24::text, $25::text, $13, $14, $15 FROM session WHERE $17 IS NOT NULL"),
        ", message AS (",
        insert_messages!("true", "false"),
        ") SELECT FROM session"],
        &new.ids, new.roles as _, new.texts as _, new.names as _, &new.times, &new.payloads, new.ordinals as _, new.said,
        job.lane, job.id, job.fence,
        reads.filter(|reads| !reads.is_empty()).map(Json) as _,
        usage.input_tokens, usage.cached_tokens, usage.output_tokens,
        cost.and_then(|cost| cost.context_tokens),
        cost.map(|cost| cost.account.day),
        turn.status as _, turn.reply, turn.tool_rounds, &turn.commits, turn.finished_at, turn.cut_short,
        cost.map(|cost| cost.account.model.as_str()),
        cost.map(|cost| cost.account.person()),
    )
    .execute(db)
    .await?;
    Ok(stored.rows_affected() == 1)
}

/// Adds what a turn had streamed, if it was cancelled.
pub async fn keep_partial_reply(db: impl Executor<'_>, turn: TurnId, text: &str) -> Result<()> {
    sqlx::query!(
        "UPDATE turns SET partial_reply = $2 WHERE id = $1 AND status = 'cancelled'",
        turn.uuid(),
        text
    )
    .execute(db)
    .await
    .map(drop)
}
