//! A turn's steps, each stored by one statement, because a round trip costs more than its work.
//!
//! Each gives up, with nothing changed, unless its conditions hold once the session's row is locked.

pub mod plain;

use chrono::NaiveDate;
use soulkeep_core::ids::TurnId;
use soulkeep_core::tools::Reads;
use soulkeep_core::transcript::Usage;
use sqlx::types::Json;

use crate::jobs::Job;
use crate::messages::{NewMessage, count_messages, insert_messages, with_messages};
use crate::turns::Turn;
use crate::usage::charge;
use crate::{Executor, Result};

/// What one model call or one tool adds to a running turn.
pub struct TurnStep<'a> {
    pub job: &'a Job,
    /// As it stands after this step.
    pub turn: &'a Turn,
    pub messages: &'a [NewMessage],
    pub cost: Option<Cost>,
    pub reads: Option<&'a Reads>,
}

#[derive(Debug, Clone, Copy)]
pub struct Cost {
    pub day: NaiveDate,
    pub usage: Usage,
    /// The size of the request and its answer, unless the answer was of no use.
    pub context_tokens: Option<i64>,
}

/// False if the job is no longer the caller's.
pub async fn store(
    db: impl Executor<'_>,
    TurnStep { job, turn, messages, cost, reads }: TurnStep<'_>,
) -> Result<bool> {
    let sql = concat!(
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
                 input_tokens = input_tokens + $13, cached_tokens = cached_tokens + $14, output_tokens = output_tokens + $15
             WHERE id = $10 AND EXISTS (SELECT FROM held)
         ), charged AS (",
        charge!("bot_id, $17, 1, $13, $14, $15 FROM session WHERE $17::date IS NOT NULL"),
        "), message AS (",
        insert_messages!("true", "false"),
        ") SELECT FROM session"
    );
    let usage = cost.map(|cost| cost.usage).unwrap_or_default();
    let stored = with_messages(sql, messages)?
        .bind(job.lane)
        .bind(job.id)
        .bind(job.fence)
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
        .bind(turn.cut_short)
        .execute(db)
        .await?;
    Ok(stored.rows_affected() == 1)
}

/// Adds what a turn had streamed, if it was cancelled.
pub async fn keep_partial_reply(db: impl Executor<'_>, turn: TurnId, text: &str) -> Result<()> {
    sqlx::query("UPDATE turns SET partial_reply = $2 WHERE id = $1 AND status = 'cancelled'")
        .bind(turn.uuid())
        .bind(text)
        .execute(db)
        .await
        .map(drop)
}
