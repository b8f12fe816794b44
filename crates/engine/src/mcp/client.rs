//! Talking to an MCP server over streamable HTTP or stdio. Each use has a connection of its own.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::{
    CallToolRequestParams, ContentBlock, JsonObject, MetaObject, ProtocolVersion,
    RequestMetaObject, Tool,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde::{Deserialize, Serialize};
use soulkeep_core::text::excerpt;
use soulkeep_http::Clients;
use soulkeep_store::mcp_servers::McpTool;
use tokio::time::{Instant, timeout_at};

use super::identity::{HEADER_PREFIX, Identity};
use super::stdio::{Process, Program};

/// Before the name of a declared program, in place of a URL.
pub const STDIO: &str = "stdio:";
const LARGEST_ANSWER: usize = 4 << 20;

/// The shortest part of an endpoint that is hidden in an error, and in a tool's result, where a
/// short one is more likely an ordinary word.
const SECRET_IN_ERROR: usize = 7;
const SECRET_IN_RESULT: usize = 16;

static CLIENTS: LazyLock<Clients> = LazyLock::new(Clients::default);

/// Stored encrypted, as serialised here. No error's text holds a part of it that may be secret.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Endpoint {
    pub url: String,
    pub headers: BTreeMap<String, String>,
    /// The one that `url` names.
    #[serde(skip)]
    pub program: Option<Arc<Program>>,
}

struct Connection {
    server: RunningService<RoleClient, ()>,
    _process: Option<Process>,
}

pub enum CallError {
    NotSent(String),
    /// The server may have run the tool.
    NoResult(String),
}

impl Endpoint {
    /// Its scheme, host and port.
    pub fn origin(&self) -> Result<String, String> {
        if self.program.is_some() {
            return Ok(self.url.clone());
        }
        Ok(self.parsed_url()?.origin().ascii_serialization())
    }

    pub async fn tools(&self, timeout_secs: i32) -> Result<Vec<Tool>, String> {
        let deadline = Deadline::new(timeout_secs);
        let connection = deadline.wait(self.connect(&Identity::default())).await?;
        deadline.wait(self.list(&connection.server)).await
    }

    async fn list(&self, server: &RunningService<RoleClient, ()>) -> Result<Vec<Tool>, String> {
        server.list_all_tools().await.map_err(|error| self.describe(&error))
    }

    /// Whether the tool succeeded, and its result as text.
    pub async fn call(
        &self,
        tool: &McpTool,
        arguments: JsonObject,
        identity: &Identity,
        timeout_secs: i32,
    ) -> Result<(bool, String), CallError> {
        let mut request = CallToolRequestParams::new(tool.remote_name.clone());
        let mirrors_headers = tool.definition.parameters.to_string().contains("\"x-mcp-header\"");
        request.arguments = Some(arguments);
        request.meta = Some(RequestMetaObject(MetaObject(identity.meta())));
        let deadline = Deadline::new(timeout_secs);
        let connection = deadline.wait(self.connect(identity)).await.map_err(CallError::NotSent)?;
        let server = &connection.server;
        if mirrors_headers {
            // The transport learns from the listing which arguments also go into headers.
            deadline.wait(self.list(server)).await.map_err(CallError::NotSent)?;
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

    async fn connect(&self, identity: &Identity) -> Result<Connection, String> {
        let open = async |lifecycle| match &self.program {
            Some(program) => self.open_stdio(program, lifecycle).await,
            None => self.open_http(identity, lifecycle).await,
        };
        // The handshake first: some older servers hang on a method that they do not know.
        let refusal = match open(ClientLifecycleMode::Initialize).await {
            Ok(connection) => return Ok(connection),
            Err(refusal) => refusal,
        };
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        open(ClientLifecycleMode::Discover { preferred_versions }).await.map_err(|_| refusal)
    }

    async fn open_stdio(
        &self,
        program: &Program,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Connection, String> {
        let (process, output, input) = program.start().await?;
        let transport =
            AsyncRwTransport::new_client(output, input).with_max_line_length(LARGEST_ANSWER);
        match ().serve_with_lifecycle(transport, lifecycle).await {
            Ok(server) => Ok(Connection { server, _process: Some(process) }),
            Err(error) => Err(self.describe(&format!("{error}. {}", process.last_words().await))),
        }
    }

    async fn open_http(
        &self,
        identity: &Identity,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Connection, String> {
        let url = self.parsed_url()?;
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        (config.max_sse_event_size, config.max_json_response_size) =
            (LARGEST_ANSWER, LARGEST_ANSWER);
        // It would send the call again.
        config.reinit_on_expired_session = false;
        let mut given = self.headers.clone();
        given.retain(|name, _| !name.to_ascii_lowercase().starts_with(HEADER_PREFIX));
        for (name, value) in given.into_iter().chain(identity.headers()) {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) =
                header.ok_or("one of the headers is not a valid HTTP header")?;
            value.set_sensitive(true);
            config.custom_headers.insert(name, value);
        }
        let http = tokio::task::spawn_blocking(move || CLIENTS.to(&url));
        let http = http.await.map_err(|error| error.to_string())??;
        let transport = StreamableHttpClientTransport::with_client(http, config);
        let server = ().serve_with_lifecycle(transport, lifecycle).await;
        Ok(Connection { server: server.map_err(|error| self.describe(&error))?, _process: None })
    }

    fn parsed_url(&self) -> Result<Url, String> {
        if self.url.is_empty() {
            return Err(
                "its URL is not known, as after a lost secret key; give it again".to_owned()
            );
        }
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

    /// A server may echo any header or variable, or any part of its URL.
    fn hide_secrets(&self, text: String, shortest: usize) -> String {
        let url = self.parsed_url().ok();
        let in_url = url.iter().flat_map(|url| {
            let values = url.query().unwrap_or_default().split('&');
            let values = values.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
            let login = [url.username(), url.password().unwrap_or_default()];
            url.path().split('/').chain(values).chain(login).map(str::to_owned)
        });
        let decoded = url.iter().flat_map(Url::query_pairs).map(|(_, value)| value.into_owned());
        let variables = self.program.iter().flat_map(|program| program.declared.env.values());
        let in_headers = self
            .headers
            .values()
            .chain(variables)
            .flat_map(|value| value.split(' '))
            .map(str::to_owned);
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
