use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use soulkeep_engine::Engine;
use soulkeep_engine::access::Need;
use soulkeep_engine::bots::{BotPatch, NewBot};
use soulkeep_engine::page::Paging;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{AdministeredBot, Authenticated, Input, InspectedBot, Query, Segments};
use crate::api::problem::Answer;
use crate::api::types::{BotView, Page};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_bot, list_bots))
        .routes(routes!(get_bot, patch_bot, delete_bot))
        .routes(routes!(undelete_bot))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct BotFilter {
    /// List the deleted bots instead.
    deleted: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Deletion {
    /// Erase the bot, its history and its sessions for good.
    purge: Option<bool>,
}

/// Create a bot.
#[utoipa::path(post, path = "/v1/bots", tag = "bots", request_body = NewBot, responses((status = 201, body = BotView)))]
async fn create_bot(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    Input(new): Input<NewBot>,
) -> Answer<(StatusCode, Json<BotView>)> {
    Ok((StatusCode::CREATED, Json(BotView::of(&engine, engine.bots.create(&caller, new).await?))))
}

/// List bots, oldest first.
#[utoipa::path(get, path = "/v1/bots", tag = "bots", params(BotFilter, Paging), responses((status = 200, body = Page<BotView>)))]
async fn list_bots(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    Query(filter): Query<BotFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<BotView>>> {
    Ok(Json(
        engine
            .bots
            .list(&caller, filter.deleted.unwrap_or(false), &paging)
            .await?
            .map(|bot| BotView::of(&engine, bot))
            .into(),
    ))
}

/// Get a bot by slug or id.
#[utoipa::path(get, path = "/v1/bots/{bot}", tag = "bots", responses((status = 200, body = BotView)))]
async fn get_bot(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
) -> Json<BotView> {
    Json(BotView::of(&engine, bot))
}

/// Change a bot.
#[utoipa::path(patch, path = "/v1/bots/{bot}", tag = "bots", request_body = BotPatch, responses((status = 200, body = BotView)))]
async fn patch_bot(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
    Input(patch): Input<BotPatch>,
) -> Answer<Json<BotView>> {
    Ok(Json(BotView::of(&engine, engine.bots.patch(&caller, &bot, patch).await?)))
}

/// Delete a bot. This can be undone until it is purged.
#[utoipa::path(delete, path = "/v1/bots/{bot}", tag = "bots", params(Deletion), responses((status = 204)))]
async fn delete_bot(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    segments: Segments,
    Query(deletion): Query<Deletion>,
) -> Answer<StatusCode> {
    let name = segments.text("bot");
    if deletion.purge == Some(true) {
        engine
            .bots
            .purge(&engine.bots.get_even_if_deleted(&caller, name, Need::Administer).await?)
            .await?;
    } else {
        engine
            .bots
            .set_deleted(&caller, &engine.bots.get(&caller, name, Need::Administer).await?, true)
            .await?;
    }
    Ok(StatusCode::NO_CONTENT)
}

/// Bring back a deleted bot.
#[utoipa::path(post, path = "/v1/bots/{bot}/undelete", tag = "bots", responses((status = 200, body = BotView)))]
async fn undelete_bot(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    segments: Segments,
) -> Answer<Json<BotView>> {
    let bot =
        engine.bots.get_even_if_deleted(&caller, segments.text("bot"), Need::Administer).await?;
    Ok(Json(BotView::of(&engine, engine.bots.set_deleted(&caller, &bot, false).await?)))
}
