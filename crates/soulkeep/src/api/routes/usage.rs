use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use soulkeep_engine::Engine;
use soulkeep_engine::page::Paging;
use soulkeep_engine::usage::UsageFilter;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{Authenticated, InspectedBot, Query};
use crate::api::problem::Answer;
use crate::api::types::{DayOfUsage, Page, UsageSum};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_usage)).routes(routes!(sum_usage))
}

/// List the bot's tokens by day, newest first.
#[utoipa::path(get, path = "/v1/bots/{bot}/usage", tag = "bots", params(Paging), responses((status = 200, body = Page<DayOfUsage>)))]
async fn list_usage(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<DayOfUsage>>> {
    Ok(Json(engine.gateway.usage(&bot, &paging).await?.into()))
}

/// Sum the tokens of the bots that this key reaches, deleted and purged ones included.
#[utoipa::path(get, path = "/v1/usage", tag = "bots", params(UsageFilter, Paging), responses((status = 200, body = Page<UsageSum>)))]
async fn sum_usage(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    Query(filter): Query<UsageFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<UsageSum>>> {
    Ok(Json(engine.usage.sum(&caller, &filter, &paging).await?.into()))
}
