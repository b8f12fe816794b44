use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use soulkeep_engine::Engine;
use utoipa_axum::routes;

use super::Routes;
use crate::api::problem::Answer;
use crate::api::types::Health;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(healthz)).routes(routes!(readyz)).routes(routes!(metrics))
}

/// Whether the process is up.
#[utoipa::path(get, path = "/healthz", tag = "health", responses((status = 200, body = Health)))]
async fn healthz() -> Json<Health> {
    Json(Health { status: "ok".to_owned() })
}

/// Whether the server reaches its database and takes work.
#[utoipa::path(get, path = "/readyz", tag = "health", responses((status = 200, body = Health)))]
async fn readyz(State(engine): State<Arc<Engine>>) -> Answer<Json<Health>> {
    engine.health.check_ready().await?;
    Ok(healthz().await)
}

/// This server's figures, for Prometheus.
#[utoipa::path(get, path = "/metrics", tag = "health", responses((status = 200, body = String, content_type = "application/openmetrics-text")))]
async fn metrics(State(engine): State<Arc<Engine>>) -> Answer<impl IntoResponse> {
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        engine.health.metrics().await?,
    ))
}
