//! What every request passes first: it gets an id, and a place if there is one.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use soulkeep_engine::Engine;
use tokio::sync::Semaphore;
use tracing::Instrument;
use uuid::Uuid;

use super::problem::Problem;

const REQUEST_ID: &str = "x-request-id";
/// Places beyond those of turns, so that a full server can still be read and administered.
const OTHER_REQUESTS: usize = 256;
const PROBES: [&str; 3] = ["/healthz", "/readyz", "/metrics"];

#[derive(Clone)]
pub struct Front {
    engine: Arc<Engine>,
    places: Arc<Semaphore>,
}

impl Front {
    pub fn new(engine: &Arc<Engine>) -> Self {
        Self {
            engine: engine.clone(),
            places: Arc::new(Semaphore::new(engine.queue.max_turns() + OTHER_REQUESTS)),
        }
    }
}

pub async fn admit(State(front): State<Front>, request: Request, next: Next) -> Response {
    let place = front.places.try_acquire();
    if place.is_err() && !PROBES.contains(&request.uri().path()) {
        return Problem::from(front.engine.queue.over_capacity()).into_response();
    }
    next.run(request).await
}

/// A proxy's id is kept if it is plain enough for a log.
pub async fn identify(request: Request, next: Next) -> Response {
    let plain = |id: &&str| {
        (1..=128).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let given = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok()).filter(plain);
    let id = given.map_or_else(|| Uuid::now_v7().to_string(), str::to_owned);
    // The query is left out, as it may hold what a person wrote.
    let span = tracing::error_span!("request", request_id = id, method = %request.method(), path = request.uri().path());
    let mut response = next.run(request).instrument(span.clone()).await;
    // A JSON line lists the spans that are entered, and not a parent that is only named.
    span.in_scope(|| tracing::debug!(status = response.status().as_u16(), "answered"));
    response.headers_mut().extend(
        HeaderValue::try_from(id).map(|id| (axum::http::HeaderName::from_static(REQUEST_ID), id)),
    );
    response
}
