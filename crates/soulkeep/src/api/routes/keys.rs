use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use soulkeep_engine::access::{LINK_LIFETIME, NewKey, Rotation};
use soulkeep_engine::page::Paging;
use soulkeep_engine::{Code, Engine, Error};
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{Authenticated, Input, Query, Segments};
use crate::api::gate::Replayable;
use crate::api::problem::Answer;
use crate::api::types::{IssuedKey, Key, Page, SignInLink};

/// An answer with a secret, and what a repeat gets instead.
type Shown<T> = (Extension<Replayable>, Json<T>);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_key, list_keys))
        .routes(routes!(revoke_key))
        .routes(routes!(rotate_key))
        .routes(routes!(create_sign_in_link))
}

/// Create a key. Its secret is shown this once.
#[utoipa::path(post, path = "/v1/keys", tag = "keys", request_body = NewKey, responses((status = 201, body = IssuedKey)))]
async fn create_key(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    Input(new): Input<NewKey>,
) -> Answer<(StatusCode, Shown<IssuedKey>)> {
    Ok((StatusCode::CREATED, once(engine.keys.create(&caller, new).await?.into())?))
}

/// Give a key a new secret, and end the old one. It keeps its id, and so its sessions.
#[utoipa::path(post, path = "/v1/keys/{key}/rotate", tag = "keys", request_body = Rotation, responses((status = 200, body = IssuedKey)))]
async fn rotate_key(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    segments: Segments,
    Input(rotation): Input<Rotation>,
) -> Answer<Shown<IssuedKey>> {
    let id = segments.id("key", Code::KeyNotFound)?;
    Ok(once(engine.keys.rotate(&caller, id, rotation).await?.into())?)
}

fn once(issued: IssuedKey) -> Result<Shown<IssuedKey>, Error> {
    let without_secret = serde_json::to_vec(&issued.record).map_err(Error::internal)?;
    Ok((Extension(Replayable(without_secret)), Json(issued)))
}

/// Make a one-time link that signs in to the console with this key.
#[utoipa::path(post, path = "/v1/sign-in-links", tag = "keys", responses((status = 201, body = SignInLink)))]
async fn create_sign_in_link(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
) -> Answer<(StatusCode, Shown<SignInLink>)> {
    let mut link = SignInLink { path: None, expires_at: chrono::Utc::now() + LINK_LIFETIME };
    let without_secret = serde_json::to_vec(&link).map_err(Error::internal)?;
    link.path = Some(format!("/sign-in?link={}", engine.sign_ins.link_for(&caller).await?));
    Ok((StatusCode::CREATED, (Extension(Replayable(without_secret)), Json(link))))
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
