//! Chores that a chat front end gives a model, such as finding a title. Nothing of them is kept.

use std::sync::Arc;

use soulkeep_core::transcript::Message;
pub use soulkeep_models::Completion;
use soulkeep_models::{CallOptions, Request};
use soulkeep_store::bots::Bot;

use crate::Result;
use crate::access::Caller;
use crate::gateway::{Gateway, Purpose};
use crate::queue::Queue;
use crate::sessions::AppendedRole;
use crate::turns::Resent;

pub struct FrontEndTasks {
    pub(crate) gateway: Arc<Gateway>,
    pub(crate) queue: Arc<Queue>,
}

impl FrontEndTasks {
    /// One call of the bot's model, without its Soul, memory or tools. It counts towards its usage.
    pub async fn complete(&self, caller: &Caller, bot: &Bot, resent: Resent) -> Result<Completion> {
        let person = caller.speaker(resent.person)?;
        let _slot = self.queue.take_slot(bot.id, caller.key().id)?;
        let said = resent.history.into_iter().chain([(AppendedRole::User, resent.text)]);
        let messages = Vec::from_iter(said.map(|(role, text)| {
            Arc::new(match role {
                AppendedRole::User => Message::user(text.as_str()),
                AppendedRole::Assistant => Message::assistant(text.as_str()),
            })
        }));
        let system = resent.instructions.as_deref().unwrap_or_default();
        let request = Request {
            system,
            stable_bytes: system.len(),
            tools: &[],
            messages: &messages,
            cache_key: "task",
        };
        let options = CallOptions { sampling: resent.options.sampling, ..CallOptions::default() };
        let model = self.gateway.choose(bot, Purpose::FrontEndTask, person.as_ref())?;
        Ok(model.complete(&request, options).await??)
    }
}
