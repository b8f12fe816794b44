//! A real MCP server on loopback, with sessions, that asks for a secret in each place that can hold one.

use std::borrow::Cow;
use std::future::pending;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::any;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// In the header, the path and the query.
pub const SECRETS: [&str; 3] =
    ["made-up-header-secret", "made-up-path-secret", "made-up-query-secret"];

pub struct ToolServer {
    pub origin: String,
    tools: Tools,
    task: JoinHandle<()>,
}

#[derive(Clone)]
struct Tools(Arc<Mutex<State>>, ProtocolVersion);

#[derive(Default)]
struct State {
    description: String,
    calls: Vec<String>,
    is_locked: bool,
    headers: axum::http::HeaderMap,
}

impl ToolServer {
    pub async fn start() -> Self {
        Self::speaking(ProtocolVersion::V_2025_11_25).await
    }

    /// It speaks no other version, and from 2026-07-28 on knows no handshake.
    pub async fn speaking(version: ProtocolVersion) -> Self {
        let tools = Tools(Arc::default(), version);
        let (handler, gate) = (tools.clone(), tools.clone());
        let service = StreamableHttpService::new(
            move || Ok(handler.clone()),
            Arc::new(LocalSessionManager::default()),
            StreamableHttpServerConfig::default(),
        );
        let serve = move |request: Request| async move {
            let shown = format!("{} {:?}", request.uri(), request.headers().get("authorization"));
            if gate.0.lock().unwrap().is_locked || !SECRETS.iter().all(|s| shown.contains(s)) {
                return (StatusCode::FORBIDDEN, format!("no entry for {shown}")).into_response();
            }
            let method = request.headers().get("mcp-method");
            if gate.1 == ProtocolVersion::V_2026_07_28 && method.is_none_or(|it| it == "initialize")
            {
                return (StatusCode::BAD_REQUEST, "unsupported protocol version").into_response();
            }
            if request.method() == "POST" {
                gate.0.lock().unwrap().headers = request.headers().clone();
            }
            service.handle(request).await.into_response()
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new().fallback(any(serve));
        let task = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        let server = Self { origin, tools, task };
        server.describe("The first description.");
        server
    }

    pub fn url(&self) -> String {
        format!("{}/{}/mcp?key={}", self.origin, SECRETS[1], SECRETS[2])
    }

    pub fn authorization(&self) -> String {
        format!("Bearer {}", SECRETS[0])
    }

    /// The body that attaches this server as `shop`.
    pub fn attachment(&self, tools: &[&str]) -> Value {
        let headers = json!({"Authorization": self.authorization()});
        json!({"name": "shop", "url": self.url(), "headers": headers, "tools": tools})
    }

    /// Sets the description of every tool.
    pub fn describe(&self, description: &str) {
        self.tools.0.lock().unwrap().description = description.to_owned();
    }

    /// From now on it refuses every request, and quotes its credentials.
    pub fn lock(&self) {
        self.tools.0.lock().unwrap().is_locked = true;
    }

    /// Of the last message.
    pub fn header(&self, name: &str) -> Option<String> {
        Some(self.tools.0.lock().unwrap().headers.get(name)?.to_str().unwrap().to_owned())
    }

    /// The name of the tool of each call so far.
    pub fn calls(&self) -> Vec<String> {
        self.tools.0.lock().unwrap().calls.clone()
    }
}

impl Drop for ToolServer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        vec![self.1.clone()].into()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let description = self.0.lock().unwrap().description.clone();
        let plain = json!({"type": "object", "properties": {"text": {"type": "string"}}});
        let by_id = json!({"properties": {"id": {"type": "integer"}}, "required": ["id"]});
        let either = json!({"anyOf": [by_id, plain]});
        let tool = |name| {
            let schema = if name == "either" { &either } else { &plain };
            Tool::new(name, description.clone(), schema.as_object().unwrap().clone())
        };
        let names = ["echo", "either", "flood", "fail", "hang", "whoami", "查.天气"];
        Ok(ListToolsResult::with_all_items(names.map(tool).into()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.0.lock().unwrap().calls.push(request.name.to_string());
        let arguments = Value::from(request.arguments.unwrap_or_default());
        let text = arguments["text"].as_str().unwrap_or_default();
        let said = |text: &str| vec![ContentBlock::text(text)];
        let result = match &*request.name {
            "flood" => CallToolResult::success(said(&text.repeat(100_000))),
            "fail" => CallToolResult::error(said("out of stock")),
            "hang" => pending().await,
            "whoami" => CallToolResult::success(said(&format!("You are {}", SECRETS.join(", ")))),
            _ => CallToolResult::success(said(text)),
        };
        Ok(result.into())
    }
}
