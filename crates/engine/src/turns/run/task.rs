//! A turn as the agent sees it: the session's transcript, stored step by step and streamed.

use soulkeep_core::transcript::{Message, ToolCall};
use soulkeep_models::{CallOptions, Completion, ModelError, Progress, Request};
use soulkeep_store::messages::NewMessage;

use super::answers::message_of;
use super::tools::Calling;
use super::{BREAK, Halt, Runner};
use crate::Result;
use crate::agent::{OpenCall, Task};
use crate::gateway::BilledAnswer;
use crate::turns::{SessionState, TurnEvent};

impl Task for Runner<'_> {
    type Error = Halt;

    const LAST_ROUND: &'static str = super::LAST_ROUND;

    fn request(&self) -> Request<'_> {
        self.context.request()
    }

    fn options(&self) -> CallOptions {
        let sampling = self.conversation.bot.settings.sampling(&self.turn.options.sampling);
        CallOptions { sampling, tool_choice: self.tool_choice(), ..CallOptions::default() }
    }

    fn has_rounds_left(&self) -> bool {
        super::has_rounds_left(&self.conversation.bot, &self.turn)
    }

    fn is_handed_over(&self, call: &ToolCall) -> bool {
        matches!(self.for_application(call), Some(Ok(_)))
    }

    /// The person still needs a reply.
    fn may_retry(&self) -> bool {
        true
    }

    fn needs_words(&self) -> bool {
        self.turn.reply.is_none()
    }

    async fn before_request(&mut self) -> Result<(), Halt> {
        Ok(self.make_room().await?)
    }

    fn listener(&self) -> impl FnMut(Progress<'_>) + Send {
        let said = self.turn.reply.as_deref().unwrap_or_default();
        if self.streamed.exceeds(said) {
            self.emit(TurnEvent::Reset { text: said.to_owned() });
        }
        // Held back until there is more than white space, as a blank answer is no part of the reply.
        let gap = || Some(if said.is_empty() { "" } else { BREAK }.to_owned());
        let mut held = gap();
        self.streamed.enter(SessionState::Waiting);
        move |progress: Progress<'_>| match progress {
            Progress::Asking => self.streamed.enter(SessionState::Answering),
            Progress::Retrying => self.streamed.enter(SessionState::Retrying),
            Progress::Delta(text) => match &mut held {
                Some(held) if text.trim().is_empty() => held.push_str(text),
                _ => self.emit(TurnEvent::Delta { text: held.take().unwrap_or_default() + text }),
            },
            Progress::Reset | Progress::Retract => {
                held = gap();
                self.emit(TurnEvent::Reset { text: said.to_owned() });
                if progress == Progress::Retract {
                    self.streamed.drop_voided();
                }
            }
        }
    }

    async fn recover(&mut self, error: ModelError) -> Result<(), Halt> {
        Ok(self.change_request(error).await?)
    }

    async fn count(&mut self, completion: &Completion) -> Result<(), Halt> {
        self.turn.usage += completion.usage;
        Ok(())
    }

    async fn set_aside(
        &mut self,
        BilledAnswer { completion, bill }: BilledAnswer,
        correction: Option<Message>,
    ) -> Result<(), Halt> {
        let slip = NewMessage { text: String::new(), ..message_of(completion) };
        let kept = correction.map(|correction| vec![slip, NewMessage::verbatim(correction)]);
        Ok(Box::pin(self.store_unused(bill, &kept.unwrap_or_default())).await?)
    }

    fn begin_round(&mut self, BilledAnswer { completion, bill }: BilledAnswer) {
        self.say(&completion.answer.text);
        self.turn.tool_rounds += 1;
        self.turn.model = Some(bill.account.model.clone());
        let message = message_of(completion);
        self.context.extend([message.payload.clone()]);
        self.calling = Some(Calling { message: [message], bill });
    }

    async fn use_tool(&mut self, open: OpenCall) -> Result<(), Halt> {
        if self.is_handed_over(&open.call) {
            return Err(Halt::AwaitsResults);
        }
        Ok(self.run_tool(open).await?)
    }
}
