//! Bots, and the changes to their limits.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::app_data::Metadata;
use soulkeep_core::ids::BotId;
use soulkeep_core::limits::Limits;
use soulkeep_core::names::{Label, Slug};
use soulkeep_core::settings::Settings;
use soulkeep_engine::Engine;
use soulkeep_engine::bots::{self, Bot};
use utoipa::ToSchema;
use uuid::Uuid;

use super::Extensible;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BotView {
    #[schema(value_type = Uuid)]
    pub id: BotId,
    pub slug: Slug,
    pub name: Label,
    /// Null is the default model.
    pub model: Option<String>,
    pub limits: Limits,
    #[schema(value_type = Settings)]
    pub settings: Extensible<Settings>,
    #[serde(default)]
    #[schema(required = true)]
    pub metadata: Metadata,
    /// The bot's git working tree on the server that answered.
    pub memory_path: String,
    pub created_at: DateTime<Utc>,
    pub deleted_at: Option<DateTime<Utc>>,
}

impl BotView {
    pub fn of(engine: &Engine, bot: Bot) -> Self {
        let memory_path = engine.memory.path(&bot).display().to_string();
        let Bot {
            id, slug, name, model, limits, settings, metadata, created_at, deleted_at, ..
        } = bot;
        let settings = settings.into();
        Self {
            id,
            slug,
            name,
            model,
            limits,
            settings,
            metadata,
            memory_path,
            created_at,
            deleted_at,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LimitChange {
    pub id: Uuid,
    pub time: DateTime<Utc>,
    pub key_id: Uuid,
    pub key_name: String,
    pub before: Limits,
    pub after: Limits,
}

impl From<bots::LimitChange> for LimitChange {
    fn from(row: bots::LimitChange) -> Self {
        Self {
            id: row.id,
            time: row.time,
            key_id: row.key_id,
            key_name: row.key_name,
            before: row.before,
            after: row.after,
        }
    }
}
