use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use soulkeep_core::history::Revision;
use soulkeep_core::path::MemoryPath;
use soulkeep_engine::memory::{CommitQuery, Restore};
use soulkeep_engine::page::Paging;
use soulkeep_engine::{Code, Engine, Error};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{AdministeredBot, Authenticated, Input, InspectedBot, Query, Segments};
use crate::api::problem::Answer;
use crate::api::types::{BlameLine, Commit, CommitDetail, Diff, Page, Undone};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_commits))
        .routes(routes!(get_commit))
        .routes(routes!(get_diff))
        .routes(routes!(get_blame))
        .routes(routes!(restore))
        .routes(routes!(revert_commit))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Comparison {
    #[param(value_type = String)]
    from: Revision,
    /// `HEAD` unless given.
    #[param(value_type = Option<String>)]
    to: Option<Revision>,
    /// A file or a folder.
    #[param(value_type = Option<String>)]
    path: Option<MemoryPath>,
}

/// List commits, newest first.
#[utoipa::path(get, path = "/v1/bots/{bot}/commits", tag = "history", params(CommitQuery, Paging), responses((status = 200, body = Page<Commit>)))]
async fn list_commits(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    Query(query): Query<CommitQuery>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Commit>>> {
    Ok(Json(engine.history.commits(&bot, query, &paging).await?.into()))
}

/// Get a commit with its diff.
#[utoipa::path(get, path = "/v1/bots/{bot}/commits/{commit}", tag = "history", responses((status = 200, body = CommitDetail)))]
async fn get_commit(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    segments: Segments,
) -> Answer<Json<CommitDetail>> {
    Ok(Json(engine.history.commit(&bot, &commit(&segments)?).await?.into()))
}

/// Compare two revisions.
#[utoipa::path(get, path = "/v1/bots/{bot}/diff", tag = "history", params(Comparison), responses((status = 200, body = Diff)))]
async fn get_diff(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    Query(Comparison { from, to, path }): Query<Comparison>,
) -> Answer<Json<Diff>> {
    Ok(Json(
        engine
            .history
            .diff(&bot, &from, &to.unwrap_or(Revision::HEAD), path.as_ref())
            .await?
            .into(),
    ))
}

/// Get each line of a file with the commit that wrote it.
#[utoipa::path(get, path = "/v1/bots/{bot}/blame/{*path}", tag = "history", params(Paging), responses((status = 200, body = Page<BlameLine>)))]
async fn get_blame(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    segments: Segments,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<BlameLine>>> {
    Ok(Json(engine.history.blame(&bot, &segments.path()?, &paging).await?.into()))
}

/// Restore a file, a folder or the whole root, as a new commit.
#[utoipa::path(post, path = "/v1/bots/{bot}/restore", tag = "history", request_body = Restore, responses((status = 201, body = Undone), (status = 200, body = Undone)))]
async fn restore(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
    Input(restore): Input<Restore>,
) -> Answer<(StatusCode, Json<Undone>)> {
    Ok(undone(engine.history.restore(&caller, &bot, &restore).await?.into()))
}

/// Take back one commit and keep later edits, or answer 409 with the conflicts.
#[utoipa::path(post, path = "/v1/bots/{bot}/commits/{commit}/revert", tag = "history", responses((status = 201, body = Undone), (status = 200, body = Undone)))]
async fn revert_commit(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    AdministeredBot(bot): AdministeredBot,
    segments: Segments,
) -> Answer<(StatusCode, Json<Undone>)> {
    Ok(undone(engine.history.revert(&caller, &bot, &commit(&segments)?).await?.into()))
}

fn commit(segments: &Segments) -> Result<Revision, Error> {
    Revision::parse(segments.text("commit")).map_err(|_| Error::not_found(Code::CommitNotFound))
}

fn undone(undone: Undone) -> (StatusCode, Json<Undone>) {
    (if undone.changed { StatusCode::CREATED } else { StatusCode::OK }, Json(undone))
}
