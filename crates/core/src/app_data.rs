//! The `metadata` that an application keeps on bots, people and sessions. No model is given it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{Invalid, quota};

/// The application's own fields: up to 64, with 8 KiB of JSON in all.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "Map<String, Value>")]
#[schema(value_type = Object)]
pub struct Metadata(Map<String, Value>);

impl Metadata {
    pub fn fields(&self) -> &Map<String, Value> {
        &self.0
    }

    /// With the named fields replaced, and those that are null removed. No `patch` removes all.
    pub fn patched(self, patch: Option<Self>) -> Result<Self, Invalid> {
        let Some(Self(patch)) = patch else { return Ok(Self::default()) };
        let mut fields = self.0;
        for (name, value) in patch {
            match value {
                Value::Null => fields.remove(&name),
                value => fields.insert(name, value),
            };
        }
        Self::try_from(fields).map_err(|why| Invalid(format!("metadata {why}")))
    }
}

impl TryFrom<Map<String, Value>> for Metadata {
    type Error = Invalid;

    fn try_from(fields: Map<String, Value>) -> Result<Self, Invalid> {
        let bytes = serde_json::to_vec(&fields).map_or(usize::MAX, |json| json.len());
        if fields.len() > quota::METADATA_KEYS || bytes > quota::METADATA_BYTES {
            return Err(Invalid(format!(
                "must be at most {} fields and {} bytes of JSON",
                quota::METADATA_KEYS,
                quota::METADATA_BYTES
            )));
        }
        Ok(Self(fields))
    }
}
