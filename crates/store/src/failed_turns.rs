//! The turns that failed in the last day.

use chrono::{DateTime, Utc};
use soulkeep_core::ids::{BotId, SessionId, TurnId};
use sqlx::types::Json;

use crate::turns::Failure;
use crate::{Executor, Result, Tx};

#[derive(Debug, Clone)]
pub struct FailedTurns {
    pub count: i64,
    /// These are of the latest.
    pub time: DateTime<Utc>,
    pub session: SessionId,
    pub failure: Failure,
}

pub async fn note(tx: &mut Tx, bot: BotId, turn: TurnId) -> Result<()> {
    sqlx::query!(
        "WITH old AS (
             DELETE FROM failed_turns WHERE turn_id IN (
                 SELECT turn_id FROM failed_turns WHERE bot_id = $1 AND time < now() - interval '1 day' FOR UPDATE SKIP LOCKED
             )
         ) INSERT INTO failed_turns (bot_id, turn_id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        bot.uuid(),
        turn.uuid(),
    )
    .execute(&mut **tx)
    .await
    .map(drop)
}

pub async fn recent(db: impl Executor<'_>, bot: BotId) -> Result<Option<FailedTurns>> {
    sqlx::query!(
        r#"SELECT count AS "count!", time, session_id, error AS "error!: Json<Failure>" FROM (
             SELECT turn_id, time, count(*) OVER () FROM failed_turns
             WHERE bot_id = $1 AND time >= now() - interval '1 day' ORDER BY time DESC LIMIT 1
         ) latest JOIN turns ON id = turn_id"#,
        bot.uuid(),
    )
    .map(|row| FailedTurns {
        count: row.count,
        time: row.time,
        session: row.session_id.into(),
        failure: row.error.0,
    })
    .fetch_optional(db)
    .await
}
