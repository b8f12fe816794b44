use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use soulkeep_core::limits::{Limits, LimitsPatch};
use soulkeep_engine::Engine;
use soulkeep_engine::bots::BotPatch;
use soulkeep_engine::page::Paging;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{AdministeredBot, Authenticated, Input, InspectedBot, Query};
use crate::api::problem::Answer;
use crate::api::types::{LimitChange, Page};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_limits, patch_limits, reset_limits))
        .routes(routes!(list_limit_changes))
}

/// Get the character limits of the pinned files.
#[utoipa::path(get, path = "/v1/bots/{bot}/limits", tag = "limits", responses((status = 200, body = Limits)))]
async fn get_limits(InspectedBot(bot): InspectedBot) -> Json<Limits> {
    Json(bot.limits)
}

/// Change limits. Running sessions get them at their next compaction.
#[utoipa::path(patch, path = "/v1/bots/{bot}/limits", tag = "limits", request_body = LimitsPatch, responses((status = 200, body = Limits)))]
async fn patch_limits(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
    Input(limits): Input<LimitsPatch>,
) -> Answer<Json<Limits>> {
    Ok(Json(
        engine
            .bots
            .patch(&caller, &bot, BotPatch { limits: Some(limits), ..BotPatch::default() })
            .await?
            .limits,
    ))
}

/// Restore the default limits.
#[utoipa::path(delete, path = "/v1/bots/{bot}/limits", tag = "limits", responses((status = 200, body = Limits)))]
async fn reset_limits(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
) -> Answer<Json<Limits>> {
    Ok(Json(engine.bots.reset_limits(&caller, &bot).await?.limits))
}

/// List who changed the limits, newest first.
#[utoipa::path(get, path = "/v1/bots/{bot}/limits/history", tag = "limits", params(Paging), responses((status = 200, body = Page<LimitChange>)))]
async fn list_limit_changes(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<LimitChange>>> {
    Ok(Json(engine.bots.limit_changes(&bot, &paging).await?.into()))
}
