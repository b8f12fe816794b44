use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use soulkeep_core::search::Corpus;
use soulkeep_engine::Engine;
use soulkeep_engine::page::Paging;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{FollowedSession, InspectedBot, Query};
use crate::api::problem::Answer;
use crate::api::types::{Hit, Page, Recalled};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(search_bot))
        .routes(routes!(search_as_session))
        .routes(routes!(recall))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// Words or a question, as typed. There is no query syntax.
    q: String,
    /// Without it, hits from both take turns.
    #[serde(rename = "in")]
    #[param(inline)]
    corpus: Option<Corpus>,
}

/// Search all of a bot's files and messages, best first. A page has 20 hits unless `limit` is given.
#[utoipa::path(get, path = "/v1/bots/{bot}/search", tag = "search", params(Search, Paging), responses((status = 200, body = Page<Hit>)))]
async fn search_bot(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    Query(search): Query<Search>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Hit>>> {
    let hits = engine.search.everything(&bot, &search.q, search.corpus, &paging).await?;
    let sessions = Vec::from_iter(hits.items.iter().filter_map(|hit| hit.session()));
    let headings = engine.sessions.headings(&sessions).await?;
    let scope = |session| Some(headings.get(&session)?.0.to_string());
    Ok(Json(hits.map(|hit| Hit { scope: hit.session().and_then(scope), ..hit.into() }).into()))
}

/// Search with a session's rights.
#[utoipa::path(get, path = "/v1/sessions/{session}/search", tag = "search", params(Search, Paging), responses((status = 200, body = Page<Hit>)))]
async fn search_as_session(
    State(engine): State<Arc<Engine>>,
    FollowedSession(conversation): FollowedSession,
    Query(search): Query<Search>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Hit>>> {
    Ok(Json(
        engine.search.as_session(&conversation, &search.q, search.corpus, &paging).await?.into(),
    ))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Message {
    /// The message, as typed.
    q: String,
}

/// What a turn with this message would recall, for clients that call their own model. Nothing is stored.
#[utoipa::path(get, path = "/v1/sessions/{session}/recall", tag = "search", params(Message), responses((status = 200, body = Recalled)))]
async fn recall(
    State(engine): State<Arc<Engine>>,
    FollowedSession(conversation): FollowedSession,
    Query(message): Query<Message>,
) -> Answer<Json<Recalled>> {
    Ok(Json(engine.sessions.recall(&conversation, &message.q).await?.into()))
}
