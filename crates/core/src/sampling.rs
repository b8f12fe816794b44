//! How a model is asked to choose its words.

use serde::{Deserialize, Serialize};

use crate::Invalid;

const STOP_SEQUENCES: usize = 4;
const STOP_BYTES: usize = 1_000;

/// What is not set is left to the provider. Stored with a turn as serialised here.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sampling {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub max_tokens: Option<u32>,
    pub stop: Vec<String>,
}

impl Sampling {
    pub fn check(&self) -> Result<(), Invalid> {
        let broken = if self.temperature.is_some_and(|it| !(0.0..=2.0).contains(&it)) {
            "temperature must be from 0 to 2"
        } else if self.top_p.is_some_and(|it| !(0.0..=1.0).contains(&it)) {
            "top_p must be from 0 to 1"
        } else if self.max_tokens == Some(0) {
            "max_tokens must be at least 1"
        } else if self.stop.len() > STOP_SEQUENCES
            || self.stop.iter().any(|it| !(1..=STOP_BYTES).contains(&it.len()))
        {
            "stop must be up to 4 texts of 1 to 1,000 bytes"
        } else {
            return Ok(());
        };
        Err(Invalid(broken.into()))
    }
}

/// Whether a model has to call a tool. Stored with a turn as serialised here.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolChoice {
    #[default]
    Auto,
    None,
    Required,
    Named(String),
}
