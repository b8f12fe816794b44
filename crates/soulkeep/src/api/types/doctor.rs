//! What is amiss with a bot.

use serde::{Deserialize, Serialize};
use soulkeep_core::doctor::{self, Severity};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::warning::Warning;
use utoipa::ToSchema;

use super::Extensible;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Diagnosis {
    #[schema(value_type = Severity)]
    pub severity: Extensible<Severity>,
    #[serde(flatten)]
    pub warning: Warning,
}

impl From<doctor::Diagnosis> for Diagnosis {
    fn from(found: doctor::Diagnosis) -> Self {
        Self { severity: found.severity.into(), warning: found.warning }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Trusted {
    pub path: MemoryPath,
    /// The SHA-256 of the text that is now trusted. Any change to it needs trusting again.
    pub digest: String,
}

impl From<soulkeep_engine::doctor::Trusted> for Trusted {
    fn from(trusted: soulkeep_engine::doctor::Trusted) -> Self {
        Self { path: trusted.path, digest: trusted.digest }
    }
}
