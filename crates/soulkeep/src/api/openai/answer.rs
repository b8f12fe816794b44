//! A turn as a completion, whole or in chunks.

use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};
use soulkeep_engine::turns::{Turn, TurnEvent, TurnStatus, TurnUpdate, TurnWatch};
use soulkeep_engine::{Code, Error};
use utoipa::ToSchema;

use super::Failure;
use crate::api::problem::Problem;

/// A turn that fails within this time gets an HTTP status, which more clients show than an event.
const STATUS_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize, ToSchema)]
pub struct Completion {
    id: String,
    object: &'static str,
    created: i64,
    model: String,
    choices: Vec<Choice>,
    usage: CompletionUsage,
}

#[derive(Serialize, ToSchema)]
struct Choice {
    index: u32,
    message: ChoiceMessage,
    finish_reason: &'static str,
}

#[derive(Serialize, ToSchema)]
struct ChoiceMessage {
    role: &'static str,
    content: String,
}

#[derive(Serialize, ToSchema)]
struct CompletionUsage {
    prompt_tokens: i64,
    completion_tokens: i64,
    total_tokens: i64,
    prompt_tokens_details: PromptDetails,
}

#[derive(Serialize, ToSchema)]
struct PromptDetails {
    cached_tokens: i64,
}

impl Completion {
    pub fn of(turn: Turn, model: String) -> Self {
        let (id, usage, finish_reason) = (completion_id(&turn), usage(&turn), finish_reason(&turn));
        let message = ChoiceMessage { role: "assistant", content: turn.reply.unwrap_or_default() };
        let choices = vec![Choice { index: 0, message, finish_reason }];
        Self {
            id,
            object: "chat.completion",
            created: turn.created_at.timestamp(),
            model,
            choices,
            usage,
        }
    }
}

pub fn completed(turn: Turn) -> Result<Turn, Error> {
    match turn.status {
        TurnStatus::Done => Ok(turn),
        _ => Err(Error::new(Code::Cancelled, "the turn was cancelled before the bot had answered")),
    }
}

pub async fn stream(
    mut watch: TurnWatch,
    model: String,
    with_usage: bool,
) -> Result<Response, Error> {
    let turn = watch.turn();
    let frame = json!({"id": completion_id(turn), "object": "chat.completion.chunk", "created": turn.created_at.timestamp(), "model": model});
    let chunks = Chunks { frame, with_usage, text: Relay::default() };
    let first = tokio::time::timeout(STATUS_PATIENCE, watch.next()).await.ok().transpose()?;
    let opening = chunks.choice(json!({"role": "assistant", "content": ""}), None);
    let rest = stream::unfold(Some((watch, chunks, first)), async |state| {
        let (mut watch, mut chunks, first) = state?;
        let update = match first {
            Some(first) => Ok(first),
            None => watch.next().await,
        };
        Some(match update {
            Ok(TurnUpdate::Event(event)) => {
                (Vec::from_iter(chunks.delta(event)), Some((watch, chunks, None)))
            }
            Ok(TurnUpdate::Over(turn)) => (chunks.ending(completed(*turn)), None),
            Err(error) => (chunks.ending(Err(error)), None),
        })
    });
    let lines = stream::iter([opening]).chain(rest.flat_map(stream::iter));
    let events = lines.map(|line| Ok::<_, axum::Error>(Event::default().data(line)));
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default()))
        .into_response())
}

struct Chunks {
    /// What every chunk has.
    frame: Value,
    with_usage: bool,
    text: Relay,
}

impl Chunks {
    fn delta(&mut self, event: TurnEvent) -> Option<String> {
        let content = self.text.take(event).filter(|content| !content.is_empty())?;
        Some(self.choice(json!({"content": content}), None))
    }

    fn ending(&self, turn: Result<Turn, Error>) -> Vec<String> {
        let last = match turn {
            Ok(turn) => {
                let mut tally = self.frame.clone();
                (tally["choices"], tally["usage"]) = (json!([]), json!(usage(&turn)));
                [self.choice(json!({}), Some(finish_reason(&turn)))]
                    .into_iter()
                    .chain(self.with_usage.then(|| tally.to_string()))
                    .collect()
            }
            Err(error) => vec![json!(Failure::from(Problem::from(error))).to_string()],
        };
        [last, vec!["[DONE]".to_owned()]].concat()
    }

    fn choice(&self, delta: Value, finish_reason: Option<&str>) -> String {
        let mut chunk = self.frame.clone();
        chunk["choices"] = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
        chunk.to_string()
    }
}

/// These streams cannot take text back. After a retried call, what the client has is not sent
/// again; if the new attempt says something else, it follows as a new paragraph.
#[derive(Default)]
struct Relay {
    sent: String,
    standing: String,
    /// Where in `standing` the latest attempt began.
    attempt: usize,
}

impl Relay {
    fn take(&mut self, event: TurnEvent) -> Option<String> {
        match event {
            TurnEvent::Delta { text } => self.standing += &text,
            TurnEvent::Reset { text } => (self.attempt, self.standing) = (text.len(), text),
            TurnEvent::Tool(_) => {}
        }
        if self.sent.starts_with(&self.standing) {
            return None;
        }
        let news = match self.standing.strip_prefix(&self.sent) {
            Some(rest) => rest.to_owned(),
            None => format!("\n\n{}", self.standing[self.attempt..].trim_start()),
        };
        self.sent.clone_from(&self.standing);
        Some(news)
    }
}

fn finish_reason(turn: &Turn) -> &'static str {
    if turn.cut_short { "length" } else { "stop" }
}

fn completion_id(turn: &Turn) -> String {
    format!("chatcmpl-{}", turn.id)
}

fn usage(Turn { usage, .. }: &Turn) -> CompletionUsage {
    CompletionUsage {
        prompt_tokens: usage.input_tokens,
        completion_tokens: usage.output_tokens,
        total_tokens: usage.input_tokens.saturating_add(usage.output_tokens),
        prompt_tokens_details: PromptDetails { cached_tokens: usage.cached_tokens },
    }
}
