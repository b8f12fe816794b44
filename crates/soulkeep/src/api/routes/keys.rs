use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use soulkeep_engine::access::NewKey;
use soulkeep_engine::page::Paging;
use soulkeep_engine::{Code, Engine, Error};
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{Authenticated, Input, Query, Segments};
use crate::api::gate::Replayable;
use crate::api::problem::Answer;
use crate::api::types::{IssuedKey, Key, Page};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(create_key, list_keys)).routes(routes!(revoke_key))
}

/// Create a key. Its secret is shown this once.
#[utoipa::path(post, path = "/v1/keys", tag = "keys", request_body = NewKey, responses((status = 201, body = IssuedKey)))]
async fn create_key(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    Input(new): Input<NewKey>,
) -> Answer<(StatusCode, Extension<Replayable>, Json<IssuedKey>)> {
    let issued = IssuedKey::from(engine.keys.create(&caller, new).await?);
    let without_secret = serde_json::to_vec(&issued.record).map_err(Error::internal)?;
    Ok((StatusCode::CREATED, Extension(Replayable(without_secret)), Json(issued)))
}

/// List keys, oldest first.
#[utoipa::path(get, path = "/v1/keys", tag = "keys", params(Paging), responses((status = 200, body = Page<Key>)))]
async fn list_keys(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Key>>> {
    let (keys, last) = (engine.keys.list(&caller, &paging).await?, engine.keys.last_admin().await?);
    Ok(Json(keys.map(|key| Key { is_last_admin: Some(key.id) == last, ..key.into() }).into()))
}

/// Revoke a key, at once and on every server.
#[utoipa::path(delete, path = "/v1/keys/{key}", tag = "keys", responses((status = 204)))]
async fn revoke_key(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    segments: Segments,
) -> Answer<StatusCode> {
    engine.keys.revoke(&caller, segments.id("key", Code::KeyNotFound)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
