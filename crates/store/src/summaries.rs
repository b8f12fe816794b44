//! The history that Dream reads: summaries in order for each scope, and a cursor into them.

use chrono::{DateTime, Utc};
use soulkeep_core::access::Scope;
use soulkeep_core::ids::{BotId, SessionId};
use sqlx::types::Json;
use uuid::Uuid;

use crate::columns::{checked, each, uuids};
use crate::turns::Failure;
use crate::{Db, Executor, Result, Tx};

#[derive(Debug, Clone)]
pub struct Summary {
    pub position: i64,
    pub time: DateTime<Utc>,
    pub text: String,
    /// As in [`Source`].
    pub since: Uuid,
    pub session_id: Option<Uuid>,
}

/// What a summary tells of, unless it was imported.
#[derive(Debug, Clone, Copy)]
pub struct Source {
    pub session: SessionId,
    /// None of the words that it tells of has a smaller id.
    pub since: Uuid,
    /// How many of the session's messages were covered before it.
    pub follows: i32,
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
    sqlx::query!(
        "WITH cursor AS (
             INSERT INTO dream_cursors AS c (bot_id, circle, written) VALUES ($1, $2, 1)
             ON CONFLICT (bot_id, circle) DO UPDATE SET written = c.written + 1, due = coalesce(c.due, now()),
                 waiting_since = CASE WHEN c.written = c.dreamed THEN now() ELSE c.waiting_since END
             RETURNING written
         )
         INSERT INTO summaries (bot_id, circle, position, session_id, time, text, since, follows) SELECT $1, $2, written, $3, $4, $5, $6, $7 FROM cursor",
        bot.uuid(),
        scope.to_string(),
        source.map(|source| source.session.uuid()),
        time,
        text,
        source.map_or(Uuid::nil(), |source| source.since),
        source.map_or(0, |source| source.follows),
    )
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
    sqlx::query!(
        "UPDATE summaries SET text = $4 WHERE bot_id = $1 AND circle = $2 AND position = $3",
        bot.uuid(),
        scope.to_string(),
        position,
        text,
    )
    .execute(db)
    .await
    .map(drop)
}

macro_rules! undreamed {
    ($rest:literal, $($args:tt)*) => {
        sqlx::query_as!(
            Summary,
            "SELECT position, time, text, since, session_id FROM summaries WHERE bot_id = $1 AND circle = $2
             AND position > (SELECT dreamed FROM dream_cursors WHERE bot_id = $1 AND circle = $2) " + $rest,
            $($args)*
        )
    };
}

/// The first of those past the cursor, oldest first.
pub async fn undreamed(db: impl Executor<'_>, bot: BotId, scope: &Scope) -> Result<Vec<Summary>> {
    undreamed!("ORDER BY position LIMIT 100", bot.uuid(), scope.to_string()).fetch_all(db).await
}

/// The last of those past the cursor, newest first, without those of the session `except`.
pub async fn recent(
    db: impl Executor<'_>,
    bot: BotId,
    scope: &Scope,
    except: Option<SessionId>,
) -> Result<Vec<Summary>> {
    undreamed!(
        "AND coalesce(session_id <> $3, true) ORDER BY position DESC LIMIT 12",
        bot.uuid(),
        scope.to_string(),
        except.map(SessionId::uuid),
    )
    .fetch_all(db)
    .await
}

/// A session with messages that the history does not cover.
#[derive(Debug, Clone)]
pub struct Uncovered {
    pub id: SessionId,
    pub bot_id: BotId,
    pub scope: Scope,
    pub summarised: i32,
    pub said: i32,
    pub active_at: DateTime<Utc>,
}

