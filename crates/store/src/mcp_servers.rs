//! The MCP servers that an admin has attached to a bot.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::BotId;
use soulkeep_core::transcript::ToolDefinition;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::columns::to_text;
use crate::{Executor, Result};

#[derive(Debug, Clone, Serialize, ToSchema, sqlx::FromRow)]
pub struct McpServer {
    pub id: Uuid,
    pub name: String,
    #[serde(skip)]
    pub sealed: String,
    /// The scheme, host and port of its URL. The rest may be a secret.
    pub origin: String,
    #[sqlx(try_from = "String")]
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

impl TryFrom<String> for McpTools {
    type Error = serde_json::Error;

    fn try_from(stored: String) -> serde_json::Result<Self> {
        serde_json::from_str(&stored)
    }
}

pub async fn insert(db: impl Executor<'_>, bot: BotId, server: &McpServer) -> Result<()> {
    sqlx::query(
        "INSERT INTO mcp_servers (id, bot_id, name, sealed, origin, tools, timeout_secs, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
    )
    .bind(server.id).bind(bot.uuid()).bind(&server.name).bind(&server.sealed).bind(&server.origin).bind(to_text(&server.tools)?).bind(server.timeout_secs).bind(server.created_at)
    .execute(db)
    .await
    .map(drop)
}

/// False if it has been deleted.
pub async fn update(db: impl Executor<'_>, server: &McpServer) -> Result<bool> {
    let updated = sqlx::query("UPDATE mcp_servers SET sealed = $2, origin = $3, tools = $4, timeout_secs = $5 WHERE id = $1")
    .bind(server.id).bind(&server.sealed).bind(&server.origin).bind(to_text(&server.tools)?).bind(server.timeout_secs)
    .execute(db)
    .await?;
    Ok(updated.rows_affected() == 1)
}

/// In the order of their names.
pub async fn list(db: impl Executor<'_>, bot: BotId) -> Result<Vec<McpServer>> {
    sqlx::query_as("SELECT * FROM mcp_servers WHERE bot_id = $1 ORDER BY name")
        .bind(bot.uuid())
        .fetch_all(db)
        .await
}

/// One of any bot.
pub async fn any(db: impl Executor<'_>) -> Result<Option<McpServer>> {
    sqlx::query_as("SELECT * FROM mcp_servers LIMIT 1").fetch_optional(db).await
}

pub async fn delete(db: impl Executor<'_>, id: Uuid) -> Result<()> {
    sqlx::query("DELETE FROM mcp_servers WHERE id = $1").bind(id).execute(db).await.map(drop)
}
