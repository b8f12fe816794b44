//! The OpenAI-compatible API.

mod branches;
mod errors;
mod sessions;
mod streams;
mod tools;

use serde_json::{Value, json};
use soulkeep_testkit::{Client, Reply};

use crate::world::{Session, text};

const COMPLETIONS: &str = "/v1/chat/completions";
const SESSION_HEADER: &str = "x-soulkeep-session";

/// A request in which the user and the bot take turns, and the user has the last.
fn request(said: &[&str]) -> Value {
    let role = |at: usize| if (said.len() - at) % 2 == 1 { "user" } else { "assistant" };
    let messages =
        said.iter().enumerate().map(|(at, text)| json!({"role": role(at), "content": text}));
    json!({"model": "ada", "messages": messages.collect::<Vec<_>>()})
}

fn with(mut request: Value, field: &str, value: Value) -> Value {
    request[field] = value;
    request
}

fn instructed(mut request: Value, system: &str) -> Value {
    let message = json!({"role": "system", "content": system});
    request["messages"].as_array_mut().unwrap().insert(0, message);
    request
}

fn content(reply: &Reply) -> String {
    text(&reply.expect(200)["choices"][0]["message"]["content"])
}

/// The session that answered.
async fn ask(api: &Client, request: Value) -> Session {
    let reply = api.post(COMPLETIONS, request).await;
    reply.expect(200);
    let id = reply.header(SESSION_HEADER).unwrap().to_owned();
    Session { api: api.clone(), url: format!("/v1/sessions/{id}"), id }
}
