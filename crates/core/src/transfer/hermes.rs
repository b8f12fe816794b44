//! The settings of Hermes Agent that have a meaning here.

use serde_json::{Map, Value, json};

use crate::Invalid;
use crate::text::Document;

pub const CONFIG: &str = "config.yaml";

/// A configuration with only those settings, and so without the keys that the whole may hold.
pub fn essentials(config: &[u8]) -> Result<Value, Invalid> {
    // A parser's message quotes the text, which may be a key.
    let broken =
        || Invalid(format!("{CONFIG} is not YAML; correct it, or import a copy without it"));
    let text = Document::decode(config).ok_or_else(broken)?.normalised();
    let config: Value = serde_saphyr::from_str(&text).map_err(|_| broken())?;
    let memory = |name: &str| &config["memory"][name];
    // Hermes's own defaults put the table at the top level.
    let tables = [&config["personalities"], &config["agent"]["personalities"]];
    let personalities: Map<_, _> =
        tables.into_iter().filter_map(Value::as_object).flat_map(Map::clone).collect();
    Ok(json!({
        "memory": {
            "memory_char_limit": memory("memory_char_limit"),
            "user_char_limit": memory("user_char_limit"),
            "memory_enabled": memory("memory_enabled"),
            "user_profile_enabled": memory("user_profile_enabled"),
        },
        "agent": {"personalities": personalities},
        "timezone": config["timezone"],
    }))
}

/// A personality is a text, or a table that holds one.
pub(super) fn personality(value: &Value) -> String {
    let parts = [("system_prompt", ""), ("tone", "Tone: "), ("style", "Style: ")];
    let parts = parts.iter().filter_map(|(key, label)| {
        Some(format!("{label}{}", value[key].as_str().filter(|text| !text.is_empty())?))
    });
    value.as_str().map_or_else(|| parts.collect::<Vec<_>>().join("\n"), str::to_owned)
}
