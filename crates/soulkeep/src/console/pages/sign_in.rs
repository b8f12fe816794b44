//! Signing in and out, and choosing a language.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use soulkeep_engine::access::SIGN_IN_LIFETIME;
use soulkeep_engine::{Engine, Error, Kind};

use crate::api::body::read_body;
use crate::api::extract::{Query, malformed};
use crate::api::problem::{Answer, status_of};
use crate::console::credentials::{self, require_same_origin, set_cookie};
use crate::console::frame;
use crate::console::lang::{self, Lang};
use crate::console::ui::{Script, escaped};

const FORM_BYTES: usize = 1 << 20;
const LANGUAGE_LIFETIME: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Attempt {
    link: Option<String>,
    key: String,
    next: String,
}

#[derive(Deserialize)]
struct LanguageChoice {
    to: Lang,
    next: String,
}

/// Opening a link uses nothing up, so a scanner or a prefetch leaves it good for its owner.
pub async fn page(headers: HeaderMap, Query(attempt): Query<Attempt>) -> Response {
    form(Lang::of(&headers), attempt.link.as_deref(), &attempt.next, None)
}

pub async fn submit(
    State(engine): State<Arc<Engine>>,
    headers: HeaderMap,
    body: Body,
) -> Answer<Response> {
    let Attempt { link, key, next } = read_form(&engine, &headers, body).await?;
    let signed_in = match &link {
        Some(link) => engine.sign_ins.by_link(link).await,
        None => engine.sign_ins.by_key(key.trim()).await,
    };
    let lang = Lang::of(&headers);
    match signed_in {
        Ok(secret) => {
            if let Some(earlier) = credentials::cookie(&headers, credentials::COOKIE) {
                engine.sign_ins.end(earlier).await?;
            }
            let cookie =
                set_cookie(&engine, &headers, credentials::COOKIE, &secret, SIGN_IN_LIFETIME);
            Ok(([(header::SET_COOKIE, cookie)], Redirect::to(local(&next))).into_response())
        }
        Err(error) => {
            let why = match error.kind() {
                Kind::Unauthorized if link.is_some() => lang.t(
                    "That link was used or has expired. Sign in with a key.",
                    "链接已用过或已过期，请用密钥登录。",
                ),
                Kind::Unauthorized => {
                    lang.t("That key is not known, or was revoked.", "密钥不存在或已被吊销。")
                }
                Kind::Forbidden => lang.t(
                    "A chat key cannot sign in. Use an admin or read key.",
                    "对话密钥不能登录，请使用管理员密钥或只读密钥。",
                ),
                _ => return Err(error.into()),
            };
            Ok((status_of(error.kind()), form(lang, None, &next, Some(why))).into_response())
        }
    }
}

pub async fn sign_out(
    State(engine): State<Arc<Engine>>,
    script: Script,
    headers: HeaderMap,
) -> Answer<Response> {
    engine.sign_ins.end(&script.cookie).await?;
    let cookie = set_cookie(&engine, &headers, credentials::COOKIE, "", Duration::ZERO);
    Ok((StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie)]).into_response())
}

pub async fn choose_language(
    State(engine): State<Arc<Engine>>,
    headers: HeaderMap,
    body: Body,
) -> Answer<Response> {
    let LanguageChoice { to, next } = read_form(&engine, &headers, body).await?;
    let cookie = set_cookie(&engine, &headers, lang::COOKIE, to.tag(), LANGUAGE_LIFETIME);
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(local(&next))).into_response())
}

async fn read_form<T: DeserializeOwned>(
    engine: &Engine,
    headers: &HeaderMap,
    body: Body,
) -> Result<T, Error> {
    require_same_origin(engine, headers)?;
    let body = read_body(body, FORM_BYTES, "a form").await?;
    serde_urlencoded::from_bytes(&body).map_err(|error| malformed(&format!("in the form: {error}")))
}

/// `next` if it is a path on this server. Browsers read `//host` and `/\host` as another one.
fn local(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

fn form(lang: Lang, link: Option<&str>, next: &str, refusal: Option<&str>) -> Response {
    let content = html! {
        form.stack method="post" action="/sign-in" {
            input type="hidden" name="next" value=(next);
            @if let Some(why) = refusal { p.notice.bad role="alert" { (why) } }
            @if let Some(link) = link {
                input type="hidden" name="link" value=(link);
                p.muted { (lang.t("This link signs you in as the admin. It works once.", "此链接将以管理员身份登录，只能使用一次。")) }
            } @else {
                label.field {
                    span.label { (lang.t("Admin or read key", "管理员密钥或只读密钥")) }
                    input type="password" name="key" required autofocus autocomplete="current-password";
                    span.hint {
                        (lang.t(
                            "When Soulkeep starts, it prints a sign-in link and says where the admin key is.",
                            "Soulkeep 启动时会打印登录链接，并说明管理员密钥的位置。",
                        ))
                    }
                }
            }
            button.primary #sign-in autofocus[link.is_some()] { (lang.t("Sign in", "登录")) }
        }
    };
    let here = match link {
        Some(link) => format!("/sign-in?link={}", escaped(link)),
        None => format!("/sign-in?next={}", escaped(next)),
    };
    frame::alone(lang, lang.t("Sign in to the console", "登录控制台"), &here, content)
}
