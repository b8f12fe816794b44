//! A turn as a completion, whole or in chunks.

use std::time::Duration;

use axum::response::Response;
use axum::response::sse::Event;
use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};
use soulkeep_core::transcript::Usage;
use soulkeep_engine::front_end_tasks;
use soulkeep_engine::turns::{
    BREAK, Turn, TurnEvent, TurnStatus, TurnUpdate, TurnWatch, earlier_reply,
};
use soulkeep_engine::{Code, Error};
use utoipa::ToSchema;

use super::Failure;
use super::tools::ChatCall;
use crate::api::body::event_stream;
use crate::api::problem::Problem;

/// A turn that fails within this time gets an HTTP status, which more clients show than an event.
const STATUS_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize, ToSchema)]
pub struct Completion {
    id: String,
    object: &'static str,
    created: i64,
    model: String,
    #[schema(value_type = Vec<Choice>)]
    choices: [Choice; 1],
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
    /// Empty if there are only calls.
    content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ChatCall>,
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
    /// What the turn has said and used since it was last given results.
    pub fn of(turn: Turn, model: String) -> Result<Self, Error> {
        if !matches!(turn.status, TurnStatus::Done | TurnStatus::AwaitingTools) {
            return Err(Error::new(
                Code::Cancelled,
                "the turn was cancelled before the bot had answered",
            ));
        }
        let (reply, earlier) = (turn.reply.as_deref().unwrap_or_default(), earlier_reply(&turn));
        let content = match &reply[earlier.len()..] {
            rest if earlier.is_empty() => rest,
            rest => rest.strip_prefix(BREAK).unwrap_or(rest),
        };
        let (id, created, content) =
            (completion_id(&turn), turn.created_at.timestamp(), content.to_owned());
        let (all, before) = (turn.usage, turn.options.resumed.usage);
        let usage = Usage {
            input_tokens: all.input_tokens - before.input_tokens,
            cached_tokens: all.cached_tokens - before.cached_tokens,
            output_tokens: all.output_tokens - before.output_tokens,
        };
        let choices = [Choice::new(
            content,
            turn.tool_calls.into_iter().map(Into::into).collect(),
            turn.cut_short,
        )];
        Ok(Self { id, object: "chat.completion", created, model, choices, usage: usage.into() })
    }

    pub fn of_task(done: front_end_tasks::Completion, model: String) -> Self {
        Self {
            id: format!("chatcmpl-{}", uuid::Uuid::now_v7()),
            object: "chat.completion",
            created: chrono::Utc::now().timestamp(),
            model,
            choices: [Choice::new(done.answer.text, Vec::new(), done.cut_short)],
            usage: done.usage.into(),
        }
    }

    /// For a client that asked for a stream of what is already whole.
    pub fn in_chunks(self, with_usage: bool) -> Response {
        let chunks = Chunks::new(&self.id, self.created, &self.model, with_usage);
        let first = chunks.choice(json!(self.choices[0].message), None);
        lines(stream::iter([vec![first], chunks.ending(Ok(self))].concat()))
    }
}

impl Choice {
    fn new(content: String, tool_calls: Vec<ChatCall>, cut_short: bool) -> Self {
        let finish_reason = match (tool_calls.is_empty(), cut_short) {
            (false, _) => "tool_calls",
            (true, true) => "length",
            (true, false) => "stop",
        };
        Self {
            index: 0,
            message: ChoiceMessage { role: "assistant", content, tool_calls },
            finish_reason,
        }
    }
}

impl From<Usage> for CompletionUsage {
    fn from(usage: Usage) -> Self {
        Self {
            prompt_tokens: usage.input_tokens,
            completion_tokens: usage.output_tokens,
            total_tokens: usage.input_tokens.saturating_add(usage.output_tokens),
            prompt_tokens_details: PromptDetails { cached_tokens: usage.cached_tokens },
        }
    }
}

pub async fn stream(
    mut watch: TurnWatch,
    model: String,
    with_usage: bool,
) -> Result<Response, Error> {
    let turn = watch.turn();
    let chunks = Chunks::new(&completion_id(turn), turn.created_at.timestamp(), &model, with_usage);
    let relay = Relay::after(earlier_reply(turn));
    let first = tokio::time::timeout(STATUS_PATIENCE, watch.next()).await.ok().transpose()?;
    let opening = chunks.choice(json!({"role": "assistant", "content": ""}), None);
    let rest = stream::unfold(Some((watch, chunks, relay, first)), async |state| {
        let (mut watch, chunks, mut relay, first) = state?;
        let update = match first {
            Some(first) => Ok(first),
            None => watch.next().await,
        };
        Some(match update {
            Ok(TurnUpdate::Event(event)) => {
                let content = relay.take(event).filter(|content| !content.is_empty());
                let delta = content.map(|content| chunks.choice(json!({"content": content}), None));
                (Vec::from_iter(delta), Some((watch, chunks, relay, None)))
            }
            Ok(TurnUpdate::Over(turn)) => {
                (chunks.ending(Completion::of(*turn, String::new())), None)
            }
            Err(error) => (chunks.ending(Err(error)), None),
        })
    });
    Ok(lines(stream::iter([opening]).chain(rest.flat_map(stream::iter))))
}

fn lines(lines: impl Stream<Item = String> + Send + 'static) -> Response {
    event_stream(lines.map(|line| Ok(Event::default().data(line))))
}

struct Chunks {
    /// What every chunk has.
    frame: Value,
    with_usage: bool,
}

impl Chunks {
    fn new(id: &str, created: i64, model: &str, with_usage: bool) -> Self {
        let frame = json!({"id": id, "object": "chat.completion.chunk", "created": created, "model": model});
        Self { frame, with_usage }
    }

    /// All but the text.
    fn ending(&self, completion: Result<Completion, Error>) -> Vec<String> {
        let mut last = Vec::new();
        match completion {
            Ok(Completion { choices: [choice], usage, .. }) => {
                for (index, call) in choice.message.tool_calls.iter().enumerate() {
                    let mut call = json!(call);
                    call["index"] = index.into();
                    last.push(self.choice(json!({"tool_calls": [call]}), None));
                }
                last.push(self.choice(json!({}), Some(choice.finish_reason)));
                let mut tally = self.frame.clone();
                (tally["choices"], tally["usage"]) = (json!([]), json!(usage));
                last.extend(self.with_usage.then(|| tally.to_string()));
            }
            Err(error) => last.push(json!(Failure::from(Problem::from(error))).to_string()),
        }
        last.push("[DONE]".to_owned());
        last
    }

    fn choice(&self, delta: Value, finish_reason: Option<&str>) -> String {
        let mut chunk = self.frame.clone();
        chunk["choices"] = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
        chunk.to_string()
    }
}

/// These streams cannot take text back. After a retried call, what the client has is not sent
/// again; if the new attempt says something else, it follows as a new paragraph.
struct Relay {
    sent: String,
    standing: String,
    /// Where in `standing` the latest attempt began.
    attempt: usize,
}

impl Relay {
    /// The client has `earlier` from before it gave results, as a message of its own.
    fn after(earlier: &str) -> Self {
        let sent = if earlier.is_empty() { String::new() } else { format!("{earlier}{BREAK}") };
        Self { sent, standing: earlier.to_owned(), attempt: earlier.len() }
    }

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

/// Some clients keep one message for each id.
fn completion_id(turn: &Turn) -> String {
    match turn.options.resumed.round {
        0 => format!("chatcmpl-{}", turn.id),
        round => format!("chatcmpl-{}-{round}", turn.id),
    }
}
