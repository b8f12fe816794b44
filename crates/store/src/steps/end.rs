//! The end of turns that close with one message.

use chrono::{DateTime, Utc};
use sqlx::types::Json;
use uuid::Uuid;

use super::{Cost, unchanged_sessions};
use crate::columns::{each, to_text};
use crate::compose::compose;
use crate::jobs::{CHANNEL, Job, JobClaim, lane_lock};
use crate::messages::{NewMessage, count_messages};
use crate::usage::charge;
use crate::{Executor, Result};

/// A turn's last answer.
pub struct Ending {
    pub job: JobClaim,
    /// The session's when the turn began.
    pub revision: i64,
    pub message: NewMessage,
    pub reply: Option<String>,
    pub cut_short: bool,
    pub finished_at: Option<DateTime<Utc>>,
    pub cost: Cost,
    pub outgoing: Option<Outgoing>,
    /// Whether other servers must hear of it.
    pub is_announced: bool,
}

/// What goes to the turn's `reply_to`.
pub struct Outgoing {
    pub delivery: Uuid,
    pub text: String,
    /// The job that sends it.
    pub job: Job,
}

/// Stores each turn as done, queues its delivery and removes its job, if that is still the caller's
/// and nothing has come to wait in the session since the turn began.
pub async fn end(db: impl Executor<'_>, all: &[Ending]) -> Result<Vec<bool>> {
    let outgoing = each(all, |one| one.outgoing.as_ref());
    let rows = compose!(
        [
            "WITH free AS (",
            unchanged_sessions!(),
            "), ended AS (
                 DELETE FROM jobs j USING free WHERE j.id = ANY($3::uuid[]) AND j.id = $3[n] AND fence = ($4::int[])[n]
                   AND coalesce(pg_try_advisory_xact_lock(($24::bigint[])[n]), true)
                 RETURNING n, j.id AS turn, lane, ($5::bigint[])[n] AS input, ($6::bigint[])[n] AS cached, ($7::bigint[])[n] AS output
             ), session AS (
                 UPDATE sessions SET length = length + 1, context_tokens = ($8::bigint[])[n],
                     input_tokens = input_tokens + input, cached_tokens = cached_tokens + cached, output_tokens = output_tokens + output,",
            count_messages!("1"),
            "    FROM ended WHERE id = ANY($1) AND id = lane RETURNING ended.*, bot_id, length, said, epoch
             ), done AS (
                 UPDATE turns SET status = 'done', reply = ($10::text[])[n], finished_at = ($11::timestamptz[])[n], cut_short = ($18::bool[])[n],
                     model = ($25::text[])[n],
                     input_tokens = input_tokens + input, cached_tokens = cached_tokens + cached, output_tokens = output_tokens + output
                 FROM ended WHERE id = ANY($3) AND id = turn RETURNING n, turn, lane, reply_to
             ), ",
            charge!("bot_id, ($9::date[])[n], $25[n], ($26::text[])[n], input, cached, output FROM session"),
            ", message AS (
                 INSERT INTO messages (session_id, turn_id, seq, ordinal, epoch, role, id, text, time, payload)
                 SELECT lane, turn, length - 1, said - 1, epoch, 'assistant',
                     ($12::uuid[])[n], ($13::text[])[n], ($14::timestamptz[])[n], ($15::text[])[n] FROM session
             ), delivery AS (
                 INSERT INTO deliveries (id, bot_id, channel_id, session_id, turn_id, chat, address, text, cut_short)
                 SELECT ($19::uuid[])[n], c.bot_id, c.id, lane, turn, reply_to->>'chat', reply_to->>'address', ($20::text[])[n], $18[n]
                 FROM done, LATERAL (SELECT id, bot_id FROM channels WHERE id = (reply_to->>'channel')::uuid FOR KEY SHARE) c
                 WHERE $19[n] IS NOT NULL RETURNING bot_id, array_position($19, id) AS n
             ), job AS (
                 INSERT INTO jobs (id, bot_id, lane, work) SELECT ($21::uuid[])[n], bot_id, ($22::uuid[])[n], ($23::jsonb[])[n] FROM delivery
             )",
            r#" SELECT n AS "n!", CASE WHEN ($16::bool[])[n] THEN pg_notify($17, turn::text)::text END AS announced FROM session"#,
        ],
        &each(all, |one| one.job.lane),
        &each(all, |one| one.revision),
        &each(all, |one| one.job.id),
        &each(all, |one| one.job.fence),
        &each(all, |one| one.cost.usage.input_tokens),
        &each(all, |one| one.cost.usage.cached_tokens),
        &each(all, |one| one.cost.usage.output_tokens),
        each(all, |one| one.cost.context_tokens) as _,
        &each(all, |one| one.cost.account.day),
        each(all, |one| one.reply.as_deref()) as _,
        each(all, |one| one.finished_at) as _,
        &each(all, |one| one.message.id.uuid()),
        each(all, |one| one.message.text.as_str()) as _,
        &each(all, |one| one.message.time),
        &all.iter().map(|one| to_text(&one.message.payload)).collect::<Result<Vec<_>>>()?,
        &each(all, |one| one.is_announced),
        CHANNEL,
        &each(all, |one| one.cut_short),
        each(&outgoing, |it| it.map(|it| it.delivery)) as _,
        each(&outgoing, |it| it.map(|it| it.text.as_str())) as _,
        each(&outgoing, |it| it.map(|it| it.job.id)) as _,
        each(&outgoing, |it| it.map(|it| it.job.lane)) as _,
        each(&outgoing, |it| it.map(|it| Json(&it.job.work))) as _,
        each(&outgoing, |it| it.map(|it| lane_lock(it.job.lane))) as _,
        each(all, |one| one.cost.account.model.as_str()) as _,
        each(all, |one| one.cost.account.person()) as _,
    )
    .fetch_all(db)
    .await?;
    Ok((1..).take(all.len()).map(|n| rows.iter().any(|row| row.n == n)).collect())
}
