use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use soulkeep_core::path::MemoryPath;
use soulkeep_engine::Engine;
use soulkeep_engine::memory::Commit;
use soulkeep_engine::page::{Page, Paging};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{InspectedBot, Query};
use crate::api::problem::Answer;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_commits))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CommitFilter {
    #[param(value_type = Option<String>)]
    path: Option<MemoryPath>,
}

/// List commits, newest first.
#[utoipa::path(get, path = "/v1/bots/{bot}/commits", tag = "history", params(CommitFilter, Paging), responses((status = 200, body = Page<Commit>)))]
async fn list_commits(
    State(engine): State<Engine>,
    InspectedBot(bot): InspectedBot,
    Query(filter): Query<CommitFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Commit>>> {
    Ok(Json(engine.list_commits(&bot, filter.path.as_ref(), &paging).await?))
}
