//! Registered projects.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::BotId;
use soulkeep_core::layout::Override;
use soulkeep_engine::projects;
use utoipa::ToSchema;

use super::Extensible;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Project {
    pub name: String,
    /// Its directory, on every server.
    pub path: String,
    /// The pinned files that it supplies in place of the bot's.
    #[schema(value_type = Vec<Override>)]
    pub overrides: Vec<Extensible<Override>>,
    /// The ids of the bots that may use it; null is every bot.
    #[schema(value_type = Option<Vec<Uuid>>)]
    pub bots: Option<Vec<BotId>>,
    pub created_at: DateTime<Utc>,
}

impl From<projects::Project> for Project {
    fn from(row: projects::Project) -> Self {
        Self {
            name: row.name,
            path: row.path,
            overrides: row.overrides.into_iter().map(Into::into).collect(),
            bots: row.bots,
            created_at: row.created_at,
        }
    }
}
