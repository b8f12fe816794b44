//! `If-Match` and `If-None-Match`.

use axum::http::{HeaderMap, HeaderName, header};
use soulkeep_core::history::ObjectId;
use soulkeep_engine::memory::{Precondition, Versions};

pub fn etag(blob: ObjectId) -> String {
    format!("\"{blob}\"")
}

pub fn precondition(headers: &HeaderMap) -> Precondition {
    Precondition {
        is: tags(headers, header::IF_MATCH),
        is_not: tags(headers, header::IF_NONE_MATCH),
    }
}

/// A proxy that compresses may have weakened a tag, which still names the same bytes.
pub fn tags(headers: &HeaderMap, name: HeaderName) -> Option<Versions> {
    let bare = |tag: &[u8]| {
        String::from_utf8_lossy(tag).trim().trim_start_matches("W/").trim_matches('"').to_owned()
    };
    let tags: Vec<_> = headers
        .get_all(name)
        .iter()
        .flat_map(|value| value.as_bytes().split(|byte| *byte == b','))
        .map(bare)
        .collect();
    if tags.iter().any(|tag| tag == "*") {
        return Some(Versions::Any);
    }
    let blobs = tags.iter().filter_map(|tag| ObjectId::parse(tag).ok());
    (!tags.is_empty()).then(|| Versions::OneOf(blobs.collect()))
}
