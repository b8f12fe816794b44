//! Replies on their way to a platform.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::{BotId, SessionId, TurnId};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::turns::{ReplyTo, Turn};
use crate::{Executor, Result, Tx};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum DeliveryStatus {
    Pending,
    Sent,
    Failed,
}

#[derive(Debug, Clone)]
pub struct Delivery {
    pub id: Uuid,
    pub channel_id: Uuid,
    pub session_id: Option<SessionId>,
    pub turn_id: Option<TurnId>,
    /// The platform's id of the chat.
    pub chat: String,
    pub address: String,
    /// As Markdown.
    pub text: String,
    /// The model reached its output limit.
    pub cut_short: bool,
    pub status: DeliveryStatus,
    /// How many of the messages into which it was split have arrived.
    pub sent_parts: i32,
    /// The failed attempts at its latest part.
    pub attempts: i32,
    /// Why the last of them failed.
    pub error: Option<String>,
    pub created_at: DateTime<Utc>,
}

macro_rules! deliveries {
    ($before:literal, $after:literal, $($args:tt)*) => {
        sqlx::query!(
            $before + r#" id, channel_id, session_id, turn_id, chat, address, text, cut_short,
                status AS "status: DeliveryStatus", sent_parts, attempts, error, created_at "# + $after,
            $($args)*
        )
        .map(|row| Delivery {
            id: row.id,
            channel_id: row.channel_id,
            session_id: row.session_id.map(SessionId::from),
            turn_id: row.turn_id.map(TurnId::from),
            chat: row.chat,
            address: row.address,
            text: row.text,
            cut_short: row.cut_short,
            status: row.status,
            sent_parts: row.sent_parts,
            attempts: row.attempts,
            error: row.error,
            created_at: row.created_at,
        })
    };
}

/// `None` if the channel has been deleted.
pub async fn insert(
    tx: &mut Tx,
    to: &ReplyTo,
    turn: Option<&Turn>,
    text: &str,
) -> Result<Option<Uuid>> {
    sqlx::query_scalar!(
        "INSERT INTO deliveries (id, bot_id, channel_id, session_id, turn_id, chat, address, text, cut_short)
         SELECT $1, bot_id, id, $3, $4, $5, $6, $7, $8 FROM channels WHERE id = $2 FOR KEY SHARE RETURNING id",
        Uuid::now_v7(),
        to.channel,
        turn.map(|turn| turn.asked_in.uuid()),
        turn.map(|turn| turn.id.uuid()),
        to.chat,
        to.address,
        text,
        turn.is_some_and(|turn| turn.cut_short),
    )
    .fetch_optional(&mut **tx)
    .await
}

pub async fn get(db: impl Executor<'_>, bot: BotId, id: Uuid) -> Result<Option<Delivery>> {
    deliveries!("SELECT", "FROM deliveries WHERE bot_id = $1 AND id = $2", bot.uuid(), id)
        .fetch_optional(db)
        .await
}

/// Stores its progress.
pub async fn update(tx: &mut Tx, delivery: &Delivery) -> Result<()> {
    sqlx::query!(
        "UPDATE deliveries SET status = $2, sent_parts = $3, attempts = $4, error = $5 WHERE id = $1",
        delivery.id,
        delivery.status as _,
        delivery.sent_parts,
        delivery.attempts,
        delivery.error,
    )
    .execute(&mut **tx)
    .await
    .map(drop)
}

/// `None` unless it had failed.
pub async fn revive(tx: &mut Tx, id: Uuid) -> Result<Option<Delivery>> {
    deliveries!(
        "UPDATE deliveries SET status = 'pending', attempts = 0 WHERE id = $1 AND status = 'failed' RETURNING",
        "",
        id,
    )
    .fetch_optional(&mut **tx)
    .await
}

/// False unless it had failed.
pub async fn delete_failed(db: impl Executor<'_>, id: Uuid) -> Result<bool> {
    let delete = sqlx::query!("DELETE FROM deliveries WHERE id = $1 AND status = 'failed'", id);
    Ok(delete.execute(db).await?.rows_affected() == 1)
}

/// Newest first.
pub async fn list(
    db: impl Executor<'_>,
    bot: BotId,
    status: Option<DeliveryStatus>,
    before: Option<Uuid>,
    limit: i64,
) -> Result<Vec<Delivery>> {
    deliveries!(
        "SELECT",
        "FROM deliveries WHERE bot_id = $1 AND coalesce(status = $2, true) AND id < $3 ORDER BY id DESC LIMIT $4",
        bot.uuid(),
        status as _,
        before.unwrap_or(Uuid::max()),
        limit,
    )
    .fetch_all(db)
    .await
}
