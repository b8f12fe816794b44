//! An embeddings server on loopback, for which words of one group mean the same.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub const EMBEDDINGS_KEY: &str = "sk-made-up-embeddings-key";
/// A request with this in any text is refused.
pub const REFUSED_WORD: &str = "unembeddable";
/// As few as some hosted servers take.
const MOST_TEXTS: usize = 10;
const NOISE_DIMENSIONS: usize = 64;

#[derive(Clone, Copy, Default)]
pub enum Health {
    #[default]
    Up,
    Down,
    Stalled,
}

#[derive(Default)]
struct Shared {
    groups: Vec<Vec<String>>,
    health: Health,
    /// Each with its request's model.
    embedded: Vec<(String, String)>,
}

pub struct FakeEmbeddings {
    url: String,
    shared: Arc<Mutex<Shared>>,
    task: JoinHandle<std::io::Result<()>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    model: String,
    input: Vec<String>,
}

impl FakeEmbeddings {
    pub async fn start(groups: &[&[&str]]) -> Self {
        let groups = groups.iter().map(|words| words.iter().map(|it| it.to_string()).collect());
        let shared = Arc::new(Mutex::new(Shared { groups: groups.collect(), ..Shared::default() }));
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let url = format!("http://{}/v1", listener.local_addr().expect("its address"));
        let router = Router::new().route("/v1/embeddings", post(answer)).with_state(shared.clone());
        Self { url, shared, task: tokio::spawn(axum::serve(listener, router).into_future()) }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn set_health(&self, health: Health) {
        lock(&self.shared).health = health;
    }

    /// The texts that `model` has embedded.
    pub fn embedded_by(&self, model: &str) -> Vec<String> {
        let shared = lock(&self.shared);
        shared.embedded.iter().filter(|it| it.0 == model).map(|it| it.1.clone()).collect()
    }
}

impl Drop for FakeEmbeddings {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().expect("no handler panics")
}

async fn answer(
    State(shared): State<Arc<Mutex<Shared>>>,
    headers: HeaderMap,
    Json(Request { model, input }): Json<Request>,
) -> (StatusCode, Json<Value>) {
    let refuse = |status, message: &str| (status, Json(json!({"error": {"message": message}})));
    let health = lock(&shared).health;
    match health {
        Health::Up => {}
        Health::Down => return refuse(StatusCode::SERVICE_UNAVAILABLE, "loading model"),
        Health::Stalled => std::future::pending().await,
    }
    if headers.get("authorization").is_none_or(|it| *it != format!("Bearer {EMBEDDINGS_KEY}")) {
        return refuse(StatusCode::UNAUTHORIZED, "invalid api key");
    }
    let is_bad =
        |text: &String| text.is_empty() || text.len() > 2_000 || text.contains(REFUSED_WORD);
    if !(1..=MOST_TEXTS).contains(&input.len()) || input.iter().any(is_bad) {
        return refuse(StatusCode::BAD_REQUEST, "invalid input");
    }
    let mut shared = lock(&shared);
    // The order of `data` is not promised.
    let item =
        |(index, text)| json!({"index": index, "embedding": vector(&shared.groups, &model, text)});
    let data = Vec::from_iter(input.iter().map(String::as_str).enumerate().rev().map(item));
    let tokens = input.len() * 10;
    shared.embedded.extend(input.into_iter().map(|text| (model.clone(), text)));
    (
        StatusCode::OK,
        Json(json!({"data": data, "usage": {"prompt_tokens": tokens, "total_tokens": tokens}})),
    )
}

/// All texts have much in common, as with real models, and two models' vectors do not go together.
fn vector(groups: &[Vec<String>], model: &str, text: &str) -> Vec<f32> {
    let hash = |n: usize| BuildHasherDefault::<DefaultHasher>::default().hash_one((text, n));
    let has = |words: &Vec<String>| f32::from(words.iter().any(|word| text.contains(word)));
    let noise = (0..NOISE_DIMENSIONS).map(|n| if hash(n) % 2 == 0 { 0.03 } else { -0.03 });
    let other = (0..groups.len()).all(|at| has(&groups[at]) == 0.0);
    let mut vector =
        Vec::from_iter(groups.iter().map(has).chain([1.5, f32::from(other)]).chain(noise));
    vector.rotate_left(model.len());
    vector
}
