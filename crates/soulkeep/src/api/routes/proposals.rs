use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use soulkeep_engine::memory::ProposalStatus;
use soulkeep_engine::page::Paging;
use soulkeep_engine::{Code, Engine};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{AdministeredBot, Authenticated, InspectedBot, Query, Segments};
use crate::api::problem::Answer;
use crate::api::types::{Page, Proposal};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_proposals))
        .routes(routes!(get_proposal))
        .routes(routes!(accept_proposal))
        .routes(routes!(reject_proposal))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ProposalFilter {
    #[param(inline)]
    status: Option<ProposalStatus>,
}

/// List the bot's proposed changes, newest first.
#[utoipa::path(get, path = "/v1/bots/{bot}/proposals", tag = "proposals", params(ProposalFilter, Paging), responses((status = 200, body = Page<Proposal>)))]
async fn list_proposals(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    Query(filter): Query<ProposalFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Proposal>>> {
    Ok(Json(engine.proposals.list(&bot, filter.status, &paging).await?.into()))
}

/// Get a proposal with its diff and its cause.
#[utoipa::path(get, path = "/v1/bots/{bot}/proposals/{proposal}", tag = "proposals", responses((status = 200, body = Proposal)))]
async fn get_proposal(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    segments: Segments,
) -> Answer<Json<Proposal>> {
    Ok(Json(
        engine.proposals.get(&bot, segments.id("proposal", Code::ProposalNotFound)?).await?.into(),
    ))
}

/// Commit a proposal, merged with later edits, or answer 409 with the conflicts.
#[utoipa::path(post, path = "/v1/bots/{bot}/proposals/{proposal}/accept", tag = "proposals", responses((status = 200, body = Proposal)))]
async fn accept_proposal(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
) -> Answer<Json<Proposal>> {
    Ok(Json(
        engine
            .proposals
            .accept(&caller, &bot, segments.id("proposal", Code::ProposalNotFound)?)
            .await?
            .into(),
    ))
}

/// Reject a proposal.
#[utoipa::path(post, path = "/v1/bots/{bot}/proposals/{proposal}/reject", tag = "proposals", responses((status = 200, body = Proposal)))]
async fn reject_proposal(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
) -> Answer<Json<Proposal>> {
    Ok(Json(
        engine
            .proposals
            .reject(&caller, &bot, segments.id("proposal", Code::ProposalNotFound)?)
            .await?
            .into(),
    ))
}
