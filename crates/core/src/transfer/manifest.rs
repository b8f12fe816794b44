//! The description in an export. Every later release must read what any release has written.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::MANIFEST;
use crate::Invalid;
use crate::limits::Limits;
use crate::names::{Label, Slug};
use crate::warning::Warning;

/// Fields may be added without a new version, since unknown ones are ignored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u64,
    pub slug: Slug,
    pub name: Label,
    pub model: Option<String>,
    pub limits: Limits,
    #[serde(default)]
    pub settings: Map<String, Value>,
    /// What the export passed over, apart from private files that were not asked for.
    #[serde(default)]
    pub left_out: Vec<Warning>,
}

impl Manifest {
    pub const VERSION: u64 = 1;

    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        let broken =
            |why: &dyn std::fmt::Display| Invalid(format!("{MANIFEST} is not valid: {why}"));
        let fields: Value = serde_json::from_slice(bytes).map_err(|error| broken(&error))?;
        if let Some(version) = fields["version"].as_u64().filter(|version| *version > Self::VERSION)
        {
            return Err(Invalid(format!(
                "this export has format version {version}, and this release reads up to {}; upgrade Soulkeep",
                Self::VERSION
            )));
        }
        serde_path_to_error::deserialize(fields).map_err(|error| broken(&error))
    }
}
