use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use serde::Deserialize;
use soulkeep_engine::Engine;
use soulkeep_engine::access::Need;
use soulkeep_engine::doctor::Trust;
use soulkeep_engine::page::Paging;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::api::conditions::precondition;
use crate::api::extract::{AdministeredBot, Authenticated, Input, InspectedBot, Query};
use crate::api::problem::Answer;
use crate::api::types::{Diagnosis, Page, Trusted};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(doctor)).routes(routes!(trust_file))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Checks {
    /// Also ask the model to call a tool. That costs tokens, so it needs an admin key.
    model: Option<bool>,
}

/// List what is amiss with a bot, each with its cure.
///
/// A page covers the profiles of `limit` people, 1,000 unless given. The first also has all other findings.
#[utoipa::path(get, path = "/v1/bots/{bot}/doctor", tag = "doctor", params(Checks, Paging), responses((status = 200, body = Page<Diagnosis>)))]
async fn doctor(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    InspectedBot(bot): InspectedBot,
    Query(checks): Query<Checks>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Diagnosis>>> {
    let call_model = checks.model == Some(true);
    if call_model {
        caller.require(Need::Administer)?;
    }
    Ok(Json(engine.doctor.examine(&bot, call_model, &paging).await?.into()))
}

/// Trust a flagged file's present text, so that it is no longer withheld or warned of.
#[utoipa::path(post, path = "/v1/bots/{bot}/trust", tag = "doctor", request_body = Trust,
    params(("If-Match" = Option<String>, Header, nullable = false, description = "The ETag of the text that was read")),
    responses((status = 200, body = Trusted)))]
async fn trust_file(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
    headers: HeaderMap,
    Input(trust): Input<Trust>,
) -> Answer<Json<Trusted>> {
    Ok(Json(engine.doctor.trust(&caller, &bot, trust, &precondition(&headers)).await?.into()))
}
