//! A model's settings as an admin writes them.

use std::fmt;

use serde::Deserialize;

use super::{endpoint::server_of, secrets::REDACTED};

/// `docs/guides/models.md` describes each field.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub preset: Option<String>,
    pub url: Option<String>,
    pub name: Option<String>,
    pub key: Option<String>,
    pub api: Option<String>,
    pub context: Option<u32>,
    pub max_output: Option<u32>,
    pub tools: Option<bool>,
    pub retries: Option<u32>,
    pub retry_delay_ms: Option<u64>,
    pub idle_timeout_secs: Option<u64>,
    pub timeout_secs: Option<u64>,
}

impl fmt::Debug for ModelSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let server = |url: &str| url.parse().map_or(REDACTED.to_owned(), |url| server_of(&url));
        f.debug_struct("ModelSettings")
            .field("preset", &self.preset)
            .field("url", &self.url.as_deref().map(server))
            .field("name", &self.name)
            .field("key", &self.key.as_ref().map(|_| REDACTED))
            .field("api", &self.api)
            .field("context", &self.context)
            .field("max_output", &self.max_output)
            .field("tools", &self.tools)
            .field("retries", &self.retries)
            .field("retry_delay_ms", &self.retry_delay_ms)
            .field("idle_timeout_secs", &self.idle_timeout_secs)
            .field("timeout_secs", &self.timeout_secs)
            .finish()
    }
}

/// Never repeats a text value, which may be a key pasted into the wrong setting.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the model's `{setting}`: {detail}")]
pub struct SettingError {
    /// A field of [`ModelSettings`].
    pub setting: &'static str,
    pub detail: String,
}

impl SettingError {
    pub(crate) fn new(setting: &'static str, detail: impl Into<String>) -> Self {
        Self { setting, detail: detail.into() }
    }
}
