//! Why an attempt failed, and whether another can help.

use std::time::Duration;

use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Retry,
    Fatal,
    Overflow,
}

/// Has no `Debug` or `Display`, since `quote` may hold a secret.
pub(crate) struct Failure {
    pub verdict: Verdict,
    /// Our words, completing "The model …".
    pub what: String,
    /// The server's or a library's words.
    pub quote: String,
    pub cure: &'static str,
    pub retry_after: Option<Duration>,
}

pub(crate) const TRY_LATER: &str = "Try again later.";
pub(crate) const CHECK_URL: &str =
    "Check the model's `url` (a base that usually ends in /v1), `api` and `name`.";

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context window",
    "prompt is too long",
    "exceed context limit",
    "exceed_context_size_error",
    "exceeds the available context size",
    "exceeds the maximum number of tokens allowed",
];
const OUT_OF_CREDIT: &[&str] = &["insufficient_quota", "enforced_spend_limit_reached"];
/// llama.cpp answers these with 500, though they never pass.
const TEMPLATE: &[&str] = &["jinja", "chat template", "raise_exception", "roles must alternate"];

impl Failure {
    fn new(verdict: Verdict, what: impl Into<String>, cure: &'static str) -> Self {
        Self { verdict, what: what.into(), quote: String::new(), cure, retry_after: None }
    }

    pub fn passing(what: impl Into<String>, cure: &'static str) -> Self {
        Self::new(Verdict::Retry, what, cure)
    }

    pub fn fatal(what: impl Into<String>, cure: &'static str) -> Self {
        Self::new(Verdict::Fatal, what, cure)
    }

    pub fn overflow() -> Self {
        Self::new(
            Verdict::Overflow,
            "has no room for the request",
            "Compact the session or send less, and check that the model's `context` is its real window.",
        )
    }

    pub fn too_large() -> Self {
        Self::fatal("sent an answer that is too large", "Lower the model's `max_output`.")
    }

    pub fn quoting(self, quote: impl ToString) -> Self {
        Self { quote: quote.to_string(), ..self }
    }

    /// Reads an error body. One that came after HTTP 200 has no `status`.
    pub fn reported(status: Option<u16>, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
        // Gemini may wrap the body in an array, and older vLLM leaves out the `error` wrapper.
        let outer = json.get(0).unwrap_or(&json);
        let error = outer.get("error").filter(|error| !error.is_null()).unwrap_or(outer);
        let message = error.get("message").unwrap_or(error);
        let quote = message.as_str().map_or_else(|| message.to_string(), str::to_owned);

        let what = match status {
            Some(status) => format!("answered HTTP {status}"),
            None => "reported an error".to_owned(),
        };
        let status = status.unwrap_or_else(|| implied_status(error));
        let lowered = error.to_string().to_lowercase();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| lowered.contains(sign));
        let out_of_credit = status == 402 || mentions(OUT_OF_CREDIT);
        match status {
            _ if out_of_credit => {
                Self::fatal(what, "Add credit or raise the spending limit at the provider.")
            }
            401 | 403 => {
                Self::fatal(what, "Check the model's `key`, and that it may use this model.")
            }
            429 => Self::passing(what, "Try again later, or raise the rate limit at the provider."),
            413 => Self::overflow(),
            _ if mentions(OVERFLOW) => Self::overflow(),
            300..=399 => Self::fatal(
                what,
                "Redirects are not followed: set the model's `url` to the final address.",
            ),
            404 | 405 => Self::fatal(what, CHECK_URL),
            400 | 500 if mentions(TEMPLATE) => Self::fatal(
                what,
                "Use a model whose chat template supports tools, and start llama.cpp with --jinja.",
            ),
            408 | 409 | 500.. => Self::passing(what, TRY_LATER),
            _ => Self::fatal(what, "Check that the model's `preset` and `name` suit this server."),
        }
        .quoting(quote)
    }
}

/// The status that an error in a stream would have had on its own.
fn implied_status(error: &Value) -> u16 {
    let code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
    code.filter(|code| (400..600).contains(code)).unwrap_or(match error["type"].as_str() {
        Some("invalid_request_error") => 400,
        Some("authentication_error") => 401,
        Some("billing_error") => 402,
        Some("permission_error") => 403,
        Some("not_found_error") => 404,
        Some("request_too_large") => 413,
        Some("rate_limit_error") => 429,
        _ => 500,
    })
}
