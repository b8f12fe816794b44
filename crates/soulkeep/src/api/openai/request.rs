//! A chat request. Unknown fields are ignored, and what cannot be honoured is refused.

use serde::Deserialize;
use serde_json::Value;
use soulkeep_core::ids::SessionId;
use soulkeep_core::names::{PersonId, Prose};
use soulkeep_core::text::excerpt;
use soulkeep_engine::sessions::AppendedRole;
use soulkeep_engine::turns::Resent;
use soulkeep_engine::{Code, Error};
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
pub struct ChatRequest {
    /// A bot's slug.
    pub model: String,
    messages: Vec<ChatMessage>,
    /// The person. Without one, the session is anonymous.
    user: Option<String>,
    pub stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    #[schema(ignore)]
    tools: Option<Vec<Value>>,
    #[schema(ignore)]
    functions: Option<Vec<Value>>,
    #[schema(ignore)]
    tool_choice: Option<Value>,
    #[schema(ignore)]
    n: Option<u32>,
    #[schema(ignore)]
    response_format: Option<Value>,
    #[schema(ignore)]
    modalities: Option<Vec<String>>,
}

#[derive(Deserialize, ToSchema)]
struct StreamOptions {
    include_usage: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
struct ChatMessage {
    /// `system`, `developer`, `user` or `assistant`.
    role: String,
    content: Option<Content>,
    #[schema(ignore)]
    tool_calls: Option<Vec<Value>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "must be a string or a list of parts")]
enum Content {
    Text(String),
    Parts(Vec<ContentPart>),
}

#[derive(Deserialize, ToSchema)]
struct ContentPart {
    /// Only `text`.
    r#type: String,
    text: Option<String>,
}

impl ChatRequest {
    pub fn wants_usage(&self) -> bool {
        self.stream_options.as_ref().is_some_and(|options| options.include_usage == Some(true))
    }

    pub fn resent(&self, session: Option<SessionId>) -> Result<Resent, Error> {
        self.check_options()?;
        let (mut instructions, mut history) = (Vec::new(), Vec::new());
        for (at, message) in self.messages.iter().enumerate() {
            let role = match message.role.as_str() {
                _ if message.tool_calls.as_ref().is_some_and(|calls| !calls.is_empty()) => {
                    return Err(client_tools());
                }
                "tool" | "function" => return Err(client_tools()),
                "system" | "developer" => None,
                "user" => Some(AppendedRole::User),
                "assistant" => Some(AppendedRole::Assistant),
                _ => {
                    return Err(Error::invalid(format!(
                        "messages[{at}].role must be system, developer, user or assistant"
                    )));
                }
            };
            let text = message.text()?;
            let is_last = at + 1 == self.messages.len();
            if text.trim().is_empty() && !is_last {
                continue;
            }
            let text = Prose::parse(&text)
                .map_err(|why| Error::invalid(format!("messages[{at}].content {why}")))?;
            match role {
                Some(role) => history.push((role, text)),
                None => instructions.push(text.to_string()),
            }
        }
        let Some((AppendedRole::User, text)) = history.pop() else {
            return Err(Error::invalid(
                "messages must end with a user's message, which the bot then answers",
            ));
        };
        let person =
            self.user.as_deref().filter(|user| !user.is_empty()).map(PersonId::parse).transpose();
        Ok(Resent {
            person: person.map_err(|why| Error::invalid(format!("user {why}")))?,
            instructions: (!instructions.is_empty()).then(|| instructions.join("\n\n")),
            history,
            text,
            session,
        })
    }

    fn check_options(&self) -> Result<(), Error> {
        let offers_tools = self.tools.iter().chain(&self.functions).any(|tools| !tools.is_empty());
        if offers_tools && self.tool_choice.as_ref().is_none_or(|choice| choice != "none") {
            Err(client_tools())
        } else if self.n.is_some_and(|n| n != 1) {
            Err(unsupported("a bot gives one reply, so n must be 1"))
        } else if self.response_format.as_ref().is_some_and(|format| format["type"] != "text") {
            Err(unsupported("a bot replies in free text, so response_format cannot be honoured"))
        } else if self.modalities.iter().flatten().any(|modality| modality != "text") {
            Err(unsupported("a bot replies in text only, so modalities cannot be honoured"))
        } else {
            Ok(())
        }
    }
}

impl ChatMessage {
    fn text(&self) -> Result<String, Error> {
        let part = |part: &ContentPart| match (part.r#type.as_str(), &part.text) {
            ("text", Some(text)) => Ok(text.clone()),
            ("text", None) => Err(Error::invalid("a content part of type text needs text")),
            (other, _) => Err(unsupported(&format!(
                "a bot reads text only, so content of type {:?} cannot be honoured",
                excerpt(other, 40)
            ))),
        };
        match &self.content {
            None => Ok(String::new()),
            Some(Content::Text(text)) => Ok(text.clone()),
            Some(Content::Parts(parts)) => {
                Ok(parts.iter().map(part).collect::<Result<Vec<_>, _>>()?.join("\n"))
            }
        }
    }
}

fn client_tools() -> Error {
    unsupported(
        "a bot runs its own tools and cannot call a client's; turn tools off in the client, or attach an MCP server to the bot",
    )
}

fn unsupported(detail: &str) -> Error {
    Error::new(Code::Unsupported, detail)
}
