//! The MCP servers that an admin has attached to a bot.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::BotId;
use soulkeep_core::transcript::ToolDefinition;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::columns::{from_text, to_text};
use crate::{Executor, Result};

#[derive(Debug, Clone)]
pub struct McpServer {
    pub id: Uuid,
    pub name: String,
    pub sealed: String,
    /// The scheme, host and port of its URL. The rest may be a secret.
    pub origin: String,
    pub tools: McpTools,
    pub timeout_secs: i32,
    pub created_at: DateTime<Utc>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct McpTools(pub Vec<McpTool>);

/// Stored as serialised here.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct McpTool {
    /// What the server calls it.
    pub remote_name: String,
    /// What the model is told.
    #[serde(flatten)]
    pub definition: ToolDefinition,
}

macro_rules! select {
    ($rest:literal $(, $($args:tt)*)?) => {
        sqlx::query!(
            "SELECT id, name, sealed, origin, tools, timeout_secs, created_at FROM mcp_servers " + $rest,
            $($($args)*)?
        )
        .try_map(|row| {
            Ok(McpServer {
                id: row.id,
                name: row.name,
                sealed: row.sealed,
                origin: row.origin,
                tools: from_text(&row.tools)?,
                timeout_secs: row.timeout_secs,
                created_at: row.created_at,
            })
        })
    };
}

pub async fn insert(db: impl Executor<'_>, bot: BotId, server: &McpServer) -> Result<()> {
    sqlx::query!(
        "INSERT INTO mcp_servers (id, bot_id, name, sealed, origin, tools, timeout_secs, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        server.id,
        bot.uuid(),
        server.name,
        server.sealed,
        server.origin,
        to_text(&server.tools)?,
        server.timeout_secs,
        server.created_at,
    )
    .execute(db)
    .await
    .map(drop)
}

/// False if it has been deleted.
pub async fn update(db: impl Executor<'_>, server: &McpServer) -> Result<bool> {
    let updated = sqlx::query!(
        "UPDATE mcp_servers SET sealed = $2, origin = $3, tools = $4, timeout_secs = $5 WHERE id = $1",
        server.id,
        server.sealed,
        server.origin,
        to_text(&server.tools)?,
        server.timeout_secs,
    )
    .execute(db)
    .await?;
    Ok(updated.rows_affected() == 1)
}

/// In the order of their names.
pub async fn list(db: impl Executor<'_>, bot: BotId) -> Result<Vec<McpServer>> {
    select!("WHERE bot_id = $1 ORDER BY name", bot.uuid()).fetch_all(db).await
}

pub async fn delete(db: impl Executor<'_>, id: Uuid) -> Result<()> {
    sqlx::query!("DELETE FROM mcp_servers WHERE id = $1", id).execute(db).await.map(drop)
}
