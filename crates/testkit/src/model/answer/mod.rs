//! Plays a step as an HTTP response.

mod anthropic;
mod openai;

use std::{future::pending, io, time::Duration};

use axum::{body::Body, response::Response};
use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::{
    Api, Flavour, Gate, Recorded, Step, Tokens,
    prompt::{Prompt, tokens},
    server::Open,
    step::{Fault, Kind},
};

const KEEP_ALIVE_EVERY: Duration = Duration::from_millis(50);

/// A request, and the server's settings when it came.
pub(super) struct Exchange {
    pub request: Recorded,
    pub prompt: Prompt,
    /// Counts from 1, and makes call ids unique.
    pub number: usize,
    pub flavour: Flavour,
    pub window: Option<usize>,
}

/// One API's way of saying things.
trait Voice {
    fn error(&self, status: u16, message: &str) -> Value;
    fn overflow(&self, tokens: usize, window: usize) -> Value;
    fn whole(&self, step: &Step, usage: Tokens) -> Value;
    /// The events up to the end of the reply's content.
    fn content(&self, step: &Step, usage: Tokens) -> Vec<String>;
    fn ending(&self, step: &Step, usage: Tokens) -> Vec<String>;
    fn error_event(&self, message: &str) -> String;
}

#[derive(Clone)]
enum Beat {
    Send(Vec<u8>),
    Wait(Gate),
    KeepAlive,
    Cut,
    Stall,
}

pub(super) fn respond(exchange: &Exchange, step: &Step, open: Open) -> Response {
    let request = &exchange.request;
    let voice: &dyn Voice = match request.api {
        Api::OpenAi => &openai::Chat(exchange),
        Api::Anthropic => &anthropic::Messages(exchange),
    };
    let usage = step.usage.unwrap_or_else(|| {
        let arguments: usize = step.calls.iter().map(|(_, arguments)| arguments.len()).sum();
        let output = tokens(step.text.len() + arguments).max(1);
        Tokens { input: request.input_tokens, cached: request.cached_tokens, output }
    });
    let json = |status, body: Value| (status, "application/json", Body::from(body.to_string()));
    let (status, content_type, body) = match &step.kind {
        Kind::Error(status, message) => json(*status, voice.error(*status, message)),
        Kind::Overflow => {
            let size = request.input_tokens;
            json(400, voice.overflow(size, exchange.window.unwrap_or(size.saturating_sub(1))))
        }
        Kind::Reply if step.whole || request.json["stream"] != true => {
            json(200, voice.whole(step, usage))
        }
        Kind::Reply => {
            let content = voice.content(step, usage).into_iter().flat_map(awkwardly).collect();
            (200, "text/event-stream", play(content, voice.ending(step, usage), step, voice, open))
        }
        Kind::Raw(status, chunks) => {
            let content = chunks.iter().cloned().map(Beat::Send).collect();
            (*status, "text/plain", play(content, Vec::new(), step, voice, open))
        }
    };
    let mut response = Response::builder().status(status);
    if !step.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
        response = response.header("content-type", content_type);
    }
    for (name, value) in &step.headers {
        response = response.header(name, value);
    }
    response.body(body).expect("a step's status and headers are valid")
}

fn play(
    mut beats: Vec<Beat>,
    ending: Vec<String>,
    step: &Step,
    voice: &dyn Voice,
    open: Open,
) -> Body {
    beats.extend(step.pause.clone().map(Beat::Wait));
    let mut for_ever = None;
    match &step.fault {
        None => beats.extend(ending.into_iter().flat_map(awkwardly)),
        Some(Fault::Error(message)) => beats.extend(awkwardly(voice.error_event(message))),
        Some(Fault::Cut) => beats.push(Beat::Cut),
        Some(Fault::Stall) => beats.push(Beat::Stall),
        Some(Fault::KeepAlive) => for_ever = Some(Beat::KeepAlive),
        Some(Fault::End) => {}
    }
    let beats = stream::iter(beats.into_iter().chain(for_ever.into_iter().cycle()));
    Body::from_stream(beats.filter_map(move |beat| {
        let _until_the_body_is_dropped = &open;
        perform(beat)
    }))
}

async fn perform(beat: Beat) -> Option<io::Result<Vec<u8>>> {
    // Lets the server flush, so that what came before a cut reaches the client.
    tokio::task::yield_now().await;
    match beat {
        Beat::Send(bytes) => Some(Ok(bytes)),
        Beat::Wait(gate) => {
            gate.passed().await;
            None
        }
        Beat::KeepAlive => {
            tokio::time::sleep(KEEP_ALIVE_EVERY).await;
            Some(Ok(b": keep-alive\n\n".to_vec()))
        }
        Beat::Cut => Some(Err(io::ErrorKind::ConnectionAborted.into())),
        Beat::Stall => pending().await,
    }
}

/// Splits an event inside its first wide character, or else between its closing newlines.
fn awkwardly(event: String) -> [Beat; 2] {
    let mut head = event.into_bytes();
    let at = head.iter().position(|byte| !byte.is_ascii()).map_or(head.len() - 1, |at| at + 1);
    let tail = head.split_off(at);
    [Beat::Send(head), Beat::Send(tail)]
}

/// Cuts text into at most four deltas.
fn pieces(text: &str) -> Vec<String> {
    let chars: Vec<char> = text.chars().collect();
    chars.chunks(chars.len().div_ceil(4).max(2)).map(String::from_iter).collect()
}
