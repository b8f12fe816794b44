//! One client for all three systems. It checks every reply, so that none is fast by failing.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use reqwest::{Client, Response};
use serde_json::{Value, json};
use soulkeep_http::Destination;
use soulkeep_testkit::platforms::Hook;
use soulkeep_testkit::{ADMIN_KEY, Server};

use super::doors::resending;
use super::model::REPLY;

pub const TURNS_PER_SESSION: usize = 10;
pub const MESSAGE: &str = "I would like a cup of tea this afternoon. 我喜欢乌龙茶。";

static SESSIONS: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum System {
    Soulkeep,
    /// Soulkeep through `/v1/chat/completions`.
    Resending,
    Floor,
    Nanobot,
}

#[derive(Clone)]
pub struct Subject {
    system: System,
    url: String,
    http: Client,
}

pub fn http() -> Client {
    Destination::LoopbackHttp.client_builder().build().expect("an HTTP client")
}

impl Subject {
    pub fn new(system: System, url: &str) -> Self {
        Self { system, url: url.to_owned(), http: http() }
    }

    pub fn soulkeep(server: &Server) -> Self {
        Self::new(System::Soulkeep, &server.url())
    }

    pub async fn post(&self, path: &str, body: &Value) -> Response {
        self.http
            .post(format!("{}{path}", self.url))
            .bearer_auth(ADMIN_KEY)
            .json(body)
            .send()
            .await
            .expect("an answer")
    }

    pub async fn call(&self, path: &str, body: Value) -> Value {
        let answer = self.post(path, &body).await;
        let (status, body) = (answer.status(), answer.json::<Value>().await.expect("JSON"));
        assert!(status.is_success(), "{path}: {status} {body}");
        body
    }

    /// Returns once the webhook is acknowledged.
    pub async fn post_hook(&self, path: &str, Hook { headers, body }: Hook) {
        let request = self.http.post(format!("{}{path}", self.url)).body(body);
        let request = headers.into_iter().fold(request, |it, (name, value)| it.header(name, value));
        let answer = request.send().await.expect("an answer");
        let (status, body) = (answer.status(), answer.text().await.expect("its body"));
        assert!(status.is_success(), "{path}: {status} {body}");
    }

    /// Only Soulkeep has to open one.
    pub async fn session(&self, bot: &str) -> String {
        let n = SESSIONS.fetch_add(1, Ordering::Relaxed);
        if self.system != System::Soulkeep {
            return format!("session{n}");
        }
        let session = self
            .call(
                &format!("/v1/bots/{bot}/sessions"),
                json!({"person": format!("person{}", n % 100)}),
            )
            .await;
        session["id"].as_str().expect("its id").to_owned()
    }

    /// The milliseconds that it took, and the answer.
    pub async fn turn(&self, session: &str, text: &str) -> (f64, Value) {
        let began = Instant::now();
        let (answer, reply) = match self.system {
            System::Nanobot => {
                let body =
                    json!({"session_id": session, "messages": [{"role": "user", "content": text}]});
                (self.call("/v1/chat/completions", body).await, "/choices/0/message/content")
            }
            _ => (
                self.call(&format!("/v1/sessions/{session}/turns"), json!({"text": text})).await,
                "/reply",
            ),
        };
        let took = began.elapsed().as_secs_f64() * 1e3;
        assert_eq!(answer.pointer(reply).and_then(Value::as_str), Some(REPLY), "{answer}");
        (took, answer)
    }

    /// The time of each turn of a new session.
    pub async fn converse(&self, bot: &str) -> Vec<f64> {
        if self.system == System::Resending {
            // Each message is like all that its person has said, so every turn has much to recall.
            let n = SESSIONS.fetch_add(1, Ordering::Relaxed);
            let said =
                Vec::from_iter((0..TURNS_PER_SESSION).map(|turn| format!("{MESSAGE} {n}.{turn}")));
            return resending(self, &format!("person{}", n % 100), &said).await;
        }
        let (session, mut times) = (self.session(bot).await, Vec::new());
        for _ in 0..TURNS_PER_SESSION {
            times.push(self.turn(&session, MESSAGE).await.0);
        }
        times
    }
}