/// A scope with summaries past its cursor.
#[derive(Debug, Clone)]
pub struct Cursor {
    pub bot_id: BotId,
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

/// Fetches the rows of `$select` that are `$among`, by their column `$due`, and reads each `$row`.
macro_rules! among {
    ($db:expr, $among:expr, $select:literal, $due:literal, |$row:ident| $read:expr) => {
        match $among {
            Among::DueExcept(bots) => {
                sqlx::query!(
                    $select
                        + " WHERE bot_id <> ALL($1) AND "
                        + $due
                        + " <= now() ORDER BY "
                        + $due
                        + " LIMIT 200",
                    &uuids(bots),
                )
                .try_map(|$row| Ok($read))
                .fetch_all($db)
                .await
            }
            Among::DueOf(bot) => {
                sqlx::query!(
                    $select
                        + " WHERE bot_id = $1 AND "
                        + $due
                        + " <= now() ORDER BY "
                        + $due
                        + " LIMIT 20",
                    bot.uuid(),
                )
                .try_map(|$row| Ok($read))
                .fetch_all($db)
                .await
            }
            Among::AllOf { bot, anonymous } => {
                sqlx::query!(
                    $select
                        + " WHERE bot_id = $1 AND ($2 OR circle NOT LIKE 'anonymous:%') AND "
                        + $due
                        + " IS NOT NULL ORDER BY "
                        + $due
                        + " LIMIT 200",
                    bot.uuid(),
                    anonymous,
                )
                .try_map(|$row| Ok($read))
                .fetch_all($db)
                .await
            }
        }
    };
}

pub async fn uncovered(db: impl Executor<'_>, among: Among<'_>) -> Result<Vec<Uncovered>> {
    among!(
        db,
        among,
        "SELECT id, bot_id, circle, summarised, said, active_at FROM sessions",
        "summary_due",
        |row| Uncovered {
            id: row.id.into(),
            bot_id: row.bot_id.into(),
            scope: checked(row.circle)?,
            summarised: row.summarised,
            said: row.said,
            active_at: row.active_at
        }
    )
}

pub async fn cursors(db: impl Executor<'_>, among: Among<'_>) -> Result<Vec<Cursor>> {
    among!(
        db,
        among,
        "SELECT bot_id, circle, written, waiting_since, failures FROM dream_cursors",
        "due",
        |row| Cursor {
            bot_id: row.bot_id.into(),
            scope: checked(row.circle)?,
            written: row.written,
            waiting_since: row.waiting_since,
            failures: row.failures
        }
    )
}

/// Notes that the history covers a session's first `said` messages, and returns how many it did.
pub async fn cover(tx: &mut Tx, session: SessionId, said: i32) -> Result<i32> {
    sqlx::query_scalar!(
        "UPDATE sessions SET summarised = greatest(before, $2), summary_due = CASE WHEN said > greatest(before, $2) THEN now() END
         FROM (SELECT summarised AS before FROM sessions WHERE id = $1 FOR NO KEY UPDATE) locked WHERE id = $1 RETURNING before",
        session.uuid(),
        said,
    )
    .fetch_optional(&mut **tx)
    .await
    .map(Option::unwrap_or_default)
}

/// Erases the summaries of these sessions. What no Dream had read is summarised again.
pub(crate) async fn withdraw(tx: &mut Tx, sessions: &[SessionId]) -> Result<()> {
    sqlx::query!(
        "WITH gone AS (
             DELETE FROM summaries s WHERE session_id = ANY($1)
             RETURNING session_id, follows, position > (SELECT dreamed FROM dream_cursors WHERE bot_id = s.bot_id AND circle = s.circle) AS was_waiting
         ), waiting AS (SELECT session_id, min(follows) AS follows FROM gone WHERE was_waiting GROUP BY session_id)
         UPDATE sessions SET summarised = least(summarised, follows), summary_due = now() FROM waiting WHERE id = ANY($1) AND id = session_id",
        &uuids(sessions),
    )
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
    sqlx::query!(
        "WITH free AS (SELECT id FROM sessions WHERE id = ANY($1) AND summary_due IS NOT NULL FOR NO KEY UPDATE SKIP LOCKED)
         UPDATE sessions s SET summary_due = coalesce(due, 'infinity')
         FROM free JOIN unnest($1::uuid[], $2::timestamptz[]) AS u(id, due) USING (id) WHERE s.id = free.id",
        &ids,
        times as _,
    )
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
    sqlx::query!(
        "UPDATE dream_cursors SET due = coalesce($3, 'infinity'::timestamptz), failures = $4
         WHERE bot_id = $1 AND circle = $2 AND due IS NOT NULL",
        cursor.bot_id.uuid(),
        cursor.scope.to_string(),
        until,
        cursor.failures,
    )
    .execute(db)
    .await
    .map(drop)
}

