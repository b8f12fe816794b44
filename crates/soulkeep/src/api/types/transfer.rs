//! What an import made.

use serde::{Deserialize, Serialize};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::transfer::{self, Layout, Moved};
use soulkeep_core::warning::Warning;
use utoipa::ToSchema;

use super::{BotView, Extensible};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Imported {
    #[serde(flatten)]
    pub main: ImportedBot,
    /// The bots that the profiles of a Hermes home became.
    pub further_bots: Vec<ImportedBot>,
    /// If true, no bot was made, and the ids and folders name nothing.
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ImportedBot {
    #[serde(flatten)]
    pub bot: BotView,
    pub report: ImportReport,
}

/// What an import did for one bot.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ImportReport {
    #[schema(value_type = Layout)]
    pub layout: Extensible<Layout>,
    /// The files that kept their place.
    pub taken: Vec<MemoryPath>,
    pub moved: Vec<Moved>,
    /// What came along and wants a look.
    pub flagged: Vec<Warning>,
    /// What did not come along. A folder's path ends in a slash.
    pub skipped: Vec<Warning>,
    /// Limits and settings that differ from the source's.
    pub adjusted: Vec<Warning>,
    /// How many of the source's commits were kept.
    pub commits: usize,
    /// How many summaries of conversations wait for the first Dream.
    pub summaries: usize,
}

impl From<transfer::ImportReport> for ImportReport {
    fn from(report: transfer::ImportReport) -> Self {
        Self {
            layout: report.layout.into(),
            taken: report.taken,
            moved: report.moved,
            flagged: report.flagged,
            skipped: report.skipped,
            adjusted: report.adjusted,
            commits: report.commits,
            summaries: report.summaries,
        }
    }
}
