//! A client's tools and their calls, in OpenAI's shapes.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use soulkeep_core::app_tools::{AppTool, AppTools};
use soulkeep_core::names::Label;
use soulkeep_core::sampling::ToolChoice;
use soulkeep_core::transcript::ToolCall;
use soulkeep_engine::Error;
use utoipa::ToSchema;

use super::unsupported;

#[derive(Deserialize, ToSchema)]
pub struct ChatTool {
    function: ChatFunction,
}

#[derive(Deserialize, ToSchema)]
struct ChatFunction {
    name: Label,
    description: Option<String>,
    #[schema(value_type = Option<Object>)]
    parameters: Option<Map<String, Value>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ChatCall {
    pub id: String,
    /// Always `function`.
    r#type: Option<String>,
    function: CalledFunction,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct CalledFunction {
    name: String,
    /// A JSON object, as text.
    #[serde(default)]
    arguments: String,
}

impl From<ToolCall> for ChatCall {
    fn from(ToolCall { id, name, arguments }: ToolCall) -> Self {
        Self { id, r#type: Some("function".into()), function: CalledFunction { name, arguments } }
    }
}

impl From<&ChatCall> for ToolCall {
    fn from(ChatCall { id, function, .. }: &ChatCall) -> Self {
        Self { id: id.clone(), name: function.name.clone(), arguments: function.arguments.clone() }
    }
}

/// Tools that are not to be called are not read, and neither is a choice among none.
pub fn parse(
    tools: &[Value],
    choice: Option<&Value>,
) -> Result<(Option<AppTools>, ToolChoice), Error> {
    let choice = choice.unwrap_or(&Value::Null);
    if choice == "none" {
        return Ok((None, ToolChoice::None));
    } else if tools.is_empty() {
        return Ok((None, ToolChoice::Auto));
    }
    let tools = tools.iter().enumerate().map(app_tool).collect::<Result<Vec<_>, _>>()?;
    let choice = match (choice.as_str(), choice["function"]["name"].as_str()) {
        _ if choice.is_null() => ToolChoice::Auto,
        (Some("auto"), _) => ToolChoice::Auto,
        (Some("required"), _) => ToolChoice::Required,
        (_, Some(name)) if tools.iter().any(|tool| tool.name.as_str() == name) => {
            ToolChoice::Named(name.into())
        }
        _ => {
            return Err(Error::invalid(
                "tool_choice must be auto, none, required, or a function among tools",
            ));
        }
    };
    Ok((AppTools::new(tools)?, choice))
}

fn app_tool((at, tool): (usize, &Value)) -> Result<AppTool, Error> {
    if tool.get("type").is_some_and(|kind| kind != "function") {
        return Err(unsupported(&format!(
            "a bot calls only tools of type function, which tools[{at}] is not"
        )));
    }
    let ChatTool { function: ChatFunction { name, description, parameters } } =
        serde_path_to_error::deserialize(tool)
            .map_err(|why| Error::invalid(format!("tools[{at}]: {why}")))?;
    Ok(AppTool { name, description, parameters })
}
