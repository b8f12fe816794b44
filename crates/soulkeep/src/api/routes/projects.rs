use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use soulkeep_engine::Engine;
use soulkeep_engine::page::Paging;
use soulkeep_engine::projects::NewProject;
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{Authenticated, Input, Operator, Query, Segments};
use crate::api::problem::Answer;
use crate::api::types::{Page, Project};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(register_project, list_projects)).routes(routes!(delete_project))
}

/// Register a directory that sessions may read under `project/`.
#[utoipa::path(post, path = "/v1/projects", tag = "projects", request_body = NewProject, responses((status = 201, body = Project)))]
async fn register_project(
    State(engine): State<Arc<Engine>>,
    Operator(caller): Operator,
    Input(new): Input<NewProject>,
) -> Answer<(StatusCode, Json<Project>)> {
    Ok((StatusCode::CREATED, Json(engine.projects.register(&caller, new).await?.into())))
}

/// List projects by name.
#[utoipa::path(get, path = "/v1/projects", tag = "projects", params(Paging), responses((status = 200, body = Page<Project>)))]
async fn list_projects(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Project>>> {
    Ok(Json(engine.projects.list(&caller, &paging).await?.into()))
}

/// Unregister a project. Its directory is not touched.
#[utoipa::path(delete, path = "/v1/projects/{project}", tag = "projects", responses((status = 204)))]
async fn delete_project(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    segments: Segments,
) -> Answer<StatusCode> {
    engine.projects.delete(&caller, segments.text("project")).await?;
    Ok(StatusCode::NO_CONTENT)
}
