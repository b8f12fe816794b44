//! The MCP servers that are attached to a bot.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::transcript::ToolDefinition;
use soulkeep_engine::mcp;
use utoipa::ToSchema;
use uuid::Uuid;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct McpServer {
    pub id: Uuid,
    pub name: String,
    /// The scheme, host and port of its URL. The rest may be a secret.
    pub origin: String,
    pub tools: McpTools,
    pub timeout_secs: i32,
    pub created_at: DateTime<Utc>,
}

impl From<mcp::McpServer> for McpServer {
    fn from(row: mcp::McpServer) -> Self {
        let tools = row
            .tools
            .0
            .into_iter()
            .map(|tool| McpTool { remote_name: tool.remote_name, definition: tool.definition });
        Self {
            id: row.id,
            name: row.name,
            origin: row.origin,
            tools: McpTools(tools.collect()),
            timeout_secs: row.timeout_secs,
            created_at: row.created_at,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct McpTools(pub Vec<McpTool>);

/// Stored as serialised here.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct McpTool {
    /// What the server calls it.
    pub remote_name: String,
    /// What the model is told.
    #[serde(flatten)]
    pub definition: ToolDefinition,
}
