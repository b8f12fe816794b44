//! What a turn does with each of the model's answers.

use soulkeep_core::answer::call_as_text;
use soulkeep_core::phrases;
use soulkeep_core::transcript::{Message, closing};
use soulkeep_models::Completion;
use soulkeep_store::messages::NewMessage;
use soulkeep_store::steps::{Cost, TurnStep};

use super::tools::Calling;
use super::{BREAK, Runner, store};
use crate::{Error, Kind, Result};

/// How many answers of each kind a turn has set aside.
#[derive(Default)]
struct Unusable {
    empty: usize,
    markup: usize,
}

impl Runner<'_> {
    /// Calls the model and its tools in turn, and gives its last answer.
    pub(super) async fn converse(&mut self) -> Result<Completion> {
        let (mut calling, mut unusable) = (None, Unusable::default());
        loop {
            self.use_tools(calling.take()).await?;
            let completion = self.ask().await?;
            self.turn.usage += completion.usage;
            self.engine.metrics.spent(completion.usage);
            if let Some(kept) = self.second_try(&completion, &mut unusable) {
                self.set_aside(self.cost(&completion), &kept).await?;
                continue;
            }
            if is_sound(&completion) {
                self.say(&completion.answer.text);
            }
            if completion.reply.calls.is_empty() || self.is_out_of_rounds() {
                return Ok(completion);
            }
            self.turn.tool_rounds += 1;
            let (cost, message) = (self.cost(&completion), message_of(completion));
            self.context.extend([message.payload.clone()]);
            calling = Some(Calling { message: [message], cost });
        }
    }

    /// If the model is to be asked again: what joins the transcript first.
    fn second_try(
        &self,
        completion: &Completion,
        unusable: &mut Unusable,
    ) -> Option<Vec<NewMessage>> {
        let Completion { reply, answer, cut_short, .. } = completion;
        if *cut_short || !reply.calls.is_empty() {
            return None;
        }
        if !answer.has_call_markup {
            unusable.empty += 1;
            let is_silent = answer.text.trim().is_empty() && self.turn.reply.is_none();
            return (is_silent && unusable.empty == 1).then(Vec::new);
        }
        unusable.markup += 1;
        match unusable.markup {
            // It is mostly chance, and a model that sees its slip tends to repeat it.
            1 => Some(Vec::new()),
            2 => Some(vec![
                NewMessage { text: String::new(), ..message_of(completion.clone()) },
                NewMessage::verbatim(call_as_text()),
            ]),
            _ => None,
        }
    }

    /// An answer that is of no use was paid for all the same.
    pub(super) async fn set_aside(&mut self, cost: Cost, kept: &[NewMessage]) -> Result<()> {
        let cost = Some(Cost { context_tokens: None, ..cost });
        store(&self.engine.db, TurnStep { cost, ..self.step(kept) }).await?;
        self.context.extend(kept.iter().map(|message| message.payload.clone()));
        Ok(())
    }

    /// How the transcript ends, such that the person has a reply whatever the model did.
    pub(super) fn last_messages(&mut self, completion: Completion) -> Result<Vec<NewMessage>> {
        let language = self.conversation.bot.settings.language;
        let Completion { reply, answer, cut_short, .. } = &completion;
        if !reply.calls.is_empty() {
            let phrase = phrases::OUT_OF_STEPS.say(language);
            self.say(phrase);
            let closing = closing(&reply.calls, phrase).into_iter().map(NewMessage::verbatim);
            return Ok([message_of(completion)].into_iter().chain(closing).collect());
        }
        if !answer.text.trim().is_empty() && is_sound(&completion) {
            self.turn.cut_short = *cut_short;
            return Ok(vec![message_of(completion)]);
        }
        let detail = if *cut_short {
            "the model reached its output limit before it answered; raise max_output or ask for less"
        } else if answer.has_call_markup {
            "the model kept writing tool calls as text; check that its server parses this model's tool calls"
        } else if self.turn.tool_rounds == 0 {
            "the model gave an empty answer, twice; send the message again"
        } else {
            let phrase = phrases::NOTHING_TO_ADD.say(language);
            self.turn.reply.get_or_insert_with(|| phrase.to_owned());
            return Ok(vec![NewMessage::verbatim(Message::assistant(phrase))]);
        };
        Err(Error::new(Kind::ModelFailed, "model_failed", detail))
    }

    fn say(&mut self, text: &str) {
        match &mut self.turn.reply {
            _ if text.trim().is_empty() => {}
            Some(reply) => reply.extend([BREAK, text]),
            None => self.turn.reply = Some(text.to_owned()),
        }
    }
}

/// People, search and Dream get the answer. The model gets back all that it wrote.
fn message_of(Completion { reply, answer, .. }: Completion) -> NewMessage {
    NewMessage { text: answer.text, ..NewMessage::verbatim(Message::Assistant(reply)) }
}

/// Words before a call that was never run would promise what did not happen.
fn is_sound(Completion { reply, answer, cut_short, .. }: &Completion) -> bool {
    !answer.has_call_markup || !reply.calls.is_empty() || *cut_short
}
