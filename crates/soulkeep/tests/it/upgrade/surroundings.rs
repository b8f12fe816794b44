//! The fakes around a recorded server, under addresses that are the same in every run.
//!
//! A database holds addresses, some of them encrypted, and reasoning is replayed only to the server
//! that wrote it. So each fake has a name under `.invalid`, which only a proxy on loopback knows.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use reqwest::Url;
use serde_json::Value;
use soulkeep_testkit::model::FakeModel;
use soulkeep_testkit::platforms::{FakePlatform, Kind, Said};
use soulkeep_testkit::{Client, ServerBuilder};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::mcp::ToolServer;
use crate::workshop::Workshop;
use crate::world::text;

/// Stands in a recording for the project's folder.
pub const PROJECT_PATH: &str = "/srv/projects/shop";

const SETTINGS: &str = r#"
public_url = "https://bots.invalid"
delivery_retry_ms = 600000

[model]
url = "http://model.invalid/v1"
name = "scripted"

[models.claude]
url = "http://model.invalid/v1"
name = "scripted-claude"
api = "anthropic"
"#;

/// Each fake's real origin, by its host name.
type Origins = BTreeMap<String, String>;

pub struct Surroundings {
    pub model: FakeModel,
    pub tools: ToolServer,
    pub project: Workshop,
    /// One of each kind.
    pub platforms: Vec<FakePlatform>,
    /// The platform of the bot whose work is left unfinished.
    pub outage: FakePlatform,
    origins: Origins,
    proxy: String,
    _task: AbortOnDropHandle<()>,
}

impl Surroundings {
    pub async fn start() -> Self {
        let (model, tools) = (FakeModel::start().await, ToolServer::start().await);
        let outage = FakePlatform::start(Kind::Webhook).await;
        let mut platforms = Vec::new();
        for kind in [Kind::Telegram, Kind::Slack, Kind::Discord, Kind::Feishu, Kind::Webhook] {
            platforms.push(FakePlatform::start(kind).await);
        }
        let address = |fake: &FakePlatform| {
            let config = fake.config();
            text(config.get("reply_url").unwrap_or(&config["api_base"]))
        };
        let others = [("model", model.url()), ("shop", tools.url()), ("outage", address(&outage))];
        let urls = platforms.iter().map(|fake| (fake.kind.name(), address(fake)));
        let urls = urls.chain(others.map(|(name, url)| (name.to_owned(), url)));
        let origin = |url: &str| Url::parse(url).unwrap().origin().ascii_serialization();
        let origins: Origins =
            urls.map(|(name, url)| (format!("{name}.invalid"), origin(&url))).collect();

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new().fallback(forward).with_state(Arc::new(origins.clone()));
        let task = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        let project =
            Workshop::new(&[("AGENTS.md", "价格用人民币。\n"), ("menu.txt", "龙井 38\n")]);
        let _task = AbortOnDropHandle::new(task);
        Self { model, tools, project, platforms, outage, origins, proxy, _task }
    }

    pub fn around(&self, server: ServerBuilder) -> ServerBuilder {
        let proxies = [("HTTP_PROXY", &self.proxy), ("HTTPS_PROXY", &self.proxy)];
        self.project.allow(server).toml(SETTINGS).envs(proxies)
    }

    /// `config` with the lasting address of the fake that it names.
    pub fn lasting(&self, mut config: Value) -> Value {
        for value in config.as_object_mut().unwrap().values_mut() {
            for (host, origin) in &self.origins {
                let rest = value.as_str().and_then(|url| url.strip_prefix(origin));
                if let Some(rest) = rest.filter(|rest| rest.is_empty() || rest.starts_with('/')) {
                    *value = format!("http://{host}{rest}").into();
                }
            }
        }
        config
    }
}

/// Telegram's channel polls, and the others have webhooks.
pub async fn tell(api: &Client, fake: &FakePlatform, channel: &Value, said: &Said) {
    if fake.kind == Kind::Telegram {
        fake.offer(said);
    } else {
        fake.hook(said).post(api, &text(&channel["webhook_path"])).await.expect(200);
    }
}

async fn forward(
    State(origins): State<Arc<Origins>>,
    method: Method,
    uri: Uri,
    mut headers: HeaderMap,
    body: Bytes,
) -> Response {
    let (Some(origin), Some(target)) =
        (uri.host().and_then(|host| origins.get(host)), uri.path_and_query())
    else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    headers.remove(header::HOST);
    let http = soulkeep_http::Destination::LoopbackHttp.client_builder().build().unwrap();
    let request = http.request(method, format!("{origin}{target}")).headers(headers).body(body);
    let Ok(answer) = request.send().await else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    let (status, headers) = (answer.status(), answer.headers().clone());
    let chunks = stream::try_unfold(answer, async |mut answer| {
        answer.chunk().await.map(|chunk| chunk.map(|chunk| (chunk, answer)))
    });
    (status, headers, Body::from_stream(chunks)).into_response()
}
