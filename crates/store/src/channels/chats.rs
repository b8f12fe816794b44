//! What has come in on a channel, and which session each chat is in.

use soulkeep_core::ids::SessionId;
use soulkeep_core::names::PersonId;
use uuid::Uuid;

use super::Channel;
use super::pairings::PairingStatus;
use crate::columns::checked_nullable;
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

/// All that is stored about where a message comes from.
#[derive(Debug, Clone)]
pub struct ChatState {
    /// The sender, or the chat.
    pub is_blocked: bool,
    pub group_pairing: Option<PairingStatus>,
    pub sender_pairing: Option<PairingStatus>,
    /// The person to whom an admin has linked the sender's account.
    pub linked: Option<PersonId>,
    pub is_sender_named: bool,
    pub session: Option<SessionId>,
    /// Whether that session has been shown what its thread hangs under.
    pub is_introduced: bool,
    /// The short texts among that session's turns that are not over, which is where its commands are.
    pub unfinished: Vec<String>,
}

/// `unlinked` is the person that `sender` is without a link.
pub async fn state(
    db: impl Executor<'_>,
    channel: &Channel,
    key: ChatKey<'_>,
    sender: &str,
    unlinked: &PersonId,
) -> Result<ChatState> {
    let row = sqlx::query!(
        r#"SELECT person AS "person?", session_id AS "session_id?", coalesce(introduced_to = session_id, false) AS "is_introduced!",
             (SELECT status FROM pairings WHERE $2 AND (channel_id, kind, subject) = ($1, 'group', $3)) AS "group_pairing: PairingStatus",
             (SELECT status FROM pairings WHERE (channel_id, kind, subject) = ($1, 'person', $5)) AS "sender_pairing: PairingStatus",
             EXISTS (SELECT FROM blocks WHERE (bot_id, platform) = ($6, $7) AND (is_chat, subject) IN ((false, $5), (true, $3))) AS "is_blocked!",
             EXISTS (SELECT FROM people WHERE bot_id = $6 AND id = coalesce(person, $8) AND name IS NOT NULL OFFSET 0) AS "is_sender_named!",
             ARRAY(SELECT text FROM turns WHERE id = ANY(ARRAY(SELECT id FROM jobs WHERE lane = chats.session_id))
                   AND octet_length(text) < 200) AS "unfinished!"
         FROM (SELECT) one
         LEFT JOIN accounts ON (bot_id, platform, account) = ($6, $7, $5)
         LEFT JOIN chats ON (channel_id, is_group, chat, thread) = ($1, $2, $3, $4)"#,
        key.channel,
        key.is_group,
        key.chat,
        key.thread,
        sender,
        channel.bot_id.uuid(),
        channel.platform,
        unlinked.as_str(),
    )
    .fetch_one(db)
    .await?;
    Ok(ChatState {
        is_blocked: row.is_blocked,
        group_pairing: row.group_pairing,
        sender_pairing: row.sender_pairing,
        linked: checked_nullable(row.person)?,
        is_sender_named: row.is_sender_named,
        session: row.session_id.map(SessionId::from),
        is_introduced: row.is_introduced,
        unfinished: row.unfinished,
    })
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

pub async fn note_introduced(tx: &mut Tx, session: SessionId) -> Result<()> {
    sqlx::query!("UPDATE chats SET introduced_to = $1 WHERE session_id = $1", session.uuid(),)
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

pub async fn in_session(db: impl Executor<'_>, session: SessionId) -> Result<Option<String>> {
    sqlx::query_scalar!("SELECT chat FROM chats WHERE session_id = $1 LIMIT 1", session.uuid())
        .fetch_optional(db)
        .await
}

pub async fn note_own_project(tx: &mut Tx, session: SessionId) -> Result<()> {
    sqlx::query!("UPDATE chats SET has_own_project = true WHERE session_id = $1", session.uuid())
        .execute(&mut **tx)
        .await
        .map(drop)
}

/// Gives the channel's project to those of its chats that have not chosen their own.
pub async fn follow_project(tx: &mut Tx, channel: &Channel) -> Result<()> {
    sqlx::query!(
        "UPDATE sessions SET project = $2, revision = revision + 1 WHERE id = ANY(ARRAY(
             SELECT id FROM sessions WHERE id IN (SELECT session_id FROM chats WHERE channel_id = $1 AND NOT has_own_project)
             ORDER BY id FOR NO KEY UPDATE
         ))",
        channel.id,
        channel.project,
    )
    .execute(&mut **tx)
    .await
    .map(drop)
}
