//! The settings of Hermes Agent that have a meaning here.

use serde_json::{Map, Value, json};

use crate::Invalid;
use crate::text::{Document, yaml};

pub const CONFIG: &str = "config.yaml";

/// A configuration with only those settings, and so without the keys that the whole may hold.
pub fn essentials(config: &[u8]) -> Result<Value, Invalid> {
    let broken =
        || Invalid(format!("{CONFIG} is not YAML; correct it, or import a copy without it"));
    let text = Document::decode(config).ok_or_else(broken)?.normalised();
    let config = yaml(&text).ok_or_else(broken)?;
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
        "skills": {"disabled": names(&config["skills"]["disabled"])},
        "timezone": config["timezone"],
    }))
}

/// The settings in `config` that have a value and no meaning here.
pub(super) fn not_carried(config: &Value) -> Vec<String> {
    const CARRIED: [&str; 10] = [
        "memory.memory_char_limit",
        "memory.user_char_limit",
        "memory.memory_enabled",
        "memory.user_profile_enabled",
        "agent.personalities",
        "personalities",
        "skills.disabled",
        "skills.external_dirs",
        "timezone",
        "_config_version",
    ];
    let set = |table: &Value, prefix: &str| {
        let is_blank =
            |value: &Value| [json!(null), json!(""), json!([]), json!({})].contains(value);
        let fields = table.as_object().into_iter().flatten().filter(|(_, value)| !is_blank(value));
        Vec::from_iter(fields.map(|(name, _)| format!("{prefix}{name}")))
    };
    let settings = set(config, "").into_iter().flat_map(|name| match name.as_str() {
        "memory" | "agent" | "skills" => set(&config[&name], &format!("{name}.")),
        _ => vec![name],
    });
    settings.filter(|name| !CARRIED.contains(&name.as_str())).collect()
}

/// Hermes takes one name where it takes a list of them.
pub(super) fn names(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let names = items.iter().filter_map(Value::as_str).map(str::trim);
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

/// A personality is a text, or a table that holds one.
pub(super) fn personality(value: &Value) -> String {
    let parts = [("system_prompt", ""), ("tone", "Tone: "), ("style", "Style: ")];
    let parts = parts.iter().filter_map(|(key, label)| {
        Some(format!("{label}{}", value[key].as_str().filter(|text| !text.is_empty())?))
    });
    value.as_str().map_or_else(|| parts.collect::<Vec<_>>().join("\n"), str::to_owned)
}
