//! Full-text search: from text to terms, from terms to postings, and from postings to a ranking.
//!
//! A document is a message of a session or a passage of a file. Postgres keeps the postings; how
//! text becomes terms is therefore a storage format, and changing it needs a migration that
//! empties the index.

mod dates;
pub mod passages;
pub mod postings;
mod query;
pub mod rank;
mod terms;
#[cfg(test)]
mod tests;

pub use query::Query;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The values are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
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
