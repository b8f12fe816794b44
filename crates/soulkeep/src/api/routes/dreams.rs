use axum::Json;
use axum::extract::State;
use soulkeep_engine::Engine;
use soulkeep_engine::page::Paging;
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
    State(engine): State<Engine>,
    AdministeredBot(bot): AdministeredBot,
) -> Answer<Json<Dreamt>> {
    Ok(Json(engine.dream(&bot).await?.into()))
}

/// List Dream runs, newest first.
#[utoipa::path(get, path = "/v1/bots/{bot}/dreams", tag = "dreams", params(Paging), responses((status = 200, body = Page<Dream>)))]
async fn list_dreams(
    State(engine): State<Engine>,
    InspectedBot(bot): InspectedBot,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Dream>>> {
    Ok(Json(engine.list_dreams(&bot, &paging).await?.into()))
}

/// Get a run with its diff.
#[utoipa::path(get, path = "/v1/bots/{bot}/dreams/{dream}", tag = "dreams", responses((status = 200, body = DreamDetail)))]
async fn get_dream(
    State(engine): State<Engine>,
    InspectedBot(bot): InspectedBot,
    segments: Segments,
) -> Answer<Json<DreamDetail>> {
    Ok(Json(engine.dream_detail(&bot, segments.id("dream")?).await?.into()))
}

/// Take back a run's changes and keep later edits, or answer 409 with the conflicts.
#[utoipa::path(post, path = "/v1/bots/{bot}/dreams/{dream}/undo", tag = "dreams", responses((status = 200, body = DreamUndone)))]
async fn undo_dream(
    State(engine): State<Engine>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
) -> Answer<Json<DreamUndone>> {
    Ok(Json(engine.undo_dream(&caller, &bot, segments.id("dream")?).await?.into()))
}
