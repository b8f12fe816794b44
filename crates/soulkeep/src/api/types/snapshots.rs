//! What a model is given before the messages.

use serde::{Deserialize, Serialize};
use soulkeep_core::history::ObjectId;
use soulkeep_core::prompt::{self, Tier};
use soulkeep_core::transcript::ToolDefinition;
use soulkeep_core::warning::Warning;
use soulkeep_engine::sessions;
use utoipa::ToSchema;

use super::Extensible;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SnapshotView {
    pub epoch: i32,
    /// Exactly what the model gets as its system prompt.
    pub system: String,
    pub tools: Vec<ToolDefinition>,
    pub hash: String,
    /// The memory commit that it was made from.
    pub commit: ObjectId,
    pub layers: Vec<Layer>,
    pub warnings: Vec<Warning>,
    /// What stands in for the messages that earlier compactions took out.
    pub summary: Option<String>,
}

impl From<sessions::SnapshotView> for SnapshotView {
    fn from(view: sessions::SnapshotView) -> Self {
        Self {
            epoch: view.epoch,
            system: view.system,
            tools: view.tools,
            hash: view.hash,
            commit: view.commit,
            layers: view.layers.into_iter().map(Into::into).collect(),
            warnings: view.warnings,
            summary: view.summary,
        }
    }
}

/// A layer's size, without the blank line that parts it from the next.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Layer {
    pub name: String,
    #[schema(value_type = Tier)]
    pub tier: Extensible<Tier>,
    pub chars: usize,
    pub bytes: usize,
}

impl From<prompt::Layer> for Layer {
    fn from(layer: prompt::Layer) -> Self {
        Self { name: layer.name, tier: layer.tier.into(), chars: layer.chars, bytes: layer.bytes }
    }
}
