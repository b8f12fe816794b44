//! Problem documents as pages, for a person who is browsing.

use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use maud::html;
use serde_json::Value;

use super::frame;
use super::lang::Lang;

pub async fn errors_as_pages(request: Request, next: Next) -> Response {
    let accept = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    if request.uri().path().starts_with("/v1/")
        || !accept.is_some_and(|accept| accept.contains("text/html"))
    {
        return next.run(request).await;
    }
    let lang = Lang::of(request.headers());
    let response = next.run(request).await;
    if response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_none_or(|kind| kind != "application/problem+json")
    {
        return response;
    }
    let status = response.status();
    let body = to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
    let problem: Value = serde_json::from_slice(&body).unwrap_or_default();
    let title = match status {
        StatusCode::NOT_FOUND => lang.t("There is nothing here", "这里什么也没有"),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            lang.t("This is not allowed", "没有权限")
        }
        _ if status.is_client_error() => lang.t("This request is not valid", "请求有误"),
        _ => lang.t("Something went wrong", "出错了"),
    };
    let content = html! {
        p.muted lang="en" { (problem["detail"].as_str().unwrap_or_default()) }
        a.button.primary href="/" { (lang.t("Back to the bots", "返回机器人列表")) }
    };
    (status, frame::alone(lang, title, "/", content)).into_response()
}
