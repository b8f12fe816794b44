//! Judges and records each request, and picks its step.

use std::{
    collections::{HashSet, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{self, DefaultBodyLimit},
    http::{HeaderMap, StatusCode},
    response::Response,
    routing::{get, post},
};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    Api, Flavour, Recorded, Step,
    answer::{self, Exchange},
    prompt::Prompt,
    rules,
};

/// Anthropic's limit.
const MAX_BODY_BYTES: usize = 32 << 20;

type Fallback = Arc<dyn Fn(&Recorded) -> Step + Send + Sync>;

type Judge = Box<dyn Fn(&Recorded) -> Option<Step> + Send>;

#[derive(Default)]
pub(super) struct Shared {
    state: Mutex<State>,
    pub requests: watch::Sender<Vec<Recorded>>,
    /// Answers under way.
    pub open: watch::Sender<usize>,
}

#[derive(Default)]
pub(super) struct State {
    pub key: Option<String>,
    pub flavour: Flavour,
    pub window: Option<usize>,
    pub queue: VecDeque<Step>,
    pub fallback: Option<Fallback>,
    pub judge: Option<Judge>,
    cache: HashSet<u64>,
}

impl Shared {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Counts as an answer under way until it is dropped.
pub(super) struct Open(watch::Sender<usize>);

impl Open {
    fn new(count: &watch::Sender<usize>) -> Self {
        count.send_modify(|open| *open += 1);
        Self(count.clone())
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.0.send_modify(|open| *open -= 1);
    }
}

pub(super) fn router(shared: Arc<Shared>) -> Router {
    let route =
        |api| post(move |extract::State(shared), headers, raw| handle(shared, api, headers, raw));
    Router::new()
        .route("/v1/chat/completions", route(Api::OpenAi))
        .route("/v1/messages", route(Api::Anthropic))
        .route("/v1/models", get(list_models))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(shared)
}

async fn list_models(
    extract::State(shared): extract::State<Arc<Shared>>,
    headers: HeaderMap,
) -> (StatusCode, Json<Value>) {
    let wanted = shared.state().key.as_ref().map(|key| format!("Bearer {key}"));
    if wanted
        .is_some_and(|wanted| headers.get("authorization").is_none_or(|given| *given != wanted))
    {
        return (
            StatusCode::UNAUTHORIZED,
            Json(json!({"error": {"message": "Incorrect API key provided"}})),
        );
    }
    let data = ["scripted", "qwen/scripted-large"].map(|id| json!({"id": id, "object": "model"}));
    (StatusCode::OK, Json(json!({"object": "list", "data": data})))
}

async fn handle(shared: Arc<Shared>, api: Api, headers: HeaderMap, raw: Bytes) -> Response {
    let open = Open::new(&shared.open);
    let json: Value = serde_json::from_slice(&raw).unwrap_or_default();
    let prompt = Prompt::read(api, &json);
    let mut request = Recorded {
        api,
        headers: Arc::new(headers),
        raw,
        json: Arc::new(json),
        input_tokens: prompt.tokens(),
        cached_tokens: 0,
        rejection: None,
        overflowed: false,
    };
    // One lock covers both, so that steps are taken in the order that requests are recorded.
    let (step, fallback, exchange) = {
        let mut state = shared.state();
        let step = state.admit(&mut request, &prompt);
        shared.requests.send_modify(|all| all.push(request.clone()));
        let number = shared.requests.borrow().len();
        let exchange =
            Exchange { request, prompt, number, flavour: state.flavour, window: state.window };
        (step, state.fallback.clone(), exchange)
    };
    let step = step.or_else(|| fallback.map(|answer| answer(&exchange.request)));
    let step = step.unwrap_or_else(|| Step::text("OK"));
    if let Some(gate) = &step.hold {
        gate.passed().await;
    }
    answer::respond(&exchange, &step, open)
}

impl State {
    /// A refusal, or else the next queued step.
    fn admit(&mut self, request: &mut Recorded, prompt: &Prompt) -> Option<Step> {
        let checked = rules::check_key(request, self.key.as_deref())
            .map_err(|reason| (401, reason))
            .and_then(|()| {
                rules::check(request, prompt, self.flavour).map_err(|reason| (400, reason))
            });
        if let Err((status, reason)) = checked {
            request.rejection = Some(reason.clone());
            return Some(Step::error(status, reason));
        }
        if let Some(refusal) = self.judge.as_ref().and_then(|judge| judge(request)) {
            return Some(refusal);
        }
        let reserved = match (request.api, self.flavour) {
            (Api::OpenAi, Flavour::DeepSeek | Flavour::OpenRouter) => {
                request.json["max_tokens"].as_u64().unwrap_or(0) as usize
            }
            _ => 0,
        };
        if self.window.is_some_and(|window| request.input_tokens.saturating_add(reserved) > window)
        {
            request.overflowed = true;
            return Some(Step::overflow());
        }
        request.cached_tokens = prompt.pass_through(&mut self.cache);
        self.queue.pop_front()
    }
}
