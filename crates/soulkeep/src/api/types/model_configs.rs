//! The models that bots pick by name.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use soulkeep_core::ids::BotId;
use soulkeep_core::warning::Warning;
use soulkeep_engine::ModelSettings;
use soulkeep_engine::model_configs::ModelView;
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ModelConfig {
    pub name: String,
    /// The ids of the bots that may use it; null is every bot.
    #[schema(value_type = Option<Vec<Uuid>>)]
    pub bots: Option<Vec<BotId>>,
    /// Those bots use it unless they name another.
    pub default: bool,
    /// It comes from the server's configuration, and is changed there.
    pub configured: bool,
    /// Whether this key may change and remove it.
    pub may_change: bool,
    /// Without the key, and without a login or a query in the URL.
    #[schema(value_type = ModelSettings)]
    pub model: Value,
    pub has_key: bool,
    /// Why it cannot be used, or has just failed on the server that answered.
    pub error: Option<String>,
    pub created_at: Option<DateTime<Utc>>,
}

impl From<ModelView> for ModelConfig {
    fn from(view: ModelView) -> Self {
        Self {
            name: view.name,
            bots: view.bots,
            default: view.is_default,
            configured: view.is_configured,
            may_change: view.may_change,
            model: json!(view.settings),
            has_key: view.has_key,
            error: view.error,
            created_at: view.created_at,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ModelTest {
    /// Whether it answered.
    pub ok: bool,
    /// `model_ok`, `model_calls_no_tools` or `model_failed`.
    pub code: String,
    pub detail: String,
}

impl From<Warning> for ModelTest {
    fn from(Warning { code, detail, .. }: Warning) -> Self {
        Self { ok: code != "model_failed", code, detail }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct OfferedModel {
    /// For `model.name`.
    pub name: String,
}

impl From<String> for OfferedModel {
    fn from(name: String) -> Self {
        Self { name }
    }
}
