//! The OpenAI-compatible routes, in which a bot is a model.

mod answer;
mod failure;
mod request;

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
pub use failure::{Failure, reword_problems};
use serde::Serialize;
use soulkeep_engine::access::Need;
use soulkeep_engine::bots::Bot;
use soulkeep_engine::{Code, Engine, Error};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::answer::Completion;
use self::request::ChatRequest;
use super::extract::{Authenticated, FollowedBot, Input, Talker};
use super::gate::OperationId;
use super::problem::Answer;

/// In a request it names the session outright; in a reply it says which one answered.
const SESSION_HEADER: &str = "x-soulkeep-session";

pub fn routes() -> OpenApiRouter<Arc<Engine>> {
    OpenApiRouter::new()
        .routes(routes!(list_models))
        .routes(routes!(get_model))
        .routes(routes!(complete_chat))
}

pub fn owns(path: &str) -> bool {
    path.starts_with("/v1/models") || path.starts_with("/v1/chat/")
}

pub fn named_session(headers: &HeaderMap) -> Option<String> {
    Some(String::from_utf8_lossy(headers.get(SESSION_HEADER)?.as_bytes()).trim().to_lowercase())
}

#[derive(Serialize, ToSchema)]
struct ModelList {
    object: &'static str,
    data: Vec<ModelEntry>,
}

#[derive(Serialize, ToSchema)]
struct ModelEntry {
    /// The bot's slug.
    id: String,
    object: &'static str,
    created: i64,
    owned_by: &'static str,
    name: String,
}

impl From<Bot> for ModelEntry {
    fn from(bot: Bot) -> Self {
        Self {
            id: bot.slug.to_string(),
            object: "model",
            created: bot.created_at.timestamp(),
            owned_by: "soulkeep",
            name: bot.name.to_string(),
        }
    }
}

/// List the bots that this key reaches, as models.
#[utoipa::path(get, path = "/v1/models", tag = "openai", responses((status = 200, body = ModelList)))]
async fn list_models(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
) -> Answer<Json<ModelList>> {
    let data = engine.bots.reached(&caller).await?.into_iter().map(ModelEntry::from).collect();
    Ok(Json(ModelList { object: "list", data }))
}

/// Get a bot as a model.
#[utoipa::path(get, path = "/v1/models/{bot}", tag = "openai", responses((status = 200, body = ModelEntry)))]
async fn get_model(FollowedBot(bot): FollowedBot) -> Json<ModelEntry> {
    Json(bot.into())
}

/// Talk to a bot in OpenAI's shapes.
///
/// A history at which one of this key's and this `user`'s sessions stands continues it. Any other starts a new one.
#[utoipa::path(post, path = "/v1/chat/completions", tag = "openai", request_body = ChatRequest,
    params(("X-Soulkeep-Session" = Option<String>, Header, description = "The id of the session to continue, whatever the history")),
    responses((status = 200, content((Completion = "application/json"), (String = "text/event-stream")))),
)]
async fn complete_chat(
    State(engine): State<Arc<Engine>>,
    Talker(caller): Talker,
    headers: HeaderMap,
    operation: Option<Extension<OperationId>>,
    Input(request): Input<ChatRequest>,
) -> Answer<Response> {
    let bot = engine.bots.get(&caller, &request.model, Need::Talk).await?;
    let named = named_session(&headers)
        .map(|id| id.parse().map_err(|_| Error::not_found(Code::SessionNotFound)));
    let resent = request.resent(named.transpose()?)?;
    let watch = engine
        .turns
        .accept_resent(&caller, &bot, resent, operation.map(|Extension(OperationId(id))| id.into()))
        .await?;
    if request.stream == Some(true) {
        let session = [(SESSION_HEADER, watch.turn().session_id.to_string())];
        return Ok((
            session,
            answer::stream(watch, request.model.clone(), request.wants_usage()).await?,
        )
            .into_response());
    }
    let turn = answer::completed(watch.outcome().await?)?;
    Ok(([(SESSION_HEADER, turn.session_id.to_string())], Json(Completion::of(turn, request.model)))
        .into_response())
}
