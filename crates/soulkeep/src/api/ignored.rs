//! Query parameters that a route does not have. They are accepted, and named in the response.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::HeaderValue;
use axum::middleware::Next;
use axum::response::Response;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde_json::Value;
use utoipa::openapi::OpenApi;

use super::mcp;

const HEADER: &str = "x-soulkeep-ignored";
const MAX_NAMES: usize = 20;
const MAX_NAME_BYTES: usize = 64;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

/// The names of each route's query parameters, by its method and path.
pub struct Declared(HashMap<String, Vec<String>>);

/// A request's query without what is ignored.
#[derive(Clone)]
pub struct KnownQuery(pub String);

impl Declared {
    pub fn by(spec: &OpenApi) -> Arc<Self> {
        let mut routes =
            HashMap::from([(format!("POST {}", mcp::ROUTE), vec!["person".to_owned()])]);
        let paths = serde_json::json!(spec.paths);
        for (path, operations) in paths.as_object().into_iter().flatten() {
            for (method, operation) in operations.as_object().into_iter().flatten() {
                let parameters = operation["parameters"].as_array().into_iter().flatten();
                let in_query = |parameter: &Value| {
                    parameter["name"]
                        .as_str()
                        .filter(|_| parameter["in"] == "query")
                        .map(str::to_owned)
                };
                let route = format!("{} {path}", method.to_uppercase());
                routes.insert(route, parameters.filter_map(in_query).collect());
            }
        }
        Arc::new(Self(routes))
    }
}

pub async fn name_ignored(
    State(declared): State<Arc<Declared>>,
    path: MatchedPath,
    mut request: Request,
    next: Next,
) -> Response {
    let Some(query) = request.uri().query() else { return next.run(request).await };
    let method = if request.method() == "HEAD" { "GET" } else { request.method().as_str() };
    let names =
        declared.0.get(&format!("{method} {}", path.as_str())).map_or(&[][..], Vec::as_slice);
    let (mut known, mut ignored) = (Vec::new(), Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let name: Vec<u8> =
            percent_decode_str(pair.split('=').next().unwrap_or_default()).collect();
        if names.iter().any(|known| known.as_bytes() == name) {
            known.push(pair);
            continue;
        }
        let shown = percent_encode(&name[..name.len().min(MAX_NAME_BYTES)], ESCAPED).to_string();
        if ignored.len() < MAX_NAMES && !ignored.contains(&shown) {
            ignored.push(shown);
        }
    }
    let known = KnownQuery(known.join("&"));
    request.extensions_mut().insert(known);
    let mut response = next.run(request).await;
    if let (false, Ok(value)) = (ignored.is_empty(), HeaderValue::try_from(ignored.join(", "))) {
        response.headers_mut().insert(HEADER, value);
    }
    response
}
