//! Talking to an MCP server over streamable HTTP. Each use has a connection of its own.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Client, Url};
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, ContentBlock, JsonObject, ProtocolVersion, Tool};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde::{Deserialize, Serialize};
use soulkeep_core::text::excerpt;
use soulkeep_http::Destination;
use soulkeep_store::mcp_servers::McpTool;
use tokio::time::{Instant, timeout_at};

const LARGEST_ANSWER: usize = 4 << 20;

/// The shortest part of an endpoint that is hidden in an error, and in a tool's result, where a
/// short one is more likely an ordinary word.
const SECRET_IN_ERROR: usize = 7;
const SECRET_IN_RESULT: usize = 16;

/// Built at its first use, which may read the root certificates from disk.
fn http_client(destination: Destination) -> Result<Client, String> {
    type Built = OnceLock<Result<Client, String>>;
    static REMOTE: Built = OnceLock::new();
    static LOOPBACK_HTTPS: Built = OnceLock::new();
    static LOOPBACK_HTTP: Built = OnceLock::new();
    let built = match destination {
        Destination::Remote => &REMOTE,
        Destination::LoopbackHttps => &LOOPBACK_HTTPS,
        Destination::LoopbackHttp => &LOOPBACK_HTTP,
    };
    let build = || destination.client_builder().build().map_err(|error| error.to_string());
    built.get_or_init(build).clone()
}

/// Stored encrypted, as serialised here. No error's text holds a part of it that may be secret.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Endpoint {
    pub url: String,
    pub headers: BTreeMap<String, String>,
}

pub enum CallError {
    NotSent(String),
    /// The server may have run the tool.
    NoResult(String),
}

impl Endpoint {
    /// Its scheme, host and port.
    pub fn origin(&self) -> Result<String, String> {
        Ok(self.parsed_url()?.origin().ascii_serialization())
    }

    pub async fn tools(&self, timeout_secs: i32) -> Result<Vec<Tool>, String> {
        let deadline = Deadline::new(timeout_secs);
        let server = deadline.wait(self.connect()).await?;
        deadline.wait(self.list(&server)).await
    }

    async fn list(&self, server: &RunningService<RoleClient, ()>) -> Result<Vec<Tool>, String> {
        server.list_all_tools().await.map_err(|error| self.describe(&error))
    }

    /// Whether the tool succeeded, and its result as text.
    pub async fn call(
        &self,
        tool: &McpTool,
        arguments: JsonObject,
        timeout_secs: i32,
    ) -> Result<(bool, String), CallError> {
        let mut request = CallToolRequestParams::new(tool.remote_name.clone());
        let mirrors_headers = tool.definition.parameters.to_string().contains("\"x-mcp-header\"");
        request.arguments = Some(arguments);
        let deadline = Deadline::new(timeout_secs);
        let server = deadline.wait(self.connect()).await.map_err(CallError::NotSent)?;
        if mirrors_headers {
            // The transport learns from the listing which arguments also go into headers.
            deadline.wait(self.list(&server)).await.map_err(CallError::NotSent)?;
        }
        let call = async { server.call_tool(request).await.map_err(|error| self.describe(&error)) };
        let result = deadline.wait(call).await.map_err(CallError::NoResult)?;
        let text = |block: &ContentBlock| match (
            block.as_text(),
            block.as_resource().map(|resource| resource.get_text()),
        ) {
            (Some(text), _) => text.text.clone(),
            (_, Some(text)) if !text.is_empty() => text,
            _ => block.as_resource_link().map_or_else(
                || "[Content that is not text]".to_owned(),
                |link| format!("[Link: {}]", link.uri),
            ),
        };
        let mut text = result.content.iter().map(text).collect::<Vec<_>>().join("\n");
        if text.trim().is_empty() {
            text = result
                .structured_content
                .map_or_else(|| "[No output.]".to_owned(), |content| content.to_string());
        }
        let ok = result.is_error != Some(true);
        Ok((ok, self.hide_secrets(text, if ok { SECRET_IN_RESULT } else { SECRET_IN_ERROR })))
    }

    async fn connect(&self) -> Result<RunningService<RoleClient, ()>, String> {
        let url = self.parsed_url()?;
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        (config.max_sse_event_size, config.max_json_response_size) =
            (LARGEST_ANSWER, LARGEST_ANSWER);
        // It would send the call again.
        config.reinit_on_expired_session = false;
        for (name, value) in &self.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) =
                header.ok_or("one of the headers is not a valid HTTP header")?;
            value.set_sensitive(true);
            config.custom_headers.insert(name, value);
        }
        let http = tokio::task::spawn_blocking(move || http_client(Destination::of(&url)));
        let http = http.await.map_err(|error| error.to_string())??;
        let open = |lifecycle| {
            let transport =
                StreamableHttpClientTransport::with_client(http.clone(), config.clone());
            ().serve_with_lifecycle(transport, lifecycle)
        };
        // The handshake first: some older servers hang on a method that they do not know.
        let refusal = match open(ClientLifecycleMode::Initialize).await {
            Ok(server) => return Ok(server),
            Err(error) => self.describe(&error),
        };
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        open(ClientLifecycleMode::Discover { preferred_versions }).await.map_err(|_| refusal)
    }

    fn parsed_url(&self) -> Result<Url, String> {
        if self.url.contains(char::is_control) {
            return Err("the URL must not hold a control character".to_owned());
        }
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| "the URL must start with http:// or https://".to_owned())
    }

    fn describe(&self, error: &dyn Display) -> String {
        let text = error.to_string();
        // rmcp names its transport's Rust type before the cause, at a length that would crowd it out.
        let cause = text.split_once("] error: ").map_or(&*text, |(_, cause)| cause);
        excerpt(&self.hide_secrets(cause.to_owned(), SECRET_IN_ERROR), 400)
    }

    /// A server may echo any header, or any part of its URL.
    fn hide_secrets(&self, text: String, shortest: usize) -> String {
        let url = self.parsed_url().ok();
        let in_url = url.iter().flat_map(|url| {
            let values = url.query().unwrap_or_default().split('&');
            let values = values.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
            let login = [url.username(), url.password().unwrap_or_default()];
            url.path().split('/').chain(values).chain(login).map(str::to_owned)
        });
        let decoded = url.iter().flat_map(Url::query_pairs).map(|(_, value)| value.into_owned());
        let in_headers =
            self.headers.values().flat_map(|value| value.split(' ')).map(str::to_owned);
        let mut secrets: Vec<String> = in_headers.chain(in_url).chain(decoded).collect();
        secrets.retain(|secret| secret.len() >= shortest);
        // One that lies inside another would otherwise leave the rest of that one in sight.
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        secrets.iter().fold(text, |text, secret| text.replace(secret, "[hidden]"))
    }
}

/// One time limit for all the steps of a use.
struct Deadline {
    secs: i32,
    deadline: Instant,
}

impl Deadline {
    fn new(secs: i32) -> Self {
        Self { secs, deadline: Instant::now() + Duration::from_secs(secs.unsigned_abs().into()) }
    }

    async fn wait<T>(&self, step: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        let late = |_| format!("the MCP server did not answer within {} s", self.secs);
        timeout_at(self.deadline, step).await.map_err(late)?
    }
}
