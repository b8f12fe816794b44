//! Problem documents for a person: as pages, or with words that the console's script can show.

use axum::Json;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde_json::json;
use tokio::task::block_in_place;

use super::credentials::CSRF_HEADER;
use super::frame;
use super::lang::Lang;
use super::parts::diff;
use super::refusals::{Explanation, explain};
use crate::api::types::{Conflict, Problem};

pub async fn errors_for_people(request: Request, next: Next) -> Response {
    let accept = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let is_script = request.headers().contains_key(CSRF_HEADER);
    let is_browsing = !request.uri().path().starts_with("/v1/")
        && accept.is_some_and(|accept| accept.contains("text/html"));
    if !is_script && !is_browsing {
        return next.run(request).await;
    }
    let lang = Lang::of(request.headers());
    let mut response = next.run(request).await;
    let Some(problem) = response.extensions_mut().remove::<Problem>() else { return response };
    let explanation = explain(lang, &problem.code, &problem.detail);
    if !is_script {
        return page(lang, response.status(), &explanation, &problem.detail);
    }
    let mut body = json!(problem);
    body["explanation"] = json!(explanation);
    body["clashes"] = block_in_place(|| clashes(lang, &problem.conflicts)).into_string().into();
    let (mut parts, _) = response.into_parts();
    parts.headers.remove(header::CONTENT_LENGTH);
    (parts, Json(body)).into_response()
}

fn page(lang: Lang, status: StatusCode, explanation: &Explanation, detail: &str) -> Response {
    let title = match status {
        StatusCode::NOT_FOUND => lang.t("There is nothing here", "这里什么也没有"),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            lang.t("This is not allowed", "没有权限")
        }
        _ if status.is_client_error() => lang.t("This address is not valid", "地址有误"),
        _ => lang.t("Something went wrong", "出错了"),
    };
    let content = html! {
        p { (explanation.text) }
        details.small.muted { summary { (lang.t("Technical details", "技术细节")) } p lang="en" { (detail) } }
        a.button.primary href="/" { (lang.t("Back to the bots", "返回机器人列表")) }
    };
    (status, frame::alone(lang, title, "/", content)).into_response()
}

fn clashes(lang: Lang, conflicts: &[Conflict]) -> Markup {
    html! {
        @for Conflict { wanted, since, .. } in conflicts {
            h2.label { (lang.t("The change that was to be made", "要做的改动")) }
            (diff::unified(lang, wanted, false, |_| html! {}))
            h2.label { (lang.t("What has changed since", "此后已有的改动")) }
            (diff::unified(lang, since, false, |_| html! {}))
        }
    }
}
