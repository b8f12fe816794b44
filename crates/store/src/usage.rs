//! Each bot's tokens by day.

use chrono::NaiveDate;
use soulkeep_core::ids::BotId;
use soulkeep_core::transcript::Usage;

use crate::columns::usage_of;
use crate::compose::compose;
use crate::{Executor, Result};

#[derive(Debug, Clone)]
pub struct DayOfUsage {
    /// In the bot's time zone.
    pub day: NaiveDate,
    /// Calls of a model, for turns, summaries and Dreams.
    pub calls: i64,
    pub usage: Usage,
}

/// Adds the `$rows` of a query: bot, day, calls, and input, cached and output tokens.
macro_rules! charge {

    ($rows:literal => $($then:tt)*) => {
        $crate::compose::compose!(@ [
            "INSERT INTO usage_days AS u (shard, bot_id, day, calls, input_tokens, cached_tokens, output_tokens)
             SELECT pg_backend_pid() % 64, ", $rows,
            " ON CONFLICT (bot_id, day, shard) DO UPDATE SET calls = u.calls + excluded.calls,
                 input_tokens = u.input_tokens + excluded.input_tokens, cached_tokens = u.cached_tokens + excluded.cached_tokens,
                 output_tokens = u.output_tokens + excluded.output_tokens"
        ] $($then)*)
    };
}
pub(crate) use charge;

/// Adds one model call.
pub async fn add(db: impl Executor<'_>, bot: BotId, day: NaiveDate, usage: Usage) -> Result<()> {
    compose!(
        [charge!("$1, $2, 1, $3, $4, $5")],
        bot.uuid(),
        day,
        usage.input_tokens,
        usage.cached_tokens,
        usage.output_tokens
    )
    .execute(db)
    .await
    .map(drop)
}

/// Newest first, without the days on which nothing was used.
pub async fn list(
    db: impl Executor<'_>,
    bot: BotId,
    before: Option<NaiveDate>,
    limit: i64,
) -> Result<Vec<DayOfUsage>> {
    sqlx::query!(
        r#"SELECT day, sum(calls)::bigint AS "calls!", sum(input_tokens)::bigint AS "input_tokens!",
             sum(cached_tokens)::bigint AS "cached_tokens!", sum(output_tokens)::bigint AS "output_tokens!"
         FROM usage_days WHERE bot_id = $1 AND day < coalesce($2, 'infinity'::date) GROUP BY day ORDER BY day DESC LIMIT $3"#,
        bot.uuid(),
        before,
        limit,
    )
    .map(|row| DayOfUsage { day: row.day, calls: row.calls, usage: usage_of!(row) })
    .fetch_all(db)
    .await
}

/// Tokens in and out.
pub async fn spent(db: impl Executor<'_>, bot: BotId, day: NaiveDate) -> Result<i64> {
    sqlx::query_scalar!(
        r#"SELECT coalesce(sum(input_tokens + output_tokens), 0)::bigint AS "spent!"
         FROM usage_days WHERE bot_id = $1 AND day = $2"#,
        bot.uuid(),
        day,
    )
    .fetch_one(db)
    .await
}
