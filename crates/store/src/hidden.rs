//! Messages that stay in their transcript, and are left out of search, recall, summaries and Dream.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::access::Scope;
use soulkeep_core::ids::{BotId, MessageId, SessionId, TurnId};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::columns::{each, typed, uuids};
use crate::messages::{NewMessage, Role, Said, speaker_of};
use crate::{Executor, Result, Tx, summaries};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Hidden {
    /// By the bot's `forget` tool.
    Forgotten,
    /// An OpenAI client has edited it, or asked for another answer.
    Abandoned,
}

/// Those of `ids` that were said in `scope`, each with the person who said it or whom it answers.
pub async fn said_in(
    db: impl Executor<'_>,
    bot: BotId,
    scope: &Scope,
    ids: &[MessageId],
) -> Result<Vec<(MessageId, Option<String>)>> {
    sqlx::query!(
        "SELECT id, payload, (SELECT person FROM turns WHERE id = turn_id) FROM messages WHERE id = ANY($3) AND ordinal + 1 > 0
         AND (SELECT bot_id = $1 AND circle = $2 FROM sessions WHERE id = session_id)",
        bot.uuid(),
        scope.to_string(),
        &uuids(ids),
    )
    .try_map(|row| Ok((row.id.into(), row.person.or(speaker_of(&row.payload)?))))
    .fetch_all(db)
    .await
}

/// Also hides what may repeat them: the replies to them, the replies for which they were recalled,
/// all of the turn that is `asking`, and the summaries that no Dream has read.
pub async fn forget(
    tx: &mut Tx,
    bot: BotId,
    scope: &Scope,
    ids: &[MessageId],
    asking: Option<TurnId>,
) -> Result<()> {
    let made = |id: &MessageId| id.uuid().get_timestamp().map(|time| time.to_unix().0 as i64);
    // Servers' clocks may differ from the database's.
    let since =
        ids.iter().filter_map(made).min().and_then(|secs| DateTime::from_timestamp(secs - 60, 0));
    let active = sqlx::query_scalar!(
        "SELECT id FROM sessions WHERE bot_id = $1 AND circle = $2 AND active_at >= $3",
        bot.uuid(),
        scope.to_string(),
        since.unwrap_or_default(),
    )
    .fetch_all(&mut **tx)
    .await?;
    let all = sqlx::query_scalar!(
        r#"WITH named AS (SELECT id, session_id, turn_id, ordinal, role FROM messages WHERE id = ANY($1)),
         answering AS (
             SELECT id, session_id FROM turns WHERE session_id = ANY($2) AND (id IN (SELECT turn_id FROM named WHERE role = 'user')
                 OR EXISTS (SELECT FROM jsonb_array_elements(recalled) AS hit WHERE (hit->>'message_id')::uuid = ANY($1)))
         )
         SELECT id AS "id!" FROM named
         UNION SELECT m.id FROM named n JOIN messages m ON m.session_id = n.session_id AND m.ordinal = n.ordinal + 1
             WHERE n.role = 'user' AND m.role = 'assistant' AND m.turn_id IS NULL
         UNION SELECT id FROM messages WHERE session_id = ANY(ARRAY(SELECT session_id FROM answering))
             AND role = 'assistant' AND turn_id IN (SELECT id FROM answering)
         UNION SELECT id FROM messages WHERE session_id = (SELECT session_id FROM turns WHERE id = $3) AND turn_id = $3"#,
        &uuids(ids),
        &active,
        asking.map(TurnId::uuid),
    )
    .fetch_all(&mut **tx)
    .await?;
    hide(tx, &all, &uuids(asking.as_slice()), Hidden::Forgotten).await?;
    summaries::withdraw(tx, &typed(active)).await?;
    sqlx::query!(
        "INSERT INTO dream_cursors (bot_id, circle, written, due, forgot_at) VALUES ($1, $2, 0, NULL, clock_timestamp())
         ON CONFLICT (bot_id, circle) DO UPDATE SET forgot_at = excluded.forgot_at",
        bot.uuid(),
        scope.to_string(),
    )
    .execute(&mut **tx)
    .await
    .map(drop)
}

/// Returns the sessions whose summaries cover any of the `messages`.
pub(crate) async fn hide(
    tx: &mut Tx,
    messages: &[Uuid],
    turns: &[Uuid],
    why: Hidden,
) -> Result<Vec<SessionId>> {
    // The new revision also keeps a running turn from storing its reply in a batch, which would not hide it.
    sqlx::query_scalar!(
        r#"WITH named AS (SELECT session_id, min(ordinal) AS first FROM messages WHERE id = ANY($1) GROUP BY session_id),
         locked AS (SELECT id FROM sessions WHERE id = ANY(ARRAY(SELECT session_id FROM named)) ORDER BY id FOR NO KEY UPDATE),
         touched AS (UPDATE sessions SET revision = revision + 1 WHERE id = ANY(ARRAY(SELECT id FROM locked)) RETURNING id, summarised),
         of_messages AS (
             UPDATE messages SET hidden = $3 WHERE id = ANY($1) AND hidden IS DISTINCT FROM 'forgotten' AND (SELECT count(*) FROM touched) > 0
         ), of_turns AS (
             UPDATE turns SET hidden = $3 WHERE id = ANY($2) AND hidden IS DISTINCT FROM 'forgotten' AND (SELECT count(*) FROM touched) > 0
         )
         SELECT id AS "id!" FROM touched JOIN named ON session_id = id WHERE summarised > first"#,
        messages,
        turns,
        why as _,
    )
    .fetch_all(&mut **tx)
    .await
    .map(typed)
}

