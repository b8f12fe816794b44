//! Replies on their way to a platform.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::{BotId, SessionId, TurnId};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::columns::NullableId;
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

#[derive(Debug, Clone, Serialize, ToSchema, sqlx::FromRow)]
pub struct Delivery {
    pub id: Uuid,
    pub channel_id: Uuid,
    #[sqlx(try_from = "NullableId")]
    #[schema(value_type = Option<Uuid>)]
    pub session_id: Option<SessionId>,
    #[sqlx(try_from = "NullableId")]
    #[schema(value_type = Option<Uuid>)]
    pub turn_id: Option<TurnId>,
    /// The platform's id of the chat.
    pub chat: String,
    #[serde(skip)]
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

/// `None` if the channel has been deleted.
pub async fn insert(
    tx: &mut Tx,
    to: &ReplyTo,
    turn: Option<&Turn>,
    text: &str,
) -> Result<Option<Uuid>> {
    sqlx::query_scalar(
        "INSERT INTO deliveries (id, bot_id, channel_id, session_id, turn_id, chat, address, text, cut_short)
         SELECT $1, bot_id, id, $3, $4, $5, $6, $7, $8 FROM channels WHERE id = $2 FOR KEY SHARE RETURNING id",
    )
    .bind(Uuid::now_v7())
    .bind(to.channel)
    .bind(turn.map(|turn| turn.asked_in.uuid()))
    .bind(turn.map(|turn| turn.id.uuid()))
    .bind(&to.chat)
    .bind(&to.address)
    .bind(text)
    .bind(turn.is_some_and(|turn| turn.cut_short))
    .fetch_optional(&mut **tx)
    .await
}

pub async fn get(db: impl Executor<'_>, bot: BotId, id: Uuid) -> Result<Option<Delivery>> {
    sqlx::query_as("SELECT * FROM deliveries WHERE bot_id = $1 AND id = $2")
        .bind(bot.uuid())
        .bind(id)
        .fetch_optional(db)
        .await
}

/// Stores its progress.
pub async fn update(tx: &mut Tx, delivery: &Delivery) -> Result<()> {
    sqlx::query("UPDATE deliveries SET status = $2, sent_parts = $3, attempts = $4, error = $5 WHERE id = $1")
        .bind(delivery.id)
        .bind(delivery.status)
        .bind(delivery.sent_parts)
        .bind(delivery.attempts)
        .bind(&delivery.error)
        .execute(&mut **tx)
        .await
        .map(drop)
}

/// `None` unless it had failed.
pub async fn revive(tx: &mut Tx, id: Uuid) -> Result<Option<Delivery>> {
    sqlx::query_as("UPDATE deliveries SET status = 'pending', attempts = 0 WHERE id = $1 AND status = 'failed' RETURNING *")
        .bind(id)
        .fetch_optional(&mut **tx)
        .await
}

/// Newest first.
pub async fn list(
    db: impl Executor<'_>,
    bot: BotId,
    status: Option<DeliveryStatus>,
    before: Option<Uuid>,
    limit: i64,
) -> Result<Vec<Delivery>> {
    sqlx::query_as("SELECT * FROM deliveries WHERE bot_id = $1 AND coalesce(status = $2, true) AND id < $3 ORDER BY id DESC LIMIT $4")
        .bind(bot.uuid())
        .bind(status)
        .bind(before.unwrap_or(Uuid::max()))
        .bind(limit)
        .fetch_all(db)
        .await
}
