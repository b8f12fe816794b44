use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use chrono::Utc;
use serde_json::Value;
use soulkeep_core::quota;
use soulkeep_engine::channels::Webhook;
use soulkeep_engine::{Code, Engine};
use utoipa_axum::routes;

use super::Routes;
use crate::api::body::{check_json, read_body};
use crate::api::extract::Segments;
use crate::api::problem::Answer;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(receive_webhook))
}

/// Where a chat platform delivers its events. They carry the platform's signature, and no key.
#[utoipa::path(post, path = "/hooks/{channel}", tag = "channels", request_body = Object, responses((status = 200, body = Value)))]
async fn receive_webhook(
    State(engine): State<Arc<Engine>>,
    segments: Segments,
    headers: HeaderMap,
    body: Body,
) -> Answer<Json<Value>> {
    let channel = segments.id("channel", Code::ChannelNotFound)?;
    let body = check_json(read_body(body, quota::WEBHOOK_BYTES, "a webhook").await?)?;
    // A task of its own, so that a platform that hangs up does not leave a stored message unstarted.
    let receive = async move {
        engine
            .receiver
            .receive_webhook(channel, &Webhook { headers: &headers, body: &body, now: Utc::now() })
            .await
    };
    Ok(Json(tokio::spawn(receive).await.map_err(soulkeep_engine::Error::internal)??))
}
