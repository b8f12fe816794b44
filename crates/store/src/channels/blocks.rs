//! The accounts and chats that a bot ignores, on all its channels of a platform.

use chrono::{DateTime, Utc};
use soulkeep_core::ids::BotId;
use uuid::Uuid;

use crate::{Executor, Result};

#[derive(Debug, Clone)]
pub struct Block {
    pub id: Uuid,
    pub platform: String,
    pub is_chat: bool,
    /// The platform's id of the account or the chat.
    pub subject: String,
    pub created_at: DateTime<Utc>,
}

/// Gives the earlier one if there is one.
pub async fn insert(db: impl Executor<'_>, bot: BotId, block: &Block) -> Result<Vec<Block>> {
    sqlx::query_as!(
        Block,
        "INSERT INTO blocks AS b (id, bot_id, platform, is_chat, subject, created_at) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (bot_id, platform, is_chat, subject) DO UPDATE SET id = b.id
         RETURNING id, platform, is_chat, subject, created_at",
        block.id,
        bot.uuid(),
        block.platform,
        block.is_chat,
        block.subject,
        block.created_at,
    )
    .fetch_all(db)
    .await
}

/// Newest first.
pub async fn list(
    db: impl Executor<'_>,
    bot: BotId,
    before: Option<Uuid>,
    limit: i64,
) -> Result<Vec<Block>> {
    sqlx::query_as!(
        Block,
        "SELECT id, platform, is_chat, subject, created_at FROM blocks WHERE bot_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
        bot.uuid(),
        before.unwrap_or(Uuid::max()),
        limit,
    )
    .fetch_all(db)
    .await
}

pub async fn delete(db: impl Executor<'_>, bot: BotId, id: Uuid) -> Result<bool> {
    let delete = sqlx::query!("DELETE FROM blocks WHERE bot_id = $1 AND id = $2", bot.uuid(), id);
    Ok(delete.execute(db).await?.rows_affected() == 1)
}
