//! Findings about a file or a memory root. Whatever is cut, re-decoded or left out raises one.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Warning {
    /// Stable, in snake case.
    pub code: String,
    /// A plain string, because a skipped file's name may not be a valid memory path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The cause and the cure.
    pub detail: String,
}

impl Warning {
    pub fn new(code: &str, detail: impl Into<String>) -> Self {
        Self { code: code.to_owned(), path: None, detail: detail.into() }
    }

    pub fn about(code: &str, path: &impl ToString, detail: impl Into<String>) -> Self {
        Self { path: Some(path.to_string()), ..Self::new(code, detail) }
    }
}
