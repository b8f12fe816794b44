//! What has come in on a channel, and which session each chat is in.

use soulkeep_core::ids::SessionId;
use uuid::Uuid;

use crate::{Executor, Result, Tx};

#[derive(Debug, Clone, Copy)]
pub struct ChatKey<'a> {
    pub channel: Uuid,
    pub is_group: bool,
    pub chat: &'a str,
    /// Empty outside a thread.
    pub thread: &'a str,
}

/// True for a message's first delivery.
pub async fn receive(tx: &mut Tx, channel: Uuid, key: &str) -> Result<bool> {
    let insert = sqlx::query!(
        "INSERT INTO received_messages (channel_id, key) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        channel,
        key,
    );
    Ok(insert.execute(&mut **tx).await?.rows_affected() == 1)
}

/// Counts a message, and returns how many the sender has sent in the minute that is running.
pub async fn count(db: impl Executor<'_>, channel: Uuid, sender: &str) -> Result<i32> {
    sqlx::query_scalar!(
        "INSERT INTO sender_rates AS r (channel_id, sender) VALUES ($1, $2) ON CONFLICT (channel_id, sender) DO UPDATE SET
             messages = CASE WHEN r.since > now() - interval '1 minute' THEN r.messages + 1 ELSE 1 END,
             since = CASE WHEN r.since > now() - interval '1 minute' THEN r.since ELSE now() END
         RETURNING messages",
        channel,
        sender,
    )
    .fetch_one(db)
    .await
}

pub async fn session(db: impl Executor<'_>, key: ChatKey<'_>) -> Result<Option<SessionId>> {
    sqlx::query_scalar!(
        "SELECT session_id FROM chats WHERE (channel_id, is_group, chat, thread) = ($1, $2, $3, $4)",
        key.channel,
        key.is_group,
        key.chat,
        key.thread,
    )
        .fetch_optional(db)
        .await
    .map(|id| id.map(SessionId::from))
}

pub async fn assign(tx: &mut Tx, key: ChatKey<'_>, session: SessionId) -> Result<()> {
    sqlx::query!(
        "INSERT INTO chats VALUES ($1, $2, $3, $4, $5) ON CONFLICT (channel_id, is_group, chat, thread) DO UPDATE SET session_id = $5",
        key.channel,
        key.is_group,
        key.chat,
        key.thread,
        session.uuid(),
    )
        .execute(&mut **tx)
        .await
        .map(drop)
}

/// Whether the chat's session has been shown what its thread hangs under.
pub async fn is_introduced(db: impl Executor<'_>, key: ChatKey<'_>) -> Result<bool> {
    sqlx::query_scalar!(
        r#"SELECT EXISTS (SELECT FROM chats WHERE (channel_id, is_group, chat, thread) = ($1, $2, $3, $4)
             AND introduced_to = session_id) AS "exists!""#,
        key.channel,
        key.is_group,
        key.chat,
        key.thread,
    )
        .fetch_one(db)
        .await
}

pub async fn note_introduced(tx: &mut Tx, session: SessionId) -> Result<()> {
    sqlx::query!("UPDATE chats SET introduced_to = $1 WHERE session_id = $1", session.uuid(),)
        .execute(&mut **tx)
        .await
        .map(drop)
}

/// For the session's next snapshot.
pub async fn set_hint(tx: &mut Tx, session: SessionId, hint: &str) -> Result<()> {
    sqlx::query!("UPDATE sessions SET platform_hint = $2 WHERE id = $1", session.uuid(), hint,)
        .execute(&mut **tx)
        .await
        .map(drop)
}

/// Moves whichever chat is in the session `from` to the session `to`.
pub async fn move_on(tx: &mut Tx, from: SessionId, to: SessionId) -> Result<()> {
    sqlx::query!("UPDATE chats SET session_id = $2 WHERE session_id = $1", from.uuid(), to.uuid(),)
        .execute(&mut **tx)
        .await
        .map(drop)
}
