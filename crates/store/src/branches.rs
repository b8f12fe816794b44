//! Going back in a conversation: what of a resent history is stored already, and what a client has
//! left behind by an edit or a retry.

use soulkeep_core::access::Scope;
use soulkeep_core::ids::{BotId, SessionId, TurnId};

use crate::columns::each;
use crate::hidden::{Hidden, hide};
use crate::messages::NewMessage;
use crate::{Executor, Result, Tx, summaries};

/// Up to two turns, not abandoned, that had one of these `histories` and gave `reply`.
pub async fn answered(
    db: impl Executor<'_>,
    histories: &[String],
    reply: &str,
) -> Result<Vec<TurnId>> {
    sqlx::query_scalar!(
        r"SELECT id FROM turns WHERE history = ANY($1) AND status = 'done' AND btrim(reply, E' \t\r\n') = $2
         AND hidden IS DISTINCT FROM 'abandoned' LIMIT 2",
        histories,
        reply,
    )
    .fetch_all(db)
    .await
    .map(|ids| ids.into_iter().map(TurnId::from).collect())
}

/// For each of `seeds`, whether one of the scope's latest sessions has it.
pub async fn stored(
    db: impl Executor<'_>,
    bot: BotId,
    scope: &Scope,
    seeds: &[NewMessage],
) -> Result<Vec<bool>> {
    sqlx::query_scalar!(
        r#"WITH latest AS (SELECT id FROM sessions WHERE bot_id = $1 AND circle = $2 ORDER BY id DESC LIMIT 10)
         SELECT (role, btrim(text, E' \t\r\n')) IN (
             SELECT role, btrim(text, E' \t\r\n') FROM latest, LATERAL (
                 (SELECT role, text, hidden FROM messages WHERE session_id = latest.id AND seq >= 0 ORDER BY seq DESC LIMIT 2000)
                 UNION ALL
                 (SELECT 'assistant', coalesce(reply, ''), hidden FROM turns WHERE session_id = latest.id ORDER BY id DESC LIMIT 1000)
             ) m WHERE hidden IS DISTINCT FROM 'abandoned'
         ) AS "is_stored!" FROM unnest($3::text[], $4::text[]) WITH ORDINALITY AS seed(role, text, n) ORDER BY n"#,
        bot.uuid(),
        scope.to_string(),
        each(seeds, |seed| seed.role) as _,
        each(seeds, |seed| seed.text.as_str()) as _,
    )
    .fetch_all(db)
    .await
}

/// Makes `session` the one that goes on after `parent`, and abandons all else that did.
pub async fn branch(tx: &mut Tx, session: SessionId, parent: TurnId) -> Result<()> {
    let left = sqlx::query!(
        r#"WITH RECURSIVE later AS (
             SELECT t.id, t.session_id FROM turns p, LATERAL (
                 SELECT id, session_id FROM turns WHERE session_id = p.session_id AND id > p.id
                 UNION ALL
                 SELECT t.id, session_id FROM sessions s JOIN turns t ON session_id = s.id WHERE branch_of = p.id
             ) t WHERE p.id = $2
             UNION
             SELECT t.id, t.session_id FROM later JOIN sessions s ON branch_of = later.id JOIN turns t ON t.session_id = s.id
         ), noted AS (UPDATE sessions SET branch_of = $2 WHERE id = $1)
         SELECT ARRAY(SELECT id FROM later) AS "turns!", ARRAY(
             SELECT id FROM messages WHERE session_id = ANY(ARRAY(SELECT session_id FROM later)) AND turn_id IN (SELECT id FROM later)
         ) AS "messages!""#,
        session.uuid(),
        parent.uuid(),
    )
    .fetch_one(&mut **tx)
    .await?;
    let summarised = hide(tx, &left.messages, &left.turns, Hidden::Abandoned).await?;
    summaries::withdraw(tx, &summarised).await
}

/// Abandons the last turn of the scope's session before `session`, if it had this same `history`.
/// Says whether it did.
pub async fn repeat_opening(
    tx: &mut Tx,
    bot: BotId,
    scope: &Scope,
    session: SessionId,
    history: &str,
) -> Result<bool> {
    let repeated = sqlx::query!(
        r#"SELECT t.id, ARRAY(SELECT id FROM messages WHERE session_id = s.id AND turn_id = t.id) AS "messages!"
         FROM (SELECT id FROM sessions WHERE bot_id = $1 AND circle = $2 AND id < $3 ORDER BY id DESC LIMIT 1) s,
         LATERAL (SELECT id, history FROM turns WHERE session_id = s.id ORDER BY id DESC LIMIT 1) t WHERE history = $4"#,
        bot.uuid(),
        scope.to_string(),
        session.uuid(),
        history,
    )
    .fetch_optional(&mut **tx)
    .await?;
    let Some(turn) = repeated else { return Ok(false) };
    let summarised = hide(tx, &turn.messages, &[turn.id], Hidden::Abandoned).await?;
    summaries::withdraw(tx, &summarised).await.map(|()| true)
}

/// Abandons the turn, and keeps its messages out of later epochs. Says whether it had any.
pub async fn replace(tx: &mut Tx, session: SessionId, turn: TurnId) -> Result<bool> {
    let messages = sqlx::query_scalar!(
        "UPDATE messages SET replaced = true WHERE session_id = $1 AND turn_id = $2 RETURNING id",
        session.uuid(),
        turn.uuid(),
    )
    .fetch_all(&mut **tx)
    .await?;
    let summarised = hide(tx, &messages, &[turn.uuid()], Hidden::Abandoned).await?;
    summaries::withdraw(tx, &summarised).await.map(|()| !messages.is_empty())
}

/// For a session that its client goes on in after all. The caller has locked it.
pub async fn resume(tx: &mut Tx, session: SessionId) -> Result<()> {
    sqlx::query!(
        "WITH of_turns AS (UPDATE turns SET hidden = NULL WHERE session_id = $1 AND hidden = 'abandoned')
         UPDATE messages SET hidden = NULL WHERE session_id = $1 AND hidden = 'abandoned' AND NOT replaced",
        session.uuid(),
    )
    .execute(&mut **tx)
    .await
    .map(drop)
}

/// Whether the session starts with copies, which a summary of its context would repeat.
pub async fn has_copies(db: impl Executor<'_>, session: SessionId) -> Result<bool> {
    sqlx::query_scalar!(
        r#"SELECT EXISTS (SELECT FROM messages WHERE session_id = $1 AND seq = 0 AND ordinal IS NULL AND role IN ('user', 'assistant')) AS "exists!""#,
        session.uuid(),
    )
    .fetch_one(db)
    .await
}
