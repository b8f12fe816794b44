//! A bot's tokens.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use soulkeep_core::transcript::Usage;
use soulkeep_engine::gateway;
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

impl From<gateway::DayOfUsage> for DayOfUsage {
    fn from(row: gateway::DayOfUsage) -> Self {
        Self { day: row.day, calls: row.calls, usage: row.usage }
    }
}
