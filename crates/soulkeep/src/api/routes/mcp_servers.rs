use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use soulkeep_engine::Engine;
use soulkeep_engine::mcp::{McpServerPatch, NewMcpServer};
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{AdministeredBot, Input, InspectedBot, Segments};
use crate::api::problem::Answer;
use crate::api::types::{McpServer, Page};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(attach_mcp_server, list_mcp_servers))
        .routes(routes!(patch_mcp_server, detach_mcp_server))
}

/// Let the bot use some tools of an MCP server. They join each session's next snapshot.
#[utoipa::path(post, path = "/v1/bots/{bot}/mcp-servers", tag = "mcp", request_body = NewMcpServer, responses((status = 201, body = McpServer)))]
async fn attach_mcp_server(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
    Input(new): Input<NewMcpServer>,
) -> Answer<(StatusCode, Json<McpServer>)> {
    Ok((StatusCode::CREATED, Json(engine.mcp_servers.attach(&bot, new).await?.into())))
}

/// List the bot's MCP servers with their tools.
#[utoipa::path(get, path = "/v1/bots/{bot}/mcp-servers", tag = "mcp", responses((status = 200, body = Page<McpServer>)))]
async fn list_mcp_servers(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
) -> Answer<Json<Page<McpServer>>> {
    Ok(Json(Page::whole(engine.mcp_servers.list(&bot).await?)))
}

/// Change an MCP server, and read its tools anew.
#[utoipa::path(patch, path = "/v1/bots/{bot}/mcp-servers/{server}", tag = "mcp", request_body = McpServerPatch, responses((status = 200, body = McpServer)))]
async fn patch_mcp_server(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
    Input(patch): Input<McpServerPatch>,
) -> Answer<Json<McpServer>> {
    Ok(Json(engine.mcp_servers.patch(&bot, segments.text("server"), patch).await?.into()))
}

/// Detach an MCP server. Its tools are refused from now on, in every session.
#[utoipa::path(delete, path = "/v1/bots/{bot}/mcp-servers/{server}", tag = "mcp", responses((status = 204)))]
async fn detach_mcp_server(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
) -> Answer<StatusCode> {
    engine.mcp_servers.detach(&bot, segments.text("server")).await?;
    Ok(StatusCode::NO_CONTENT)
}
