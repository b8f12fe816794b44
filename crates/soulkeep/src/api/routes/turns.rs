use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::{StreamExt, stream};
use soulkeep_engine::page::Paging;
use soulkeep_engine::turns::{NewTurn, Retry, ToolResults, TurnWatch};
use soulkeep_engine::{Code, Engine};
use utoipa_axum::routes;

use super::Routes;
use crate::api::body::event_stream;
use crate::api::extract::{Authenticated, FollowedSession, Input, JoinedSession, Query, Segments};
use crate::api::gate::OperationId;
use crate::api::problem::Answer;
use crate::api::types::{Page, SessionActivity, StreamEvent, Turn};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_turn, list_turns))
        .routes(routes!(get_turn))
        .routes(routes!(retry_turn))
        .routes(routes!(give_tool_results))
        .routes(routes!(get_activity))
        .routes(routes!(cancel_turn))
        .routes(routes!(cancel_running_turn))
}

/// Send a message and get the reply.
///
/// With `stream`, the events are `accepted`, `delta`, `tool`, `reset`, and last `done` or `error`.
#[utoipa::path(post, path = "/v1/sessions/{session}/turns", tag = "turns", request_body = NewTurn,
    responses((status = 200, content((Turn = "application/json"), (String = "text/event-stream")))),
)]
async fn create_turn(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    JoinedSession(conversation): JoinedSession,
    operation: Option<Extension<OperationId>>,
    Input(new): Input<NewTurn>,
) -> Answer<Response> {
    let stream = new.stream == Some(true);
    let watch = engine
        .turns
        .accept(&caller, conversation, new, operation.map(|Extension(OperationId(id))| id.into()))
        .await?;
    answer(watch, stream).await
}

/// Do the session's last turn again, with new text if it is given.
///
/// The answer is a new turn, as for a message. The old one's memory commits stay.
#[utoipa::path(post, path = "/v1/sessions/{session}/turns/{turn}/retry", tag = "turns", request_body = Retry,
    responses((status = 200, content((Turn = "application/json"), (String = "text/event-stream")))),
)]
async fn retry_turn(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    JoinedSession(conversation): JoinedSession,
    operation: Option<Extension<OperationId>>,
    segments: Segments,
    Input(Retry { text, stream }): Input<Retry>,
) -> Answer<Response> {
    let turn = segments.id("turn", Code::TurnNotFound)?;
    let operation = operation.map(|Extension(OperationId(id))| id.into());
    let watch = engine.turns.retry(&caller, conversation, turn, text, operation).await?;
    answer(watch, stream == Some(true)).await
}

/// Give a turn that is `awaiting_tools` the results of its `tool_calls`.
///
/// The answer is the same turn, as for a message. It may wait again.
#[utoipa::path(post, path = "/v1/sessions/{session}/turns/{turn}/tool-results", tag = "turns", request_body = ToolResults,
    responses((status = 200, content((Turn = "application/json"), (String = "text/event-stream")))),
)]
async fn give_tool_results(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    JoinedSession(conversation): JoinedSession,
    operation: Option<Extension<OperationId>>,
    segments: Segments,
    Input(ToolResults { results, stream }): Input<ToolResults>,
) -> Answer<Response> {
    let turn = segments.id("turn", Code::TurnNotFound)?;
    let operation = operation.map(|Extension(OperationId(id))| id.into());
    let watch = engine.turns.resume(&caller, &conversation, turn, &results, operation).await?;
    answer(watch, stream == Some(true)).await
}

async fn answer(watch: TurnWatch, stream: bool) -> Answer<Response> {
    Ok(if stream {
        events(watch)
    } else {
        Json(Turn::from(watch.outcome().await?)).into_response()
    })
}

pub fn events(watch: TurnWatch) -> Response {
    let accepted = StreamEvent::Accepted(Box::new(watch.turn().clone().into()));
    let rest = stream::unfold(Some(watch), |watch| async move {
        let mut watch = watch?;
        let event =
            watch.next().await.map_or_else(|error| StreamEvent::Error(error.into()), Into::into);
        let watch = (!event.is_last()).then_some(watch);
        Some((event, watch))
    });
    let events = stream::iter([accepted])
        .chain(rest)
        .map(|event| Event::default().event(event.name()).json_data(event));
    event_stream(events)
}

/// List a session's turns, oldest first.
#[utoipa::path(get, path = "/v1/sessions/{session}/turns", tag = "turns", params(Paging), responses((status = 200, body = Page<Turn>)))]
async fn list_turns(
    State(engine): State<Arc<Engine>>,
    FollowedSession(conversation): FollowedSession,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Turn>>> {
    Ok(Json(engine.turns.list(&conversation.session, &paging).await?.into()))
}

/// Get a turn.
#[utoipa::path(get, path = "/v1/sessions/{session}/turns/{turn}", tag = "turns", responses((status = 200, body = Turn)))]
async fn get_turn(
    State(engine): State<Arc<Engine>>,
    FollowedSession(conversation): FollowedSession,
    segments: Segments,
) -> Answer<Json<Turn>> {
    Ok(Json(
        engine
            .turns
            .get(&conversation.session, segments.id("turn", Code::TurnNotFound)?)
            .await?
            .into(),
    ))
}

/// Get what a session is busy with, and the reply so far.
#[utoipa::path(get, path = "/v1/sessions/{session}/activity", tag = "turns", responses((status = 200, body = SessionActivity)))]
async fn get_activity(
    State(engine): State<Arc<Engine>>,
    FollowedSession(conversation): FollowedSession,
) -> Answer<Json<SessionActivity>> {
    Ok(Json(engine.turns.activity(&conversation.session).await?.into()))
}

/// Cancel a queued, running or waiting turn. One that is over stays as it is.
#[utoipa::path(post, path = "/v1/sessions/{session}/turns/{turn}/cancel", tag = "turns", responses((status = 200, body = Turn)))]
async fn cancel_turn(
    State(engine): State<Arc<Engine>>,
    JoinedSession(conversation): JoinedSession,
    segments: Segments,
) -> Answer<Response> {
    let turn = segments.id("turn", Code::TurnNotFound)?;
    Ok(cancelled(engine.turns.cancel(&conversation.session, Some(turn)).await?.map(Into::into)))
}

/// Cancel whichever turn or compaction is running in a session.
#[utoipa::path(post, path = "/v1/sessions/{session}/cancel", tag = "turns",
    responses((status = 200, body = Turn), (status = 204, description = "It was a compaction")),
)]
async fn cancel_running_turn(
    State(engine): State<Arc<Engine>>,
    JoinedSession(conversation): JoinedSession,
) -> Answer<Response> {
    Ok(cancelled(engine.turns.cancel(&conversation.session, None).await?.map(Into::into)))
}

fn cancelled(turn: Option<Turn>) -> Response {
    turn.map_or_else(|| StatusCode::NO_CONTENT.into_response(), |turn| Json(turn).into_response())
}
