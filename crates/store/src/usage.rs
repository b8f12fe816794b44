//! Each bot's tokens: by day for its budget, and also by model and person for reports.

use chrono::NaiveDate;
use soulkeep_core::ids::BotId;
use soulkeep_core::names::PersonId;
use soulkeep_core::transcript::Usage;

use crate::columns::{usage_of, uuids};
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

/// What a model call is put down to, besides its bot.
#[derive(Debug, Clone)]
pub struct Account {
    /// In the bot's time zone.
    pub day: NaiveDate,
    pub model: String,
    pub person: Option<PersonId>,
}

impl Account {
    pub(crate) fn person(&self) -> &str {
        self.person.as_ref().map_or("", PersonId::as_str)
    }
}

/// Common table expressions that add one call for each of the `$rows` of a query: bot, day, model,
/// person, and input, cached and output tokens.
macro_rules! charge {
    ($rows:literal => $($then:tt)*) => {
        $crate::compose::compose!(@ [
            "spent (bot_id, day, model, person, input, cached, output) AS (SELECT ", $rows, "),
             by_day AS (
                 INSERT INTO usage_days AS u (shard, bot_id, day, calls, input_tokens, cached_tokens, output_tokens)
                 SELECT pg_backend_pid() % 64, bot_id, day, count(*), sum(input), sum(cached), sum(output) FROM spent GROUP BY 2, 3 ORDER BY 2, 3
                 ON CONFLICT (bot_id, day, shard) DO UPDATE SET calls = u.calls + excluded.calls,
                     input_tokens = u.input_tokens + excluded.input_tokens, cached_tokens = u.cached_tokens + excluded.cached_tokens,
                     output_tokens = u.output_tokens + excluded.output_tokens
             ), in_detail AS (
                 INSERT INTO usage_details AS u (shard, bot_id, day, model, person, calls, input_tokens, cached_tokens, output_tokens)
                 SELECT pg_backend_pid() % 64, bot_id, day, model, person, count(*), sum(input), sum(cached), sum(output)
                 FROM spent GROUP BY 2, 3, 4, 5 ORDER BY 2, 3, 4, 5
                 ON CONFLICT (bot_id, day, model, person, shard) DO UPDATE SET calls = u.calls + excluded.calls,
                     input_tokens = u.input_tokens + excluded.input_tokens, cached_tokens = u.cached_tokens + excluded.cached_tokens,
                     output_tokens = u.output_tokens + excluded.output_tokens
             )"
        ] $($then)*)
    };
}
pub(crate) use charge;

/// Adds one model call.
pub async fn add(db: impl Executor<'_>, bot: BotId, account: &Account, usage: Usage) -> Result<()> {
    compose!(
        [
            "WITH ",
            charge!("$1::uuid, $2::date, $3::text, $4::text, $5::bigint, $6::bigint, $7::bigint"),
            " SELECT"
        ],
        bot.uuid(),
        account.day,
        account.model,
        account.person(),
        usage.input_tokens,
        usage.cached_tokens,
        usage.output_tokens
    )
    .execute(db)
    .await
    .map(drop)
}

/// What [`sum`] adds up, and what it keeps apart.
pub struct Summing<'a> {
    pub bots: Option<&'a [BotId]>,
    pub person: Option<&'a PersonId>,
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
    pub by_bot: bool,
    pub by_model: bool,
    pub by_person: bool,
    pub by_day: bool,
}

/// A key is `None` if it was not asked for, or is not known.
#[derive(Debug, Clone)]
pub struct UsageSum {
    pub bot_id: Option<BotId>,
    pub slug: Option<String>,
    pub model: Option<String>,
    pub person: Option<String>,
    pub day: Option<NaiveDate>,
    pub calls: i64,
    pub usage: Usage,
}

/// In the order of day, bot, model and person, so that a new day's usage moves no earlier row.
pub async fn sum(
    db: impl Executor<'_>,
    summing: &Summing<'_>,
    skip: i64,
    limit: i64,
) -> Result<Vec<UsageSum>> {
    let bots = summing.bots.map(uuids);
    sqlx::query!(
        r#"SELECT day, bot_id, model, person, calls AS "calls!", input AS "input_tokens!", cached AS "cached_tokens!", output AS "output_tokens!",
             coalesce((SELECT slug FROM bots WHERE id = s.bot_id), (SELECT slug FROM purged_bots WHERE bot_id = s.bot_id LIMIT 1)) AS slug
         FROM (
             SELECT CASE WHEN $5 THEN day END AS day, CASE WHEN $6 THEN bot_id END AS bot_id,
                 CASE WHEN $7 THEN nullif(model, '') END AS model, CASE WHEN $8 THEN nullif(person, '') END AS person,
                 sum(calls)::bigint AS calls, sum(input_tokens)::bigint AS input, sum(cached_tokens)::bigint AS cached, sum(output_tokens)::bigint AS output
             FROM (
                 SELECT * FROM usage_details WHERE bot_id = ANY($1) UNION ALL SELECT * FROM usage_details WHERE $1 IS NULL
             ) u WHERE ($2::text IS NULL OR person = $2) AND day BETWEEN coalesce($3, '-infinity'::date) AND coalesce($4, 'infinity'::date)
             GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4 OFFSET $9 LIMIT $10
         ) s ORDER BY 1, 2, 3, 4"#,
        bots.as_deref(),
        summing.person.map(PersonId::as_str),
        summing.from,
        summing.to,
        summing.by_day,
        summing.by_bot,
        summing.by_model,
        summing.by_person,
        skip,
        limit,
    )
    .map(|row| UsageSum {
        bot_id: row.bot_id.map(BotId::from),
        slug: row.slug,
        model: row.model,
        person: row.person,
        day: row.day,
        calls: row.calls,
        usage: usage_of!(row),
    })
    .fetch_all(db)
    .await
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
