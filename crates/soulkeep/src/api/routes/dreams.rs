use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use soulkeep_engine::page::Paging;
use soulkeep_engine::{Code, Engine};
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{AdministeredBot, Authenticated, InspectedBot, Query, Segments};
use crate::api::problem::Answer;
use crate::api::types::{Dream, DreamDetail, DreamUndone, Dreamt, Page};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(dream_now, list_dreams))
        .routes(routes!(get_dream))
        .routes(routes!(undo_dream))
}

/// Dream everything that is new, whatever the interval and the back-off, and answer when it is over.
#[utoipa::path(post, path = "/v1/bots/{bot}/dreams", tag = "dreams", responses((status = 200, body = Dreamt)))]
async fn dream_now(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
) -> Answer<Json<Dreamt>> {
    Ok(Json(engine.dreams.request(&bot).await?.into()))
}

/// List Dream runs, newest first.
#[utoipa::path(get, path = "/v1/bots/{bot}/dreams", tag = "dreams", params(Paging), responses((status = 200, body = Page<Dream>)))]
async fn list_dreams(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Dream>>> {
    Ok(Json(engine.dreams.list(&bot, &paging).await?.into()))
}

/// Get a run with its diff.
#[utoipa::path(get, path = "/v1/bots/{bot}/dreams/{dream}", tag = "dreams", responses((status = 200, body = DreamDetail)))]
async fn get_dream(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    segments: Segments,
) -> Answer<Json<DreamDetail>> {
    Ok(Json(engine.dreams.detail(&bot, segments.id("dream", Code::DreamNotFound)?).await?.into()))
}

/// Take back a run's changes and keep later edits, or answer 409 with the conflicts.
#[utoipa::path(post, path = "/v1/bots/{bot}/dreams/{dream}/undo", tag = "dreams", responses((status = 200, body = DreamUndone)))]
async fn undo_dream(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
) -> Answer<Json<DreamUndone>> {
    Ok(Json(
        engine.dreams.undo(&caller, &bot, segments.id("dream", Code::DreamNotFound)?).await?.into(),
    ))
}
