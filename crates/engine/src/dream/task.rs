//! A run as the agent sees it: a transcript of its own, and tools that work on a copy of the files.

use std::sync::Arc;

use soulkeep_core::prompt::Snapshot;
use soulkeep_core::text::excerpt;
use soulkeep_core::tools;
use soulkeep_core::transcript::{Message, ToolDefinition};
use soulkeep_models::{Completion, ModelError, Request};
use soulkeep_store::dreams::Dream;
use soulkeep_store::summaries::Cursor;

use super::working_copy::WorkingCopy;
use crate::agent::{self, OpenCall, Task};
use crate::gateway::{BilledAnswer, ModelHandle};
use crate::refusals::Prober;
use crate::{Code, Error, Result};

const NOTE_CHARS: usize = 1_000;
/// How often in a run refused text is looked for and left out.
const MAX_CLEANINGS: usize = 3;

pub struct DreamTask<'a, 'c> {
    model: &'a ModelHandle<'a>,
    copy: &'a mut WorkingCopy<'c>,
    record: &'a mut Dream,
    /// Of the scope's earlier runs.
    failures: i32,
    system: String,
    stable_bytes: usize,
    tools: Vec<ToolDefinition>,
    messages: Vec<Arc<Message>>,
    cache_key: String,
    cleanings: usize,
    /// Its bounds leave room for one more call at most.
    is_last_round: bool,
}

impl<'a, 'c> DreamTask<'a, 'c> {
    pub fn new(
        model: &'a ModelHandle<'a>,
        copy: &'a mut WorkingCopy<'c>,
        record: &'a mut Dream,
        cursor: &Cursor,
        snapshot: Snapshot,
        first: Message,
    ) -> Self {
        Self {
            model,
            tools: tools::definitions(&copy.rights),
            copy,
            cache_key: record.id.to_string(),
            record,
            failures: cursor.failures,
            system: snapshot.system,
            stable_bytes: snapshot.stable_bytes,
            messages: vec![Arc::new(first)],
            cleanings: 0,
            is_last_round: false,
        }
    }

    pub async fn run(mut self) -> Result<()> {
        let model = self.model;
        let Completion { reply, answer, cut_short, .. } =
            agent::run(&mut self, model).await?.completion;
        let (code, detail) = if cut_short {
            (Code::ModelFailed, "the model reached its output limit; raise max_output")
        } else if reply.calls.is_empty() && !answer.has_call_markup {
            self.record.note =
                Some(excerpt(&answer.text, NOTE_CHARS)).filter(|note| !note.is_empty());
            return Ok(());
        } else if self.has_rounds_left() {
            (Code::ModelFailed, agent::CALLS_AS_TEXT)
        } else {
            (
                Code::DreamTooLong,
                "the model was still calling tools when the run reached its bound; raise dream_max_steps or dream_max_tokens",
            )
        };
        Err(Error::new(code, detail))
    }

    fn steps_left(&self) -> i64 {
        i64::from(self.copy.bot.settings.dream_max_steps) - i64::from(self.record.steps)
    }

    fn tokens_left(&self) -> i64 {
        let usage = self.record.usage;
        i64::from(self.copy.bot.settings.dream_max_tokens)
            - usage.input_tokens
            - usage.output_tokens
    }
}

impl Task for DreamTask<'_, '_> {
    type Error = Error;

    const LAST_ROUND: &'static str = "No more tool calls are possible. Say what you did.";

    fn request(&self) -> Request<'_> {
        Request {
            system: &self.system,
            stable_bytes: self.stable_bytes,
            tools: &self.tools,
            messages: &self.messages,
            cache_key: &self.cache_key,
        }
    }

    fn has_rounds_left(&self) -> bool {
        !self.is_last_round && self.steps_left() > 0 && self.tokens_left() > 0
    }

    async fn recover(&mut self, error: ModelError) -> Result<()> {
        self.record.steps += 1;
        self.cleanings += 1;
        let is_cleaned = self.cleanings <= MAX_CLEANINGS
            && error.blames_request(self.failures)
            && Prober::new(self.model).clean_request(&mut self.system, &mut self.messages).await?;
        if is_cleaned { Ok(()) } else { Err(error.into()) }
    }

    async fn count(&mut self, completion: &Completion) -> Result<()> {
        self.record.steps += 1;
        self.record.usage += completion.usage;
        Ok(())
    }

    async fn set_aside(&mut self, answer: BilledAnswer, correction: Option<Message>) -> Result<()> {
        if let Some(correction) = correction {
            self.messages
                .extend([Message::Assistant(answer.completion.reply), correction].map(Arc::new));
        }
        Ok(())
    }

    fn begin_round(&mut self, BilledAnswer { completion, .. }: BilledAnswer) {
        self.is_last_round =
            self.steps_left() == 1 || self.tokens_left() <= completion.usage.input_tokens;
        self.messages.push(Arc::new(Message::Assistant(completion.reply)));
    }

    async fn use_tool(&mut self, open: OpenCall) -> Result<()> {
        let outcome = self.copy.call(&open.call.name, &open.call.arguments).await?;
        self.messages.push(Arc::new(Message::Tool(open.result(&outcome))));
        Ok(())
    }
}
