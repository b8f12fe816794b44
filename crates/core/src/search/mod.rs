//! Full-text search: from text to terms, from terms to postings, and from postings to a ranking.
//!
//! A document is a message of a session or a passage of a file. Postgres keeps the postings; how
//! text becomes terms is therefore a storage format, and changing it needs a migration that
//! empties the index.

mod chinese;
mod dates;
mod english;
pub mod meaning;
pub mod passages;
pub mod postings;
mod query;
pub mod rank;
mod small_talk;
mod terms;
#[cfg(test)]
mod tests;

pub use query::Query;
use serde::{Deserialize, Serialize};
pub use small_talk::is_small_talk;
use utoipa::ToSchema;

use crate::layout::{Area, PROJECT};
use crate::path::MemoryPath;

/// The values are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Corpus {
    Files = 1,
    Messages = 2,
}

/// Where a document stands: the number of its session or file, and its position there from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub source: i64,
    pub position: i32,
}

/// The part of the index that holds a file, as a [`Scope`](crate::access::Scope) holds messages.
/// Whoever may read one file of a part may read them all. Stored.
pub fn part_of(path: &MemoryPath) -> String {
    match Area::of(path) {
        Area::Private(folder) => format!("private/{folder}"),
        Area::Project => PROJECT.to_owned(),
        Area::Instructions | Area::Shared => String::new(),
    }
}
