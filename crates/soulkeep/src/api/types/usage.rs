//! A bot's tokens.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use soulkeep_core::transcript::Usage;
use soulkeep_engine::usage;
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DayOfUsage {
    /// In the bot's time zone.
    pub day: NaiveDate,
    /// Calls of a model, for turns, summaries and Dreams.
    pub calls: i64,
    #[serde(flatten)]
    pub usage: Usage,
}

impl From<usage::DayOfUsage> for DayOfUsage {
    fn from(row: usage::DayOfUsage) -> Self {
        Self { day: row.day, calls: row.calls, usage: row.usage }
    }
}
