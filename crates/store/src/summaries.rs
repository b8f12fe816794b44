//! The history that Dream reads: summaries in order for each scope, and a cursor into them.

use chrono::{DateTime, Utc};
use soulkeep_core::access::Scope;
use soulkeep_core::ids::{BotId, SessionId};
use sqlx::types::Json;
use uuid::Uuid;

use crate::columns::uuids;
use crate::turns::Failure;
use crate::{Db, Executor, Result, Tx};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Summary {
    pub position: i64,
    pub time: DateTime<Utc>,
    pub text: String,
    /// As in [`Source`].
    pub since: Uuid,
}

/// What a summary tells of, unless it was imported.
#[derive(Debug, Clone, Copy)]
pub struct Source {
    pub session: SessionId,
    /// None of the words that it tells of has a smaller id.
    pub since: Uuid,
}

/// The cursor's row orders them, so that none can appear behind a cursor that has moved on.
pub async fn append(
    tx: &mut Tx,
    bot: BotId,
    scope: &Scope,
    source: Option<Source>,
    time: DateTime<Utc>,
    text: &str,
) -> Result<()> {
    sqlx::query(
        "WITH cursor AS (
             INSERT INTO dream_cursors AS c (bot_id, circle, written) VALUES ($1, $2, 1)
             ON CONFLICT (bot_id, circle) DO UPDATE SET written = c.written + 1, due = coalesce(c.due, now()),
                 waiting_since = CASE WHEN c.written = c.dreamed THEN now() ELSE c.waiting_since END
             RETURNING written
         )
         INSERT INTO summaries (bot_id, circle, position, session_id, time, text, since) SELECT $1, $2, written, $3, $4, $5, $6 FROM cursor",
    )
    .bind(bot.uuid())
    .bind(scope.to_string())
    .bind(source.map(|source| source.session.uuid()))
    .bind(time)
    .bind(text)
    .bind(source.map_or(Uuid::nil(), |source| source.since))
    .execute(&mut **tx)
    .await
    .map(drop)
}

pub async fn rewrite(
    db: impl Executor<'_>,
    bot: BotId,
    scope: &Scope,
    position: i64,
    text: &str,
) -> Result<()> {
    sqlx::query(
        "UPDATE summaries SET text = $4 WHERE bot_id = $1 AND circle = $2 AND position = $3",
    )
    .bind(bot.uuid())
    .bind(scope.to_string())
    .bind(position)
    .bind(text)
    .execute(db)
    .await
    .map(drop)
}

macro_rules! undreamed {
    ($rest:literal) => {
        concat!(
            "SELECT position, time, text, since FROM summaries WHERE bot_id = $1 AND circle = $2
             AND position > (SELECT dreamed FROM dream_cursors WHERE bot_id = $1 AND circle = $2) ",
            $rest
        )
    };
}

/// The first of those past the cursor, oldest first.
pub async fn undreamed(db: impl Executor<'_>, bot: BotId, scope: &Scope) -> Result<Vec<Summary>> {
    sqlx::query_as(undreamed!("ORDER BY position LIMIT 100"))
        .bind(bot.uuid())
        .bind(scope.to_string())
        .fetch_all(db)
        .await
}

/// The last of those past the cursor, newest first, without those of the session `except`.
pub async fn recent(
    db: impl Executor<'_>,
    bot: BotId,
    scope: &Scope,
    except: Option<SessionId>,
) -> Result<Vec<Summary>> {
    sqlx::query_as(undreamed!(
        "AND coalesce(session_id <> $3, true) ORDER BY position DESC LIMIT 12"
    ))
    .bind(bot.uuid())
    .bind(scope.to_string())
    .bind(except.map(SessionId::uuid))
    .fetch_all(db)
    .await
}

/// A session with messages that the history does not cover.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Uncovered {
    #[sqlx(try_from = "Uuid")]
    pub id: SessionId,
    #[sqlx(try_from = "Uuid")]
    pub bot_id: BotId,
    #[sqlx(rename = "circle", try_from = "String")]
    pub scope: Scope,
    pub summarised: i32,
    pub said: i32,
    pub active_at: DateTime<Utc>,
}

/// A scope with summaries past its cursor.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Cursor {
    #[sqlx(try_from = "Uuid")]
    pub bot_id: BotId,
    #[sqlx(rename = "circle", try_from = "String")]
    pub scope: Scope,
    pub written: i64,
    pub waiting_since: DateTime<Utc>,
    pub failures: i32,
}

/// Which sessions or cursors to look at.
#[derive(Debug, Clone, Copy)]
pub enum Among<'a> {
    /// Those that are due, of all bots but these.
    DueExcept(&'a [BotId]),
    DueOf(BotId),
    /// Due or not, and anonymous ones only if so marked.
    AllOf {
        bot: BotId,
        anonymous: bool,
    },
}

macro_rules! among {
    ($db:expr, $among:expr, $select:literal, $due:literal) => {
        match $among {
            Among::DueExcept(bots) => sqlx::query_as(concat!(
                $select,
                " WHERE bot_id <> ALL($1) AND ",
                $due,
                " <= now() ORDER BY ",
                $due,
                " LIMIT 200"
            ))
            .bind(uuids(bots)),
            Among::DueOf(bot) => sqlx::query_as(concat!(
                $select,
                " WHERE bot_id = $1 AND ",
                $due,
                " <= now() ORDER BY ",
                $due,
                " LIMIT 20"
            ))
            .bind(bot.uuid()),
            Among::AllOf { bot, anonymous } => sqlx::query_as(concat!(
                $select,
                " WHERE bot_id = $1 AND ($2 OR circle NOT LIKE 'anonymous:%') AND ",
                $due,
                " IS NOT NULL ORDER BY ",
                $due,
                " LIMIT 200"
            ))
            .bind(bot.uuid())
            .bind(anonymous),
        }
        .fetch_all($db)
        .await
    };
}

