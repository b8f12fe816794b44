//! Lets pages of listed origins call the API with a key.

use std::time::Duration;

use axum::http::HeaderValue;
use axum::http::request::Parts;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, Any, CorsLayer};

const PREFLIGHT_LIFETIME: Duration = Duration::from_secs(600);

/// Credentials are never allowed, so no browser sends the console's cookie with its token.
pub fn layer(origins: Vec<String>) -> CorsLayer {
    let is_allowed = move |origin: &HeaderValue, request: &Parts| {
        let path = request.uri.path();
        (path.starts_with("/v1/") || path == "/openapi.json")
            && origins.iter().any(|it| it == origin)
    };
    CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(is_allowed))
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers(Any)
        .max_age(PREFLIGHT_LIFETIME)
}
