//! The settings of nanobot and OpenClaw that have a meaning here. Their configuration holds keys
//! and is never sent, so these travel to the server among a source's notes.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::fate::shown;
use super::hermes;
use crate::warning::Warning;

/// The codes of those notes, which have the value in place of a path.
pub(super) const TIME_ZONE: &str = "configured_time_zone";
pub(super) const DISABLED_SKILL: &str = "configured_disabled_skill";

/// Below `agents.defaults`.
const ZONE_KEYS: [&str; 2] = ["timezone", "userTimezone"];
const DISABLED_KEYS: [&str; 2] = ["disabledSkills", "disabled_skills"];

static JSON5: LazyLock<Regex> = LazyLock::new(|| {
    let tokens = [
        r#"(?<string>"(?:[^"\\]|\\.)*")"#,
        r"'(?<quoted>(?:[^'\\]|\\.)*)'",
        r"(?<key>[\w$]+)\s*:",
        r"//.*|/\*(?s:.*?)\*/",
        r",\s*(?<close>[\]}])",
    ];
    Regex::new(&tokens.join("|")).expect("the pattern is fixed, and tested")
});

/// JSON, also with the comments, bare keys, single quotes and trailing commas of JSON5.
pub(super) fn parse(text: &str) -> Option<Value> {
    let token = |found: &Captures<'_>| match (found.name("quoted"), found.name("key")) {
        (Some(quoted), _) => {
            let text = quoted.as_str().replace("\\'", "'").replace("\\\"", "\"");
            format!("\"{}\"", text.replace('"', "\\\""))
        }
        (_, Some(key)) => format!("\"{}\":", key.as_str()),
        _ => found
            .name("string")
            .or(found.name("close"))
            .map_or(" ", |kept| kept.as_str())
            .to_owned(),
    };
    // A comma shows as trailing only once the comment after it is gone.
    serde_json::from_str(&JSON5.replace_all(&JSON5.replace_all(text, token), token)).ok()
}

pub(super) fn carried(config: &Value) -> Vec<Warning> {
    let defaults = &config["agents"]["defaults"];
    let zones = ZONE_KEYS.into_iter().flat_map(|key| hermes::names(&defaults[key]));
    // It is the default here and there, so the profile may know better.
    let zones = zones.filter(|zone| zone != "UTC").take(1);
    let entries = config["skills"]["entries"].as_object().into_iter().flatten();
    let off = entries.filter(|(_, entry)| entry["enabled"] == false).map(|(name, _)| name.clone());
    let off = off.chain(DISABLED_KEYS.into_iter().flat_map(|key| hermes::names(&defaults[key])));
    let note = |code: &str, what: &str, value: &str| {
        let value = shown(value);
        Warning::about(code, &value, format!("The configuration {what} {value}."))
    };
    let zones = zones.map(|zone| note(TIME_ZONE, "sets the time zone", &zone));
    zones.chain(off.map(|name| note(DISABLED_SKILL, "disables the skill", &name))).collect()
}

/// The names of the other settings.
pub(super) fn not_carried(config: &Value) -> Vec<String> {
    let keys = |table: &Value, prefix: &str| {
        let keys = table.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
        let keys = keys.filter(|key| !ZONE_KEYS.contains(key) && !DISABLED_KEYS.contains(key));
        Vec::from_iter(keys.map(|key| format!("{prefix}{key}")))
    };
    let entries = config["skills"]["entries"].as_object().into_iter().flatten();
    let only_switches = entries.map(|(_, entry)| keys(entry, "")).all(|keys| keys == ["enabled"]);
    let mut names = keys(config, "");
    names.extend(keys(&config["agents"], "agents."));
    names.extend(keys(&config["agents"]["defaults"], "agents.defaults."));
    names.extend(keys(&config["skills"], "skills."));
    names.retain(|name| match name.as_str() {
        "agents" | "agents.defaults" | "skills" => false,
        "skills.entries" => !only_switches,
        _ => true,
    });
    names
}
