//! One small request that shows whether a model answers and calls tools.

use std::sync::Arc;

use serde_json::json;
use soulkeep_core::transcript::{Message, ToolDefinition};
use soulkeep_core::warning::Warning;
use soulkeep_models::{CallOptions, Completion, Model, ModelError, Output, Request};
use soulkeep_store::bots::Bot;

use super::{Gateway, Purpose};
use crate::Result;

impl Gateway {
    /// Counts towards the bot's usage and budget.
    pub(crate) async fn try_for(&self, bot: &Bot) -> Result<Warning> {
        let handle = self.choose(bot, Purpose::Check, None)?;
        let ping = Ping::new();
        let answer = handle.complete(&ping.request(), Output::Answer).await?;
        Ok(verdict(&handle.candidates.own().model, answer))
    }

    /// For a model that need not be any bot's yet.
    pub(crate) async fn try_alone(&self, model: &Model) -> Result<Warning> {
        let _permit = self.permits.for_call(Purpose::Check, false).await?;
        let options = CallOptions { has_fallback: true, ..CallOptions::default() };
        let answer = model.complete(&Ping::new().request(), &options, &mut |_| {}).await;
        Ok(verdict(model, answer.inspect(|completion| self.metrics.spent(completion.usage))))
    }
}

struct Ping([ToolDefinition; 1], [Arc<Message>; 1]);

impl Ping {
    fn new() -> Self {
        let tool = ToolDefinition {
            name: "ping".into(),
            description: "Confirms that tool calls work.".into(),
            parameters: json!({"type": "object", "properties": {"word": {"type": "string"}}}),
        };
        Self([tool], [Arc::new(Message::user("Call the tool ping."))])
    }

    fn request(&self) -> Request<'_> {
        let (Self(tools, messages), system) = (self, "This is a connection test.");
        Request { system, stable_bytes: system.len(), tools, messages, cache_key: "doctor" }
    }
}

fn verdict(model: &Model, answer: Result<Completion, ModelError>) -> Warning {
    let name = model.name();
    match answer {
        Ok(_) | Err(ModelError::NoTools(_)) if !model.takes_tools() => {
            Warning::new("model_ok", format!("The model {name} answers, without tools."))
        }
        Err(error) => Warning::new(
            "model_failed",
            format!(
                "The model {name} does not answer. Check its url, key and name. It gave: {error}"
            ),
        ),
        Ok(completion) if completion.reply.calls.is_empty() => Warning::new(
            "model_calls_no_tools",
            format!(
                "The model {name} answers but did not call a tool, so the bot may save nothing. Choose another, or turn tool calling on in its server."
            ),
        ),
        Ok(_) => Warning::new("model_ok", format!("The model {name} answers and calls tools.")),
    }
}
