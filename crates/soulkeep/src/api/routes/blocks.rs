use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use soulkeep_engine::channels::NewBlock;
use soulkeep_engine::page::Paging;
use soulkeep_engine::{Code, Engine};
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{AdministeredBot, Input, InspectedBot, Query, Segments};
use crate::api::problem::Answer;
use crate::api::types::{Block, Page};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(create_block, list_blocks)).routes(routes!(delete_block))
}

/// Ignore an account or a chat, on all the bot's channels of a platform.
#[utoipa::path(post, path = "/v1/bots/{bot}/blocks", tag = "channels", request_body = NewBlock, responses((status = 201, body = Block)))]
async fn create_block(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
    Input(new): Input<NewBlock>,
) -> Answer<(StatusCode, Json<Block>)> {
    Ok((StatusCode::CREATED, Json(engine.blocks.create(&bot, new).await?.into())))
}

/// List blocks, newest first. One that was made by a pairing code is among the pairings.
#[utoipa::path(get, path = "/v1/bots/{bot}/blocks", tag = "channels", params(Paging), responses((status = 200, body = Page<Block>)))]
async fn list_blocks(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Block>>> {
    Ok(Json(engine.blocks.list(&bot, &paging).await?.into()))
}

/// Unblock.
#[utoipa::path(delete, path = "/v1/bots/{bot}/blocks/{block}", tag = "channels", responses((status = 204)))]
async fn delete_block(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
) -> Answer<StatusCode> {
    engine.blocks.delete(&bot, segments.id("block", Code::BlockNotFound)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
