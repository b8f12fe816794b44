//! A server, a scripted model and one bot: what most tests start from.

use std::path::PathBuf;

use serde_json::{Value, json};
use soulkeep_testkit::model::FakeModel;
use soulkeep_testkit::{Client, Reply, Server, ServerBuilder};

pub const MODEL_KEY: &str = "sk-made-up-model-key";

pub struct World {
    pub server: Server,
    pub model: FakeModel,
    pub api: Client,
    pub bot: Bot,
}

#[derive(Clone)]
pub struct Bot {
    pub api: Client,
    /// `/v1/bots/SLUG`.
    pub url: String,
    pub root: PathBuf,
}

#[derive(Clone)]
pub struct Session {
    pub api: Client,
    pub id: String,
    /// `/v1/sessions/ID`.
    pub url: String,
}

impl World {
    pub async fn start() -> Self {
        Self::with(|server| server).await
    }

    /// `dialect` is `openai` or `anthropic`.
    pub async fn speaking(dialect: &str) -> Self {
        Self::with(|server| server.env("SOULKEEP_MODEL_API", dialect)).await
    }

    pub async fn with(configure: impl FnOnce(ServerBuilder) -> ServerBuilder) -> Self {
        let model = FakeModel::start().await;
        model.require_key(MODEL_KEY);
        let builder = crate::soulkeep()
            .env("SOULKEEP_MODEL_URL", model.url())
            .env("SOULKEEP_MODEL", "scripted")
            .env("SOULKEEP_MODEL_KEY", MODEL_KEY)
            .env("SOULKEEP_MODEL_RETRY_DELAY_MS", "1");
        let server = configure(builder).start().await;
        let api = server.api();
        let bot = Bot::create(&api, json!({"slug": "ada", "soul": "你是茶博士。"})).await;
        Self { server, model, api, bot }
    }

    /// A client with a new key, made from `body`.
    pub async fn key(&self, body: Value) -> Client {
        self.api.with_key(&text(&self.api.post("/v1/keys", body).await.expect(201)["key"]))
    }
}

impl Bot {
    pub async fn create(api: &Client, body: Value) -> Self {
        let bot = api.post("/v1/bots", body).await.expect(201);
        Self {
            api: api.clone(),
            url: format!("/v1/bots/{}", text(&bot["slug"])),
            root: text(&bot["memory_path"]).into(),
        }
    }

    /// `route` is what follows the bot's URL, such as `/limits`.
    pub async fn get(&self, route: &str) -> Value {
        self.api.get(&format!("{}{route}", self.url)).await.expect(200)
    }

    pub async fn post(&self, route: &str, body: Value) -> Reply {
        self.api.post(&format!("{}{route}", self.url), body).await
    }

    pub async fn set(&self, settings: Value) {
        self.api.patch(&self.url, json!({"settings": settings})).await.expect(200);
    }

    pub async fn set_limits(&self, limits: Value) {
        self.api.patch(&format!("{}/limits", self.url), limits).await.expect(200);
    }

    pub fn file_url(&self, path: &str) -> String {
        format!("{}/files/{path}", self.url)
    }

    /// Returns the commit's id.
    pub async fn write(&self, path: &str, content: impl AsRef<[u8]>) -> String {
        let reply = self.api.put(&self.file_url(path), content.as_ref().to_vec()).await;
        assert!(matches!(reply.status, 200 | 201), "{reply:?}");
        text(&reply.json["commit"])
    }

    pub async fn read(&self, path: &str) -> String {
        let reply = self.api.get(&self.file_url(path)).await;
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.text()
    }

    /// Newest first.
    pub async fn commits(&self) -> Vec<Value> {
        items(&self.get("/commits?limit=1000").await)
    }

    pub async fn session(&self, body: Value) -> Session {
        let id = text(&self.post("/sessions", body).await.expect(201)["id"]);
        Session { api: self.api.clone(), url: format!("/v1/sessions/{id}"), id }
    }

    pub async fn session_with(&self, person: &str) -> Session {
        self.session(json!({"person": person})).await
    }
}

impl Session {
    /// `route` is what follows the session's URL, such as `/snapshot`, or nothing.
    pub async fn get(&self, route: &str) -> Value {
        self.api.get(&format!("{}{route}", self.url)).await.expect(200)
    }

    pub async fn post(&self, route: &str, body: Value) -> Reply {
        self.api.post(&format!("{}{route}", self.url), body).await
    }

    pub async fn send(&self, text: &str) -> Reply {
        self.post("/turns", json!({"text": text})).await
    }

    /// Returns the finished turn.
    pub async fn say(&self, text: &str) -> Value {
        self.send(text).await.expect(200)
    }

    pub async fn tool(&self, name: &str, arguments: Value) -> Value {
        self.post(&format!("/tools/{name}"), arguments).await.expect(200)
    }

    pub async fn compact(&self) -> Value {
        self.post("/compact", json!({})).await.expect(200)
    }

    pub async fn system(&self) -> String {
        text(&self.get("/snapshot").await["system"])
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

#[track_caller]
pub fn items(page: &Value) -> Vec<Value> {
    page["items"].as_array().unwrap_or_else(|| panic!("{page} is not a list")).clone()
}

/// One string field of each of a list's items.
#[track_caller]
pub fn column(page: &Value, field: &str) -> Vec<String> {
    items(page).iter().map(|item| text(&item[field])).collect()
}
