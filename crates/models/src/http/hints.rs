//! What a server's headers say about retrying.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::header::HeaderMap;

use crate::failure::{Failure, Verdict};

pub(super) fn apply(failure: Failure, headers: &HeaderMap) -> Failure {
    let verdict = match (failure.verdict, header(headers, "x-should-retry")) {
        (Verdict::Fatal | Verdict::Rejected, Some("true")) => Verdict::Retry,
        (Verdict::Retry | Verdict::Crashed, Some("false")) => Verdict::Fatal,
        (verdict, _) => verdict,
    };
    Failure { verdict, retry_after: retry_after(headers).or(failure.retry_after), ..failure }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| Duration::try_from_secs_f64(header(headers, name)?.parse().ok()?).ok();
    let date = || {
        let date = DateTime::parse_from_rfc2822(header(headers, "retry-after")?).ok()?;
        date.signed_duration_since(Utc::now()).to_std().ok()
    };
    number("retry-after-ms").map(|ms| ms / 1_000).or_else(|| number("retry-after")).or_else(date)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