pub async fn is_any(db: impl Executor<'_>, ids: &[MessageId]) -> Result<bool> {
    sqlx::query_scalar!(
        r#"SELECT EXISTS (SELECT FROM messages WHERE id = ANY($1) AND hidden IS NOT NULL) AS "exists!""#,
        &uuids(ids),
    )
    .fetch_one(db)
    .await
}

pub async fn is_forgotten(db: impl Executor<'_>, id: MessageId) -> Result<bool> {
    sqlx::query_scalar!(
        r#"SELECT EXISTS (SELECT FROM messages WHERE id = $1 AND hidden = 'forgotten') AS "exists!""#,
        id.uuid(),
    )
    .fetch_one(db)
    .await
}

/// When something was forgotten that the session's context may still hold.
pub async fn lingering(db: impl Executor<'_>, session: SessionId) -> Result<Option<DateTime<Utc>>> {
    sqlx::query_scalar!(
        "SELECT (SELECT forgot_at FROM dream_cursors WHERE bot_id = s.bot_id AND circle = s.circle AND forgot_at > coalesce(cleaned_at, created_at))
         FROM sessions s WHERE id = $1",
        session.uuid(),
    )
    .fetch_optional(db)
    .await
    .map(Option::flatten)
}

/// Notes that the session's next epoch holds nothing that was forgotten up to `time`.
pub async fn note_cleaned(tx: &mut Tx, session: SessionId, time: DateTime<Utc>) -> Result<()> {
    sqlx::query!("UPDATE sessions SET cleaned_at = $2 WHERE id = $1", session.uuid(), time)
        .execute(&mut **tx)
        .await
        .map(drop)
}

/// Whether each of a new session's `seeds` was forgotten in its scope. If any was, its context holds that.
pub async fn note_seeds(
    tx: &mut Tx,
    session: SessionId,
    seeds: &[NewMessage],
) -> Result<Vec<bool>> {
    sqlx::query_scalar!(
        r#"WITH seeds AS (
             SELECT n, btrim(text, E' \t\r\n') IN (
                 SELECT btrim(text, E' \t\r\n') FROM sessions own JOIN dream_cursors c USING (bot_id, circle)
                 JOIN sessions s USING (bot_id, circle) JOIN messages ON session_id = s.id
                 WHERE own.id = $1 AND forgot_at IS NOT NULL AND hidden = 'forgotten'
             ) AS is_forgotten FROM unnest($2::text[]) WITH ORDINALITY AS seed(text, n)
         ), noted AS (UPDATE sessions SET cleaned_at = '-infinity' WHERE id = $1 AND EXISTS (SELECT FROM seeds WHERE is_forgotten))
         SELECT is_forgotten AS "is_forgotten!" FROM seeds ORDER BY n"#,
        session.uuid(),
        each(seeds, |seed| seed.text.as_str()) as _,
    )
    .fetch_all(&mut **tx)
    .await
}

/// The start of each of a transcript's last messages, newest first, but for those that are hidden
/// or are copies of forgotten ones.
pub async fn remembered(db: impl Executor<'_>, session: SessionId, most: i64) -> Result<Vec<Said>> {
    sqlx::query!(
        r#"SELECT id, turn_id, role AS "role: Role", name, time, left(text, 20000) AS "text!" FROM messages
         WHERE session_id = $1 AND seq >= 0 AND role IN ('user', 'assistant') AND text <> '' AND hidden IS NULL AND NOT refused
           AND (ordinal IS NOT NULL OR btrim(text, E' \t\r\n') NOT IN (
               SELECT btrim(text, E' \t\r\n') FROM sessions own JOIN sessions s USING (bot_id, circle) JOIN messages ON session_id = s.id
               WHERE own.id = $1 AND hidden = 'forgotten'
           )) ORDER BY seq DESC LIMIT $2"#,
        session.uuid(),
        most,
    )
    .map(|row| Said {
        id: row.id.into(),
        turn_id: row.turn_id.map(TurnId::from),
        ordinal: 0,
        role: row.role,
        name: row.name,
        time: row.time,
        text: row.text,
    })
    .fetch_all(db)
    .await
}
