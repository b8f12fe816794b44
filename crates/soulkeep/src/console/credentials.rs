//! The sign-in cookie, and the proof that a request comes from the console's own pages.

use std::time::Duration;

use axum::http::{HeaderMap, Method, header};
use reqwest::Url;
use soulkeep_core::text::digest;
use soulkeep_engine::{Code, Engine, Error};

pub const COOKIE: &str = "soulkeep_sign_in";
pub const CSRF_HEADER: &str = "x-csrf-token";

pub fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    // As bytes, because another program on this host may have set a cookie that is not ASCII.
    let lines = headers.get_all(header::COOKIE).into_iter();
    let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    pairs
        .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
        .find(|(key, _)| *key == name)
        .map(|(_, value)| value)
}

/// The value of a `Set-Cookie` header. A `lifetime` of zero removes the cookie.
pub fn set_cookie(
    engine: &Engine,
    headers: &HeaderMap,
    name: &str,
    value: &str,
    lifetime: Duration,
) -> String {
    let secure = if is_behind_tls(engine, headers) { "; Secure" } else { "" };
    format!(
        "{name}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}",
        lifetime.as_secs()
    )
}

/// Only the holder of the cookie can compute it, and it does not give the cookie away.
pub fn csrf_token(cookie: &str) -> String {
    digest(format!("csrf:{cookie}"))
}

/// The cookie's secret, if the console's script sent this request. `None` if it claims no such thing.
///
/// Reads need the token too, because some of them spend model tokens.
pub fn of_script<'a>(
    engine: &Engine,
    method: &Method,
    headers: &'a HeaderMap,
) -> Option<Result<&'a str, Error>> {
    let token = headers.get(CSRF_HEADER)?;
    let secret = cookie(headers, COOKIE)?;
    // Comparing digests takes a time that says nothing of the token.
    Some(if digest(token) != digest(csrf_token(secret)) {
        Err(cross_site("this page belongs to another sign-in; reload it"))
    } else if method.is_safe() {
        Ok(secret)
    } else {
        require_same_origin(engine, headers).map(|()| secret)
    })
}

pub fn require_same_origin(engine: &Engine, headers: &HeaderMap) -> Result<(), Error> {
    let same = match (headers.get("sec-fetch-site"), origin(headers)) {
        // The browser's own verdict holds behind a proxy that rewrites `Host`. It is sent only
        // over TLS and to loopback.
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            headers.get(header::HOST).is_some_and(|host| host == origin.authority())
                || public_url(engine).is_some_and(|public| public.origin() == origin.origin())
        }
        (None, None) => false,
    };
    same.then_some(()).ok_or_else(|| {
        cross_site("this request did not come from the console's own pages; behind a proxy, pass the Host header on or set public_url")
    })
}

/// A browser that reaches the server directly, past its proxy, would drop a `Secure` cookie.
fn is_behind_tls(engine: &Engine, headers: &HeaderMap) -> bool {
    let is_https = |url: &Url| url.scheme() == "https";
    let origin = origin(headers);
    let is_direct =
        |public: &Url| origin.as_ref().is_some_and(|origin| origin.host() != public.host());
    origin.as_ref().is_some_and(is_https)
        || public_url(engine).is_some_and(|public| is_https(&public) && !is_direct(&public))
}

fn origin(headers: &HeaderMap) -> Option<Url> {
    headers.get(header::ORIGIN)?.to_str().ok()?.parse().ok()
}

fn public_url(engine: &Engine) -> Option<Url> {
    engine.platforms.public_url()?.parse().ok()
}

fn cross_site(detail: &str) -> Error {
    Error::new(Code::CrossSite, detail)
}
