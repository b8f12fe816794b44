//! Talking to an MCP server over streamable HTTP. Each use has a connection of its own.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, Url};
use rmcp::model::{CallToolRequestParams, ContentBlock, JsonObject, Tool};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use serde::{Deserialize, Serialize};
use soulkeep_core::text::excerpt;

const LARGEST_ANSWER: usize = 4 << 20;

/// A redirect would carry the headers to a host that no admin named.
static HTTP: LazyLock<Result<Client, String>> = LazyLock::new(|| {
    Client::builder().redirect(Policy::none()).build().map_err(|error| error.to_string())
});
static LOOPBACK: LazyLock<Result<Client, String>> = LazyLock::new(|| {
    Client::builder()
        .redirect(Policy::none())
        .no_proxy()
        .tls_certs_only([])
        .build()
        .map_err(|error| error.to_string())
});

/// Stored encrypted, as serialised here. No error's text holds a part of it that may be secret.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Endpoint {
    pub url: String,
    pub headers: BTreeMap<String, String>,
}

impl Endpoint {
    /// Its scheme, host and port.
    pub fn origin(&self) -> Result<String, String> {
        Ok(self.parsed_url()?.origin().ascii_serialization())
    }

    pub async fn tools(&self, timeout_secs: i32) -> Result<Vec<Tool>, String> {
        within(timeout_secs, async {
            self.connect().await?.list_all_tools().await.map_err(|error| self.describe(error))
        })
        .await
    }

    /// Whether the tool succeeded, and its result as text.
    pub async fn call(
        &self,
        tool: &str,
        arguments: JsonObject,
        timeout_secs: i32,
    ) -> Result<(bool, String), String> {
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = Some(arguments);
        let result = within(timeout_secs, async {
            self.connect().await?.call_tool(request).await.map_err(|error| self.describe(error))
        })
        .await?;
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
        Ok((result.is_error != Some(true), text))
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
        let is_local = url.scheme() == "http"
            && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let http =
            tokio::task::spawn_blocking(
                move || if is_local { LOOPBACK.clone() } else { HTTP.clone() },
            );
        let http = http.await.map_err(|error| error.to_string())??;
        ().serve(StreamableHttpClientTransport::with_client(http, config))
            .await
            .map_err(|error| self.describe(error))
    }

    fn parsed_url(&self) -> Result<Url, String> {
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| "the URL must start with http:// or https://".to_owned())
    }

    fn describe(&self, error: impl Display) -> String {
        let url = self.parsed_url().ok();
        let in_url = url.iter().flat_map(|url| {
            [url.path(), url.query().unwrap_or_default(), url.password().unwrap_or_default()]
        });
        let secrets = self
            .headers
            .values()
            .flat_map(|value| value.split(' '))
            .chain(in_url)
            .filter(|secret| secret.len() > 6);
        excerpt(
            &secrets.fold(error.to_string(), |text, secret| text.replace(secret, "[hidden]")),
            400,
        )
    }
}

async fn within<T>(secs: i32, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let limited = tokio::time::timeout(Duration::from_secs(secs.unsigned_abs().into()), work);
    limited.await.map_err(|_| format!("the MCP server did not answer within {secs} s"))?
}
