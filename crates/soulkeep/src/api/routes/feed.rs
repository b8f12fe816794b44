use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response, sse};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use soulkeep_engine::Engine;
use soulkeep_engine::feed::FeedStream;
use soulkeep_engine::page::Paging;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::api::body::event_stream;
use crate::api::extract::{Authenticated, Query};
use crate::api::problem::{Answer, Problem};
use crate::api::types::{Event, EventPage};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_events))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct EventFilter {
    /// Only this bot's: a slug or an id.
    bot: Option<String>,
}

/// List what has happened in the last 7 days, oldest first. A chat key sees only its own sessions.
///
/// The cursor `latest` starts from now. With `Accept: text/event-stream`, the answer goes on as events happen.
#[utoipa::path(get, path = "/v1/events", tag = "events",
    params(EventFilter, Paging, ("Last-Event-ID" = Option<String>, Header, nullable = false, description = "In place of `cursor`")),
    responses((status = 200, content((EventPage = "application/json"), (String = "text/event-stream")))),
)]
async fn list_events(
    State(engine): State<Arc<Engine>>,
    Authenticated(caller): Authenticated,
    headers: HeaderMap,
    Query(EventFilter { bot }): Query<EventFilter>,
    Query(mut paging): Query<Paging>,
) -> Answer<Response> {
    let text = |name: &str| Some(String::from_utf8_lossy(headers.get(name)?.as_bytes()));
    paging.cursor =
        text("last-event-id").filter(|id| !id.is_empty()).map(Into::into).or(paging.cursor);
    if text(header::ACCEPT.as_str()).is_some_and(|types| types.contains("text/event-stream")) {
        return Ok(follow(engine.feed.stream(&caller, bot.as_deref(), &paging).await?));
    }
    let page = engine.feed.page(&caller, bot.as_deref(), &paging).await?;
    Ok(Json(EventPage::from(page)).into_response())
}

fn follow(feed: FeedStream) -> Response {
    // So that a client that reconnects before the first event misses none.
    let start = Ok(sse::Event::default().id(feed.cursor().to_string()));
    let rest = stream::unfold(Some(feed), async |feed| {
        let mut feed = feed?;
        let frame = |event: Event| {
            sse::Event::default().id(&event.id).event(&event.r#type).json_data(&event)
        };
        Some(match feed.next().await {
            Ok(events) => (events.into_iter().map(Event::from).map(frame).collect(), Some(feed)),
            Err(error) => {
                (vec![sse::Event::default().event("error").json_data(Problem::from(error))], None)
            }
        })
    });
    event_stream(stream::iter([start]).chain(rest.flat_map(stream::iter)))
}
