//! Tokens, by a bot's days or summed.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::BotId;
use soulkeep_core::transcript::Usage;
use soulkeep_engine::{gateway, usage};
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

/// A key is null unless `group_by` names it, and where it is not known.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct UsageSum {
    #[schema(value_type = Option<Uuid>)]
    pub bot_id: Option<BotId>,
    /// The bot's slug, or its last one if it was purged.
    pub bot: Option<String>,
    pub model: Option<String>,
    pub person: Option<String>,
    /// In the bot's time zone.
    pub day: Option<NaiveDate>,
    pub calls: i64,
    #[serde(flatten)]
    pub usage: Usage,
}

impl From<usage::UsageSum> for UsageSum {
    fn from(row: usage::UsageSum) -> Self {
        let usage::UsageSum { bot_id, slug, model, person, day, calls, usage } = row;
        Self { bot_id, bot: slug, model, person, day, calls, usage }
    }
}
