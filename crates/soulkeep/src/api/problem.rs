//! Errors as RFC 9457 problem documents.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use soulkeep_core::Invalid;
use soulkeep_core::text::head;

use soulkeep_engine::{Code, Error, Kind};

pub use super::types::Problem;

pub type Answer<T> = Result<T, Problem>;

/// A detail may quote the input, which may be huge.
const DETAIL_CHARS: usize = 1500;

impl Problem {
    pub fn new(status: StatusCode, code: &str, detail: &str) -> Self {
        Self {
            r#type: "about:blank".into(),
            title: status.canonical_reason().unwrap_or_default().into(),
            status: status.as_u16(),
            code: code.to_owned(),
            reason: None,
            detail: head(detail, DETAIL_CHARS).to_owned(),
            turn_id: None,
            conflicts: Vec::new(),
        }
    }

    pub fn is_database_down(&self) -> bool {
        self.code == Code::NoDatabase.as_str()
    }
}

pub fn status_of(kind: Kind) -> StatusCode {
    match kind {
        Kind::Malformed => StatusCode::BAD_REQUEST,
        Kind::Unauthorized => StatusCode::UNAUTHORIZED,
        Kind::Forbidden => StatusCode::FORBIDDEN,
        Kind::NotFound => StatusCode::NOT_FOUND,
        Kind::Conflict => StatusCode::CONFLICT,
        Kind::PreconditionFailed => StatusCode::PRECONDITION_FAILED,
        Kind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Kind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
        Kind::Busy => StatusCode::TOO_MANY_REQUESTS,
        Kind::ModelFailed => StatusCode::BAD_GATEWAY,
        Kind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Kind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let Error { code, reason, detail, turn_id, conflicts } = error;
        let conflicts = conflicts.into_iter().map(Into::into).collect();
        Self {
            reason,
            turn_id,
            conflicts,
            ..Self::new(status_of(code.kind()), code.as_str(), &detail)
        }
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        Error::from(invalid).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        // A spent budget does not come back in seconds.
        let soon_over = self.code != Code::BudgetExhausted.as_str();
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(&self))
                .into_response();
        response.extensions_mut().insert(self);
        match status {
            StatusCode::UNAUTHORIZED => response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            StatusCode::TOO_MANY_REQUESTS if soon_over => {
                response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("2"))
            }
            _ => None,
        };
        response
    }
}
