use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::BotId;
use soulkeep_core::limits::Limits;
use soulkeep_core::names::{Label, Slug};
use soulkeep_core::settings::Settings;
use soulkeep_engine::Engine;
use soulkeep_engine::bots::{Bot, BotPatch, NewBot};
use soulkeep_engine::keys::Need;
use soulkeep_engine::page::{Page, Paging};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{AdministeredBot, Authenticated, Input, InspectedBot, Query, Segments};
use crate::api::problem::Answer;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_bot, list_bots))
        .routes(routes!(get_bot, patch_bot, delete_bot))
        .routes(routes!(undelete_bot))
}

#[derive(Serialize, ToSchema)]
pub struct BotView {
    #[schema(value_type = Uuid)]
    id: BotId,
    slug: Slug,
    name: Label,
    /// Null is the default model.
    model: Option<String>,
    limits: Limits,
    settings: Settings,
    /// The bot's git working tree on the server that answered.
    memory_path: String,
    created_at: DateTime<Utc>,
    deleted_at: Option<DateTime<Utc>>,
}

impl BotView {
    pub fn of(engine: &Engine, bot: Bot) -> Self {
        let memory_path = engine.memory_path(&bot).display().to_string();
        let Bot { id, slug, name, model, limits, settings, created_at, deleted_at, .. } = bot;
        Self { id, slug, name, model, limits, settings, memory_path, created_at, deleted_at }
    }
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
    State(engine): State<Engine>,
    Authenticated(caller): Authenticated,
    Input(new): Input<NewBot>,
) -> Answer<(StatusCode, Json<BotView>)> {
    Ok((StatusCode::CREATED, Json(BotView::of(&engine, engine.create_bot(&caller, new).await?))))
}

/// List bots, oldest first.
#[utoipa::path(get, path = "/v1/bots", tag = "bots", params(BotFilter, Paging), responses((status = 200, body = Page<BotView>)))]
async fn list_bots(
    State(engine): State<Engine>,
    Authenticated(caller): Authenticated,
    Query(filter): Query<BotFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<BotView>>> {
    Ok(Json(
        engine
            .list_bots(&caller, filter.deleted.unwrap_or(false), &paging)
            .await?
            .map(|bot| BotView::of(&engine, bot)),
    ))
}

/// Get a bot by slug or id.
#[utoipa::path(get, path = "/v1/bots/{bot}", tag = "bots", responses((status = 200, body = BotView)))]
async fn get_bot(State(engine): State<Engine>, InspectedBot(bot): InspectedBot) -> Json<BotView> {
    Json(BotView::of(&engine, bot))
}

/// Change a bot.
#[utoipa::path(patch, path = "/v1/bots/{bot}", tag = "bots", request_body = BotPatch, responses((status = 200, body = BotView)))]
async fn patch_bot(
    State(engine): State<Engine>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
    Input(patch): Input<BotPatch>,
) -> Answer<Json<BotView>> {
    Ok(Json(BotView::of(&engine, engine.patch_bot(&caller, &bot, patch).await?)))
}

/// Delete a bot. This can be undone until it is purged.
#[utoipa::path(delete, path = "/v1/bots/{bot}", tag = "bots", params(Deletion), responses((status = 204)))]
async fn delete_bot(
    State(engine): State<Engine>,
    Authenticated(caller): Authenticated,
    segments: Segments,
    Query(deletion): Query<Deletion>,
) -> Answer<StatusCode> {
    let name = segments.text("bot");
    if deletion.purge == Some(true) {
        engine
            .purge_bot(&engine.bot_even_if_deleted(&caller, name, Need::Administer).await?)
            .await?;
    } else {
        engine
            .set_deleted(&caller, &engine.bot(&caller, name, Need::Administer).await?, true)
            .await?;
    }
    Ok(StatusCode::NO_CONTENT)
}

/// Bring back a deleted bot.
#[utoipa::path(post, path = "/v1/bots/{bot}/undelete", tag = "bots", responses((status = 200, body = BotView)))]
async fn undelete_bot(
    State(engine): State<Engine>,
    Authenticated(caller): Authenticated,
    segments: Segments,
) -> Answer<Json<BotView>> {
    let bot = engine.bot_even_if_deleted(&caller, segments.text("bot"), Need::Administer).await?;
    Ok(Json(BotView::of(&engine, engine.set_deleted(&caller, &bot, false).await?)))
}