/// Has everything that waits looked at again, because the bot's settings have changed.
pub async fn reconsider(db: &Db, bot: BotId) -> Result<()> {
    sqlx::query!(
        "UPDATE sessions SET summary_due = now()
         WHERE id IN (SELECT id FROM sessions WHERE bot_id = $1 AND summary_due > now() ORDER BY id FOR NO KEY UPDATE)",
        bot.uuid(),
    )
    .execute(db)
    .await?;
    sqlx::query!(
        "UPDATE dream_cursors SET due = now() WHERE bot_id = $1 AND due > now()",
        bot.uuid(),
    )
    .execute(db)
    .await
    .map(drop)
}

/// Moves the cursor to `upto`. False if one of the summaries that were `read` has been erased since.
pub async fn advance(tx: &mut Tx, cursor: &Cursor, upto: i64, read: &[Summary]) -> Result<bool> {
    let left = sqlx::query_scalar!(
        r#"WITH moved AS (
             UPDATE dream_cursors SET dreamed = $3, failures = 0, due = CASE WHEN written > $3 THEN now() END,
                 waiting_since = CASE WHEN $3 >= $5 THEN now() ELSE waiting_since END
             WHERE bot_id = $1 AND circle = $2
         )
         SELECT count(*) AS "left!" FROM summaries WHERE bot_id = $1 AND circle = $2 AND position = ANY($4)"#,
        cursor.bot_id.uuid(),
        cursor.scope.to_string(),
        upto,
        &each(read, |summary| summary.position),
        cursor.written,
    )
    .fetch_one(&mut **tx)
    .await?;
    Ok(left == read.len() as i64)
}

/// For each scope whose last run failed and whose history still waits: that failure, newest first.
pub async fn failing(db: impl Executor<'_>, bot: BotId) -> Result<Vec<Failure>> {
    let errors = sqlx::query_scalar!(
        r#"SELECT error AS "error!: Json<Failure>"
         FROM (SELECT DISTINCT ON (circle) id, circle, error FROM dreams WHERE bot_id = $1 ORDER BY circle, id DESC) last
         WHERE error IS NOT NULL AND circle IN (
             SELECT circle FROM dream_cursors WHERE bot_id = $1 AND failures > 0
             UNION SELECT circle FROM sessions WHERE bot_id = $1 AND summary_due IS NOT NULL
         ) ORDER BY id DESC"#,
        bot.uuid(),
    )
    .fetch_all(db)
    .await?;
    Ok(errors.into_iter().map(|error| error.0).collect())
}

/// A session that waits for a summary, or a cursor that waits for a run.
pub struct Awaiting {
    pub bot_id: BotId,
    pub scope: Scope,
    pub is_session: bool,
    /// When the session was last active, or since when the cursor's history has waited.
    pub since: DateTime<Utc>,
    pub not_before: DateTime<Utc>,
}

/// Those that are not put off, of one bot or of all: the oldest, up to `limit` of each kind.
pub async fn awaiting(
    db: impl Executor<'_>,
    bot: Option<BotId>,
    limit: i64,
) -> Result<Vec<Awaiting>> {
    sqlx::query!(
        r#"(SELECT bot_id AS "bot_id!", circle AS "circle!", true AS "is_session!", active_at AS "since!", summary_due AS "due!"
            FROM sessions WHERE summary_due <= now() AND coalesce(bot_id = $1, true) ORDER BY summary_due LIMIT $2)
           UNION ALL
           (SELECT bot_id, circle, false, waiting_since, due
            FROM dream_cursors WHERE due <= now() AND coalesce(bot_id = $1, true) ORDER BY due LIMIT $2)"#,
        bot.map(BotId::uuid),
        limit,
    )
    .try_map(|row| {
        Ok(Awaiting { bot_id: row.bot_id.into(), scope: checked(row.circle)?, is_session: row.is_session, since: row.since, not_before: row.due })
    })
    .fetch_all(db)
    .await
}