pub async fn uncovered(db: impl Executor<'_>, among: Among<'_>) -> Result<Vec<Uncovered>> {
    among!(
        db,
        among,
        "SELECT id, bot_id, circle, summarised, said, active_at FROM sessions",
        "summary_due"
    )
}

pub async fn cursors(db: impl Executor<'_>, among: Among<'_>) -> Result<Vec<Cursor>> {
    among!(
        db,
        among,
        "SELECT bot_id, circle, written, waiting_since, failures FROM dream_cursors",
        "due"
    )
}

/// Notes that the history covers a session's first `said` messages. The caller has locked it.
pub async fn cover(tx: &mut Tx, session: SessionId, said: i32) -> Result<()> {
    sqlx::query(
        "UPDATE sessions SET summarised = greatest(summarised, $2),
             summary_due = CASE WHEN said > greatest(summarised, $2) THEN now() END WHERE id = $1",
    )
    .bind(session.uuid())
    .bind(said)
    .execute(&mut **tx)
    .await
    .map(drop)
}

/// `None` puts a session off until [`reconsider`]. One that is busy is left for the next look.
pub async fn put_off_sessions(
    db: impl Executor<'_>,
    until: &[(SessionId, Option<DateTime<Utc>>)],
) -> Result<()> {
    let (ids, times): (Vec<Uuid>, Vec<Option<DateTime<Utc>>>) =
        until.iter().map(|(id, time)| (id.uuid(), *time)).collect();
    sqlx::query(
        "WITH free AS (SELECT id FROM sessions WHERE id = ANY($1) AND summary_due IS NOT NULL FOR NO KEY UPDATE SKIP LOCKED)
         UPDATE sessions s SET summary_due = coalesce(due, 'infinity')
         FROM free JOIN unnest($1::uuid[], $2::timestamptz[]) AS u(id, due) USING (id) WHERE s.id = free.id",
    )
    .bind(ids)
    .bind(times)
    .execute(db)
    .await
    .map(drop)
}

/// `None` puts it off until [`reconsider`].
pub async fn put_off_cursor(
    db: impl Executor<'_>,
    cursor: &Cursor,
    until: Option<DateTime<Utc>>,
) -> Result<()> {
    sqlx::query("UPDATE dream_cursors SET due = coalesce($3, 'infinity'), failures = $4 WHERE bot_id = $1 AND circle = $2 AND due IS NOT NULL")
        .bind(cursor.bot_id.uuid())
        .bind(cursor.scope.to_string())
        .bind(until)
        .bind(cursor.failures)
        .execute(db)
        .await
        .map(drop)
}

/// Has everything that waits looked at again, because the bot's settings have changed.
pub async fn reconsider(db: &Db, bot: BotId) -> Result<()> {
    sqlx::query(
        "UPDATE sessions SET summary_due = now()
         WHERE id IN (SELECT id FROM sessions WHERE bot_id = $1 AND summary_due > now() ORDER BY id FOR NO KEY UPDATE)",
    )
    .bind(bot.uuid())
    .execute(db)
    .await?;
    sqlx::query("UPDATE dream_cursors SET due = now() WHERE bot_id = $1 AND due > now()")
        .bind(bot.uuid())
        .execute(db)
        .await
        .map(drop)
}

/// Moves the cursor to `upto`. False if one of the summaries that were `read` has been erased since.
pub async fn advance(tx: &mut Tx, cursor: &Cursor, upto: i64, read: &[Summary]) -> Result<bool> {
    let left: i64 = sqlx::query_scalar(
        "WITH moved AS (
             UPDATE dream_cursors SET dreamed = $3, failures = 0, due = CASE WHEN written > $3 THEN now() END,
                 waiting_since = CASE WHEN $3 >= $5 THEN now() ELSE waiting_since END
             WHERE bot_id = $1 AND circle = $2
         )
         SELECT count(*) FROM summaries WHERE bot_id = $1 AND circle = $2 AND position = ANY($4)",
    )
    .bind(cursor.bot_id.uuid())
    .bind(cursor.scope.to_string())
    .bind(upto)
    .bind(read.iter().map(|summary| summary.position).collect::<Vec<_>>())
    .bind(cursor.written)
    .fetch_one(&mut **tx)
    .await?;
    Ok(left == read.len() as i64)
}

/// For each scope whose last run failed and whose history still waits: that failure, newest first.
pub async fn failing(db: impl Executor<'_>, bot: BotId) -> Result<Vec<Failure>> {
    let errors: Vec<Json<Failure>> = sqlx::query_scalar(
        "SELECT error FROM (SELECT DISTINCT ON (circle) id, circle, error FROM dreams WHERE bot_id = $1 ORDER BY circle, id DESC) last
         WHERE error IS NOT NULL AND circle IN (
             SELECT circle FROM dream_cursors WHERE bot_id = $1 AND failures > 0
             UNION SELECT circle FROM sessions WHERE bot_id = $1 AND summary_due IS NOT NULL
         ) ORDER BY id DESC",
    )
    .bind(bot.uuid())
    .fetch_all(db)
    .await?;
    Ok(errors.into_iter().map(|error| error.0).collect())
}
