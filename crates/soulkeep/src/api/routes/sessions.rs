use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use soulkeep_core::names::Prose;
use soulkeep_engine::page::Paging;
use soulkeep_engine::sessions::{Appended, MessageOrder, NewSession, SessionFilter, SessionPatch};
use soulkeep_engine::{Code, Engine};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::api::extract::{
    AddressedBot, AdministeredBot, Authenticated, FollowedBot, FollowedSession, Input,
    InspectedBot, JoinedSession, Query, Segments,
};
use crate::api::problem::Answer;
use crate::api::types::{
    Page, QueuedCompaction, QueuedCompactions, SessionView, SnapshotView, StoredMessage, ToolAnswer,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_session, list_sessions))
        .routes(routes!(get_session, patch_session, delete_session))
        .routes(routes!(preview_prompt))
        .routes(routes!(get_snapshot))
        .routes(routes!(list_messages, append_messages))
        .routes(routes!(get_message))
        .routes(routes!(call_tool))
        .routes(routes!(compact_session))
        .routes(routes!(compact_stale_sessions))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct WhichEpoch {
    /// The current one unless given.
    epoch: Option<i32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Ordering {
    #[param(inline)]
    order: Option<MessageOrder>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CompactionRequest {
    /// Used in place of a summary by the model.
    summary: Option<Prose>,
}

/// Open a session, which freezes its snapshot.
#[utoipa::path(post, path = "/v1/bots/{bot}/sessions", tag = "sessions", request_body = NewSession, responses((status = 201, body = SessionView)))]
async fn create_session(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    AddressedBot(bot): AddressedBot,
    Input(new): Input<NewSession>,
) -> Answer<(StatusCode, Json<SessionView>)> {
    Ok((StatusCode::CREATED, Json(engine.sessions.open(&caller, &bot, new).await?.into())))
}

/// List a bot's sessions, newest first unless `order` is given. A chat key sees only its own.
#[utoipa::path(get, path = "/v1/bots/{bot}/sessions", tag = "sessions", params(SessionFilter, Paging), responses((status = 200, body = Page<SessionView>)))]
async fn list_sessions(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    FollowedBot(bot): FollowedBot,
    Query(filter): Query<SessionFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<SessionView>>> {
    Ok(Json(engine.sessions.list(&caller, &bot, &filter, &paging).await?.into()))
}

/// Get a session, with what has changed since its snapshot.
#[utoipa::path(get, path = "/v1/sessions/{session}", tag = "sessions", responses((status = 200, body = SessionView)))]
async fn get_session(
    State(engine): State<Arc<Engine>>,
    FollowedSession(conversation): FollowedSession,
) -> Answer<Json<SessionView>> {
    Ok(Json(engine.sessions.view(conversation).await?.into()))
}

/// Change a session's title or metadata.
#[utoipa::path(patch, path = "/v1/sessions/{session}", tag = "sessions", request_body = SessionPatch, responses((status = 200, body = SessionView)))]
async fn patch_session(
    State(engine): State<Arc<Engine>>,
    JoinedSession(conversation): JoinedSession,
    Input(patch): Input<SessionPatch>,
) -> Answer<Json<SessionView>> {
    Ok(Json(engine.sessions.patch(conversation, patch).await?.into()))
}

/// Erase a session and its messages. Its memory commits stay.
#[utoipa::path(delete, path = "/v1/sessions/{session}", tag = "sessions", responses((status = 204)))]
async fn delete_session(
    State(engine): State<Arc<Engine>>,
    JoinedSession(conversation): JoinedSession,
) -> Answer<StatusCode> {
    engine.sessions.delete(&conversation.session).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Get the snapshot that a new session would get.
#[utoipa::path(get, path = "/v1/bots/{bot}/prompt", tag = "sessions", params(NewSession), responses((status = 200, body = SnapshotView)))]
async fn preview_prompt(
    State(engine): State<Arc<Engine>>,
    InspectedBot(bot): InspectedBot,
    Query(new): Query<NewSession>,
) -> Answer<Json<SnapshotView>> {
    Ok(Json(engine.snapshots.preview(&bot, new).await?.into()))
}

/// Get exactly what the model is given, with the size of each layer.
#[utoipa::path(get, path = "/v1/sessions/{session}/snapshot", tag = "sessions", params(WhichEpoch), responses((status = 200, body = SnapshotView)))]
async fn get_snapshot(
    State(engine): State<Arc<Engine>>,
    FollowedSession(conversation): FollowedSession,
    Query(which): Query<WhichEpoch>,
) -> Answer<Json<SnapshotView>> {
    Ok(Json(engine.snapshots.get(&conversation.session, which.epoch).await?.into()))
}

/// List the messages of every epoch, oldest first unless `order` is given.
#[utoipa::path(get, path = "/v1/sessions/{session}/messages", tag = "sessions", params(Ordering, Paging), responses((status = 200, body = Page<StoredMessage>)))]
async fn list_messages(
    State(engine): State<Arc<Engine>>,
    FollowedSession(conversation): FollowedSession,
    Query(Ordering { order }): Query<Ordering>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<StoredMessage>>> {
    Ok(Json(engine.transcripts.list(&conversation.session, order, &paging).await?.into()))
}

/// Get one message, such as the one that a commit names as its cause.
#[utoipa::path(get, path = "/v1/sessions/{session}/messages/{message}", tag = "sessions", responses((status = 200, body = StoredMessage)))]
async fn get_message(
    State(engine): State<Arc<Engine>>,
    FollowedSession(conversation): FollowedSession,
    segments: Segments,
) -> Answer<Json<StoredMessage>> {
    Ok(Json(
        engine
            .transcripts
            .message(&conversation.session, segments.id("message", Code::MessageNotFound)?)
            .await?
            .into(),
    ))
}

/// Append messages without calling a model.
#[utoipa::path(post, path = "/v1/sessions/{session}/messages", tag = "sessions", request_body = Appended, responses((status = 201, body = Page<StoredMessage>)))]
async fn append_messages(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    JoinedSession(conversation): JoinedSession,
    Input(appended): Input<Appended>,
) -> Answer<(StatusCode, Json<Page<StoredMessage>>)> {
    Ok((
        StatusCode::CREATED,
        Json(Page::whole(engine.transcripts.append(&caller, &conversation, appended).await?)),
    ))
}

/// Run one of the bot's tools with the session's rights.
#[utoipa::path(post, path = "/v1/sessions/{session}/tools/{name}", tag = "sessions", request_body = Object, responses((status = 200, body = ToolAnswer)))]
async fn call_tool(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    JoinedSession(conversation): JoinedSession,
    segments: Segments,
    Input(arguments): Input<Value>,
) -> Answer<Json<ToolAnswer>> {
    Ok(Json(
        engine
            .tools
            .call(&caller, &conversation, segments.text("name"), &arguments.to_string())
            .await?
            .into(),
    ))
}

/// Compact a session, which opens an epoch with a fresh snapshot.
#[utoipa::path(post, path = "/v1/sessions/{session}/compact", tag = "sessions", request_body = CompactionRequest, responses((status = 200, body = SessionView)))]
async fn compact_session(
    State(engine): State<Arc<Engine>>,
    JoinedSession(conversation): JoinedSession,
    Input(request): Input<CompactionRequest>,
) -> Answer<Json<SessionView>> {
    Ok(Json(engine.compaction.request(&conversation, request.summary).await?.into()))
}

/// Queue a compaction in each of a bot's stale sessions.
#[utoipa::path(post, path = "/v1/bots/{bot}/compact", tag = "sessions", responses((status = 202, body = QueuedCompactions)))]
async fn compact_stale_sessions(
    State(engine): State<Arc<Engine>>,
    AdministeredBot(bot): AdministeredBot,
) -> Answer<(StatusCode, Json<QueuedCompactions>)> {
    let stale = engine.compaction.request_for_stale(&bot).await?;
    let items =
        stale.queued.into_iter().map(|session_id| QueuedCompaction { session_id }).collect();
    let queued = QueuedCompactions { items, next_cursor: None, continues: stale.continues };
    Ok((StatusCode::ACCEPTED, Json(queued)))
}
