//! Errors in OpenAI's shape.

use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use soulkeep_engine::FailureReason;
use utoipa::ToSchema;

use crate::api::problem::Problem;

#[derive(Serialize, ToSchema)]
pub struct Failure {
    #[schema(inline)]
    error: Detail,
}

#[derive(Serialize, ToSchema)]
struct Detail {
    message: String,
    r#type: &'static str,
    param: Option<&'static str>,
    code: String,
}

impl From<Problem> for Failure {
    fn from(Problem { status, code, detail, .. }: Problem) -> Self {
        let kind = match status {
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        let (param, code) = match code.as_str() {
            "bot_not_found" => (Some("model"), "model_not_found".into()),
            "unauthorized" => (None, "invalid_api_key".into()),
            _ => (None, code),
        };
        Self { error: Detail { message: detail, r#type: kind, param, code } }
    }
}

/// Outside the gate, so that a refused key is worded in the same way.
pub async fn reword_problems(request: Request, next: Next) -> Response {
    if !super::owns(request.uri().path()) {
        return next.run(request).await;
    }
    let mut response = next.run(request).await;
    let Some(problem) = response.extensions_mut().remove::<Problem>() else { return response };
    let (mut parts, _) = response.into_parts();
    parts.headers.remove(header::CONTENT_TYPE);
    parts.headers.remove(header::CONTENT_LENGTH);
    match parts.status {
        // The body is good, and only the header is at fault.
        StatusCode::UNPROCESSABLE_ENTITY if problem.reason == Some(FailureReason::OtherSession) => {
        }
        StatusCode::UNPROCESSABLE_ENTITY => parts.status = StatusCode::BAD_REQUEST,
        // The model was retried already, and the client's own retries would each open a session.
        StatusCode::BAD_GATEWAY | StatusCode::CONFLICT => {
            _ = parts.headers.insert("x-should-retry", HeaderValue::from_static("false"))
        }
        _ => {}
    }
    (parts, Json(Failure::from(problem))).into_response()
}
