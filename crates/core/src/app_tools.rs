//! The tools that an application brings to a session, and runs itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::ids::TurnId;
use crate::metadata::{disarm, notice};
use crate::names::Label;
use crate::text::{digest, grouped, head};
use crate::tools::{BadCall, Request};
use crate::transcript::{ToolCall, ToolDefinition};
use crate::{Invalid, quota};

/// The longest name that every provider takes.
const NAME_BYTES: usize = 64;

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AppTool {
    pub name: Label,
    pub description: Option<String>,
    /// A JSON Schema of an object. Without one, the tool takes no arguments.
    #[schema(value_type = Option<Object>)]
    pub parameters: Option<Map<String, Value>>,
}

/// Invariant: the JSON of one or more definitions with distinct names. It stays text, because every
/// request reads it and few need it parsed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct AppTools(Arc<str>);

impl AppTools {
    /// `None` for no tools.
    pub fn new(tools: Vec<AppTool>) -> Result<Option<Self>, Invalid> {
        let (mut names, mut definitions) = (BTreeSet::new(), Vec::new());
        for AppTool { name, description, parameters } in tools {
            if !names.insert(name.clone()) {
                return Err(Invalid(format!("tools: two have the name {name}")));
            }
            let mut parameters = parameters.unwrap_or_default();
            if *parameters.entry("type").or_insert(json!("object")) != "object" {
                return Err(Invalid(format!("tools: the parameters of {name} must be an object")));
            }
            parameters.entry("properties").or_insert(json!({}));
            definitions.push(ToolDefinition {
                name: name.to_string(),
                description: description.unwrap_or_default(),
                parameters: parameters.into(),
            });
        }
        // Some clients list the same tools in another order each time.
        definitions.sort_by(|a, b| a.name.cmp(&b.name));
        let json = json!(definitions).to_string();
        if definitions.len() > quota::APP_TOOLS || json.len() > quota::APP_TOOL_BYTES {
            return Err(Invalid(format!(
                "tools must be at most {}, with {} bytes of definitions in all",
                quota::APP_TOOLS,
                grouped(quota::APP_TOOL_BYTES)
            )));
        }
        Ok((!definitions.is_empty()).then(|| Self(json.into())))
    }

    /// From the text of [`Self::as_str`].
    pub fn stored(json: String) -> Self {
        Self(json.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn definitions(&self) -> Vec<ToolDefinition> {
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    /// Adds them to `tools`, renaming each that would clash or that a provider would refuse.
    /// Gives the application's name for each name that the model sees.
    pub fn join(&self, tools: &mut Vec<ToolDefinition>) -> BTreeMap<String, String> {
        let own = self.definitions();
        let mut names = BTreeMap::new();
        for tool in &own {
            let is_free = |name: &str| {
                is_portable(name)
                    && matches!(Request::parse(name, "{}"), Err(BadCall::UnknownTool(_)))
                    && tools.iter().all(|other| other.name != name)
                    && (name == tool.name || own.iter().all(|other| other.name != name))
            };
            let plain = tool.name.replace(|c| !is_plain(c), "_");
            let name = [tool.name.clone(), format!("app_{}", tool.name)]
                .into_iter()
                .find(|name| is_free(name))
                .unwrap_or_else(|| {
                    format!("app_{}_{}", head(&plain, 40), &digest(&tool.name)[..16])
                });
            names.insert(name.clone(), tool.name.clone());
            tools.push(ToolDefinition { name, ..tool.clone() });
        }
        names
    }
}

fn is_portable(name: &str) -> bool {
    name.len() <= NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(is_plain)
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// What the application says of one call.
#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CallResult {
    pub call_id: String,
    pub text: String,
    pub is_error: Option<bool>,
}

/// The id that an application gets. It names the turn, and has at most the 40 characters that
/// OpenAI's own API would take back.
pub fn call_id(turn: TurnId, round: i32, place: usize) -> String {
    format!("c{}_{round}_{place}", turn.uuid().simple())
}

pub fn turn_of(call_id: &str) -> Option<TurnId> {
    call_id.strip_prefix('c')?.split('_').next()?.parse().ok()
}

/// `results` in the order of `calls`, if each call has exactly one.
pub fn matched<'a>(
    calls: &[ToolCall],
    results: &'a [CallResult],
) -> Result<Vec<&'a CallResult>, Invalid> {
    let of = |call: &ToolCall| results.iter().find(|result| result.call_id == call.id);
    let found: Option<Vec<_>> = calls.iter().map(of).collect();
    found.filter(|found| found.len() == results.len()).ok_or_else(|| {
        let ids = Vec::from_iter(calls.iter().map(|call| call.id.as_str()));
        Invalid(format!("results must answer each of these calls once: {}", ids.join(", ")))
    })
}

/// Equal for the same results of the same calls.
pub fn fingerprint(results: &[CallResult]) -> String {
    digest(json!(BTreeMap::from_iter(results.iter().map(|it| (&it.call_id, &it.text)))).to_string())
}

/// A result from outside, as a model gets it.
pub fn result_text(text: &str, most_chars: usize) -> String {
    let kept = head(text, most_chars);
    let mut shown = disarm(kept).replace('\0', "\u{fffd}");
    if kept.len() < text.len() {
        let chars = grouped(text.chars().count());
        shown += &format!("\n[Cut here. The result had {chars} characters.]");
    }
    shown
}

/// Calls that were made elsewhere, or by a turn that is over. They `answer` the message, or came before it.
pub fn retold(answered: &[(ToolCall, String)], answer: bool, most_chars: usize) -> String {
    let told = answered.iter().map(|(ToolCall { name, arguments, .. }, result)| {
        result_text(&format!("{name}({arguments}) gave: {result}"), most_chars / answered.len())
    });
    let heading = notice(match answer {
        true => {
            "For the message below you have already called these tools. Go on from their results."
        }
        false => "Before the message below you called these tools, and their results came late.",
    });
    Vec::from_iter([heading].into_iter().chain(told)).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_becomes_distinct_and_portable() {
        let long = "x".repeat(200);
        let names = ["search", "app_search", "shop__order", "查订单", "查天气", "1st", &long, "ok"];
        let tools = names.map(|name| serde_json::from_value(json!({"name": name})).unwrap());
        let taken = json!({"name": "shop__order", "description": "", "parameters": {}});
        let mut all = vec![serde_json::from_value(taken).unwrap()];
        let seen = AppTools::new(tools.into()).unwrap().unwrap().join(&mut all);
        assert_eq!(BTreeSet::from_iter(seen.values().map(String::as_str)), names.into());
        assert!(seen.keys().all(|name| is_portable(name) && name != "search"));
        assert_eq!([&seen["ok"], &seen["app_search"]], ["ok", "app_search"]);
        assert_eq!(seen["app_shop__order"], "shop__order");
    }

    #[test]
    fn a_calls_id_names_its_turn() {
        let turn = TurnId::MAX;
        let id = call_id(turn, 50, 511);
        assert_eq!((turn_of(&id), id.len()), (Some(turn), 40));
        assert_eq!(turn_of("call_abc"), None);
    }
}
