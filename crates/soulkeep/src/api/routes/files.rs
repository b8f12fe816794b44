use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use soulkeep_core::history::Revision;
use soulkeep_core::names::CommitMessage;
use soulkeep_core::quota;
use soulkeep_engine::Engine;
use soulkeep_engine::memory::{FileContent, FileWrite, Move};
use soulkeep_engine::page::Paging;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::api::body::read_body;
use crate::api::conditions::{etag, precondition, tags};
use crate::api::extract::{AdministeredBot, Authenticated, Input, InspectedBot, Query, Segments};
use crate::api::problem::Answer;
use crate::api::types::{FileList, FilesMoved, Written};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_files))
        .routes(routes!(get_file, put_file, delete_file))
        .routes(routes!(move_files))
}

/// Any bytes, for the OpenAPI document.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct Binary(#[expect(dead_code, reason = "only its schema is used")] Vec<u8>);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct WriteOptions {
    /// The commit's message.
    #[param(value_type = Option<String>)]
    message: Option<CommitMessage>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Merging {
    /// If the file has changed since the version in `If-Match`, keep both changes. The 412 then
    /// comes only for the same lines, and has `conflicts`.
    merge: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct At {
    /// A commit. Without it, the present.
    #[param(value_type = Option<String>)]
    rev: Option<Revision>,
}

/// List a bot's files, pinned first. Without `limit`, the list is whole.
#[utoipa::path(get, path = "/v1/bots/{bot}/files", tag = "files", params(At, Paging), responses((status = 200, body = FileList)))]
async fn list_files(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    Query(at): Query<At>,
    Query(paging): Query<Paging>,
) -> Answer<Json<FileList>> {
    Ok(Json(engine.files.list(&bot, at.rev.as_ref(), &paging).await?.into()))
}

/// Get a file's bytes, exactly as stored.
#[utoipa::path(get, path = "/v1/bots/{bot}/files/{*path}", tag = "files", params(At), responses(
    (status = 200, content((String = "text/plain"), (Binary = "application/octet-stream")), headers(("ETag" = String))),
    (status = 304, description = "It matches If-None-Match"),
))]
async fn get_file(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    segments: Segments,
    Query(at): Query<At>,
    headers: HeaderMap,
) -> Answer<Response> {
    let FileContent { entry, bytes } =
        engine.files.read(&bot, &segments.path()?, at.rev.as_ref()).await?;
    let common = [
        (header::ETAG, etag(entry.blob)),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".into()),
    ];
    if tags(&headers, header::IF_NONE_MATCH).is_some_and(|cached| cached.include(entry.blob)) {
        return Ok((StatusCode::NOT_MODIFIED, common).into_response());
    }
    // Whatever a file is called, it is never served as something that a browser would run.
    if !bytes.contains(&0) && str::from_utf8(&bytes).is_ok() {
        return Ok(
            (common, [(header::CONTENT_TYPE, "text/plain; charset=utf-8")], bytes).into_response()
        );
    }
    let name = utf8_percent_encode(entry.path.file_name(), NON_ALPHANUMERIC);
    Ok((
        common,
        [(header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}"))],
        bytes,
    )
        .into_response())
}

/// Write a file as one commit.
#[utoipa::path(put, path = "/v1/bots/{bot}/files/{*path}", tag = "files",
    params(WriteOptions, Merging, ("If-Match" = Option<String>, Header, nullable = false), ("If-None-Match" = Option<String>, Header, nullable = false)),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 200, body = Written), (status = 201, body = Written)),
)]
async fn put_file(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
    (Query(WriteOptions { message }), Query(Merging { merge })): (
        Query<WriteOptions>,
        Query<Merging>,
    ),
    headers: HeaderMap,
    body: Body,
) -> Answer<Response> {
    let path = segments.path()?;
    let content = Some(read_body(body, quota::FILE_BYTES, "a file").await?.into());
    let written = engine
        .files
        .write(
            &caller,
            &bot,
            &FileWrite {
                path,
                content,
                message,
                precondition: precondition(&headers),
                merge: merge == Some(true),
            },
        )
        .await?;
    let status = if written.created { StatusCode::CREATED } else { StatusCode::OK };
    let etag = written.file.as_ref().map(|file| (header::ETAG, etag(file.blob)));
    Ok((status, AppendHeaders(etag), Json(Written::from(written))).into_response())
}

/// Delete a file as one commit.
#[utoipa::path(delete, path = "/v1/bots/{bot}/files/{*path}", tag = "files",
    params(WriteOptions, ("If-Match" = Option<String>, Header, nullable = false)),
    responses((status = 200, body = Written)),
)]
async fn delete_file(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
    Query(WriteOptions { message }): Query<WriteOptions>,
    headers: HeaderMap,
) -> Answer<Json<Written>> {
    let write = FileWrite {
        path: segments.path()?,
        content: None,
        message,
        precondition: precondition(&headers),
        merge: false,
    };
    Ok(Json(engine.files.write(&caller, &bot, &write).await?.into()))
}

/// Move or rename a file or a folder, as one commit. History and blame follow, and no file is replaced.
#[utoipa::path(post, path = "/v1/bots/{bot}/move", tag = "files", request_body = Move, responses((status = 200, body = FilesMoved)))]
async fn move_files(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
    Input(asked): Input<Move>,
) -> Answer<Json<FilesMoved>> {
    Ok(Json(engine.files.move_path(&caller, &bot, &asked).await?.into()))
}
