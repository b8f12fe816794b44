//! What every request passes first: it gets an id, and a place if there is one.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::Response;
use soulkeep_core::quota;
use soulkeep_engine::Engine;
use soulkeep_engine::slots::Slots;
use tokio::sync::Semaphore;
use tracing::Instrument;
use uuid::Uuid;

use super::body::read_within;
use super::problem::Answer;

const REQUEST_ID: &str = "x-request-id";
/// Places beyond those of turns, so that a full server can still be read and administered.
const OTHER_REQUESTS: usize = 256;
const PROBES: [&str; 3] = ["/healthz", "/readyz", "/metrics"];
/// The routes that read a body before they know who sent it.
const OPEN_TO_STRANGERS: [&str; 3] = ["/hooks/", "/sign-in", "/language"];
const STRANGERS_PATIENCE: Duration = Duration::from_secs(10);
/// What such bodies have sent beyond this size comes out of `SHARED_BYTES`, which bounds their memory.
const SMALL_BODY_BYTES: usize = 64 << 10;
const SHARED_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct Front {
    engine: Arc<Engine>,
    /// By a hash of who the request says that it is from.
    places: Arc<Slots<u64, ()>>,
    hasher: RandomState,
    shared_bytes: Arc<Semaphore>,
}

impl Front {
    pub fn new(engine: &Arc<Engine>) -> Self {
        Self {
            engine: engine.clone(),
            places: Slots::new(engine.queue.max_turns() + OTHER_REQUESTS, OTHER_REQUESTS),
            hasher: RandomState::new(),
            shared_bytes: Arc::new(Semaphore::new(SHARED_BYTES)),
        }
    }
}

pub async fn admit(State(front): State<Front>, request: Request, next: Next) -> Answer<Response> {
    let (path, full) = (request.uri().path(), || front.engine.queue.over_capacity());
    if PROBES.contains(&path) {
        return Ok(next.run(request).await);
    }
    if request.method() != Method::POST || !OPEN_TO_STRANGERS.iter().any(|it| path.starts_with(it))
    {
        // A key that is made up holds its place only until it has been looked up.
        let [key, cookie] =
            [header::AUTHORIZATION, header::COOKIE].map(|it| request.headers().get(it));
        let _place =
            front.places.take(front.hasher.hash_one(key.or(cookie)), ()).ok_or_else(full)?;
        return Ok(next.run(request).await);
    }
    // A stranger gets no place until the whole body is here, however slowly it comes.
    let (route, (parts, body)) = (front.hasher.hash_one(path), request.into_parts());
    let mut held = front.shared_bytes.try_acquire_many(0).map_err(|_| full())?;
    let make_room = |bytes: usize| {
        let more = bytes.saturating_sub(SMALL_BODY_BYTES + held.num_permits());
        held.merge(front.shared_bytes.try_acquire_many(more as u32).map_err(|_| full())?);
        Ok(())
    };
    let what = "a webhook or a form";
    let body = read_within(body, quota::WEBHOOK_BYTES, what, STRANGERS_PATIENCE, make_room).await?;
    let _place = front.places.take(route, ()).ok_or_else(full)?;
    Ok(next.run(Request::from_parts(parts, body.into())).await)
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
