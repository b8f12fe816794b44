//! The tool loop. Every step is stored before the next, so any server can take it up anywhere.

use soulkeep_core::access::Activity;
use soulkeep_core::commands::Command;
use soulkeep_core::history::Cause;
use soulkeep_core::metadata::notice;
use soulkeep_core::phrases;
use soulkeep_core::tools::{Outcome, Reads, Request};
use soulkeep_core::transcript::{Message, Reply, ToolCall, ToolResult, closing, open_calls};
use soulkeep_models::{Completion, Model, ModelError, Progress};
use soulkeep_store::jobs::{self, Job, Work};
use soulkeep_store::messages::{self, NewMessage, Place};
use soulkeep_store::sessions;
use soulkeep_store::turns::{self, Turn, TurnStatus};

use super::{ToolEvent, TurnEvent, end, no_turn};
use crate::compaction::{Reason, is_full};
use crate::mcp::{self, is_outside};
use crate::memory::retrying;
use crate::queue::Signal;
use crate::sessions::{Context, Conversation};
use crate::tools::{Decided, ToolUser};
use crate::{Engine, Error, Kind, Result, usage};

/// Between what the bot says before a tool call and after it.
const BREAK: &str = "\n\n";

struct Runner<'a> {
    engine: &'a Engine,
    job: &'a Job,
    model: &'a Model,
    conversation: Conversation,
    context: Context,
    turn: Turn,
}

impl Engine {
    pub(crate) async fn run_turn(&self, job: &Job) -> Result<()> {
        let turn = turns::get(&self.db, job.id).await?.ok_or_else(no_turn)?;
        let Some(reply_to) = turn.reply_to.clone() else { return self.take_turn(job, turn).await };
        tokio::select! {
            result = self.take_turn(job, turn) => result,
            never = self.keep_typing(&reply_to) => match never {},
        }
    }

    async fn take_turn(&self, job: &Job, mut turn: Turn) -> Result<()> {
        let mut conversation = self.conversation_by_id(job.lane).await?;
        if let Some(command) =
            Command::parse(&turn.text).filter(|_| turn.status == TurnStatus::Queued)
        {
            return self.run_command(job, &conversation, turn, command).await;
        }
        if turn.status == TurnStatus::Queued {
            // The turns ahead of it may have spent what was left when it was accepted.
            self.check_budget(&conversation.bot).await?;
            self.compact_if_idle_and_stale(job, &conversation).await?;
            let (mut tx, session) = self.hold(job).await?;
            conversation.session = session;
            self.start_turn(&mut tx, &conversation, &mut turn).await?;
            turns::update(&mut tx, &turn).await?;
            tx.commit().await?;
        }
        let model = self.models.of(&conversation.bot)?;
        let context = self.context(&conversation.session).await?;
        Runner { engine: self, job, model, conversation, context, turn }.run().await
    }
}

impl Runner<'_> {
    async fn run(mut self) -> Result<()> {
        loop {
            while let [call, rest @ ..] = open_calls(self.context.transcript()) {
                let (call, last) = (call.clone(), rest.is_empty());
                self.use_tool(&call, last).await?;
            }
            let completion = self.ask().await?;
            self.turn.usage += completion.usage;
            self.say(&completion.reply.text);
            if completion.reply.calls.is_empty() || self.is_out_of_rounds() {
                return self.finish(completion).await;
            }
            self.turn.tool_rounds += 1;
            let (mut tx, _) = self.engine.hold(self.job).await?;
            let reply = NewMessage::verbatim(Message::Assistant(completion.reply.clone()));
            messages::append(
                &mut tx,
                self.job.lane,
                Some(self.turn.id),
                Place::Transcript,
                std::slice::from_ref(&reply),
            )
            .await?;
            sessions::spend(
                &mut *tx,
                self.job.lane,
                completion.usage,
                Some(context_tokens(&completion)),
            )
            .await?;
            turns::update(&mut tx, &self.turn).await?;
            usage::charge(&mut *tx, &self.conversation.bot, completion.usage).await?;
            tx.commit().await?;
            self.context.extend([reply.payload]);
        }
    }

    /// Calls the model, compacting first if the request has outgrown its window.
    async fn ask(&mut self) -> Result<Completion> {
        let mut compactions = 0;
        // Some servers cut a long request silently, so do not wait to be told.
        let mut overflowing = self.context.estimated_tokens() > self.model.window()
            && self.context.transcript().len() > 1;
        loop {
            if overflowing {
                let reason = Reason::Overflow { turn: &self.turn, again: compactions > 0 };
                self.engine.compact_within(self.job, &self.conversation, reason).await?;
                self.conversation = self.engine.conversation_by_id(self.job.lane).await?;
                self.context = self.engine.context(&self.conversation.session).await?;
                compactions += 1;
            }
            match self.stream().await {
                Err(ModelError::Overflow(_))
                    if compactions < 2 && self.context.transcript().len() > 1 =>
                {
                    overflowing = true
                }
                result => return Ok(result?),
            }
        }
    }

    async fn stream(&self) -> Result<Completion, ModelError> {
        let said = self.turn.reply.as_deref().unwrap_or_default();
        // Held back until there is more than white space, as a blank answer is no part of the reply.
        let gap = || Some(if said.is_empty() { "" } else { BREAK }.to_owned());
        let mut held = gap();
        let mut relay = |progress: Progress<'_>| match progress {
            Progress::Delta(text) => match &mut held {
                Some(held) if text.trim().is_empty() => held.push_str(text),
                _ => self.emit(TurnEvent::Delta { text: held.take().unwrap_or_default() + text }),
            },
            Progress::Reset => {
                held = gap();
                self.emit(TurnEvent::Reset { text: said.to_owned() });
            }
        };
        self.model.complete(&self.context.request(), &mut relay).await
    }

    /// The tool's commit and its result in the transcript are one transaction.
    async fn use_tool(&mut self, call: &ToolCall, last_of_round: bool) -> Result<()> {
        let parsed = Request::parse(&call.name, &call.arguments);
        let outside = self.call_outside(call).await?;
        let cause = Cause {
            turn_id: Some(self.turn.id),
            message_id: Some(self.turn.message_id),
            ..self.conversation.bot_cause()
        };
        let user = ToolUser {
            conversation: &self.conversation,
            activity: Activity::Conversation,
            cause,
            reads: &Reads::default(),
        };
        let (turn, result, commit) = retrying(|| async {
            let decided = match &outside {
                Some(outcome) => Decided::from(outcome.clone()),
                None => self.engine.decide(&user, &parsed).await?,
            };
            let mut result = ToolResult {
                call_id: call.id.clone(),
                text: decided.outcome.text.clone(),
                is_error: !decided.outcome.ok,
            };
            if last_of_round && self.is_out_of_rounds() {
                result.text += &format!(
                    "\n{}",
                    notice(
                        "No more tool calls are possible in this turn. Reply to the person now."
                    )
                );
            }
            let (mut tx, _) = self.engine.hold(self.job).await?;
            let commit = decided.store(&mut tx).await?;
            let mut turn = self.turn.clone();
            if let Some(commit) = commit {
                turn.commits.push(commit.to_string());
                turns::update(&mut tx, &turn).await?;
            }
            sessions::note_reads(&mut tx, self.job.lane, &decided.outcome.reads).await?;
            let message = NewMessage::verbatim(Message::Tool(result.clone()));
            messages::append(&mut tx, self.job.lane, Some(turn.id), Place::Transcript, &[message])
                .await?;
            tx.commit().await?;
            decided.publish().await;
            Ok((turn, result, commit))
        })
        .await?;
        self.emit(TurnEvent::Tool(ToolEvent {
            call: call.clone(),
            ok: !result.is_error,
            result: result.text.clone(),
            commit,
        }));
        self.turn = turn;
        self.context.extend([Message::Tool(result)]);
        Ok(())
    }

    /// `None` unless it is a tool of an MCP server. Such a call may have effects, so it is sent at most once.
    async fn call_outside(&self, call: &ToolCall) -> Result<Option<Outcome>> {
        if !is_outside(&self.context.epoch.snapshot, &call.name) {
            return Ok(None);
        }
        let (mut tx, _) = self.engine.hold(self.job).await?;
        let first = turns::note_sending(
            &mut tx,
            self.turn.id,
            &format!("{} {}", self.turn.tool_rounds, call.id),
        )
        .await?;
        tx.commit().await?;
        if !first {
            return Ok(Some(mcp::cut_off()));
        }
        self.engine
            .call_outside(&self.conversation.bot, &call.name, &call.arguments)
            .await
            .map(Some)
    }

    async fn finish(mut self, completion: Completion) -> Result<()> {
        let (usage, context_tokens) = (completion.usage, context_tokens(&completion));
        let last = self.last_messages(completion);
        let (mut tx, mut session) = self.engine.hold(self.job).await?;
        sessions::spend(&mut *tx, session.id, usage, last.is_ok().then_some(context_tokens))
            .await?;
        usage::charge(&mut *tx, &self.conversation.bot, usage).await?;
        let last = match last {
            Ok(last) => last,
            // An answer that is of no use was paid for all the same.
            Err(error) => {
                turns::update(&mut tx, &self.turn).await?;
                tx.commit().await?;
                return Err(error);
            }
        };
        self.context.extend(last.iter().cloned());
        self.turn.status = TurnStatus::Done;
        session.context_tokens = context_tokens;
        if is_full(&self.conversation.bot, &session, &self.context, self.model.window()) {
            jobs::enqueue(
                &mut tx,
                &mut Job::new(session.bot_id, session.id, Work::CompactIfFull),
                None,
            )
            .await?;
        }
        end::record(&mut tx, &mut self.turn, last).await?;
        let awaited_elsewhere = !self.engine.queue.watchers.is_watching(self.job.id);
        self.engine.queue.let_finish(self.job);
        jobs::finish(&mut tx, self.job.id, awaited_elsewhere).await?;
        tx.commit().await?;
        self.engine
            .queue
            .watchers
            .send(self.job.id, || Signal::Finished(Some(Box::new(self.turn.clone()))));
        Ok(())
    }

    /// How the transcript ends, such that the person has a reply whatever the model did.
    fn last_messages(
        &mut self,
        Completion { reply, cut_short, .. }: Completion,
    ) -> Result<Vec<Message>> {
        let language = self.conversation.bot.settings.language;
        let Reply { text, calls, .. } = &reply;
        if !calls.is_empty() {
            let phrase = phrases::OUT_OF_STEPS.say(language);
            self.say(phrase);
            let closing = closing(calls, phrase);
            return Ok([vec![Message::Assistant(reply)], closing].concat());
        }
        if !text.trim().is_empty() {
            return Ok(vec![Message::Assistant(reply)]);
        }
        if self.turn.tool_rounds == 0 || cut_short {
            let detail = match cut_short {
                true => {
                    "the model reached its output limit before it answered; raise max_output or ask for less"
                }
                false => "the model gave an empty answer; send the message again",
            };
            return Err(Error::new(Kind::ModelFailed, "model_failed", detail));
        }
        let phrase = phrases::NOTHING_TO_ADD.say(language);
        self.turn.reply.get_or_insert_with(|| phrase.to_owned());
        Ok(vec![Message::assistant(phrase)])
    }

    fn say(&mut self, text: &str) {
        match &mut self.turn.reply {
            _ if text.trim().is_empty() => {}
            Some(reply) => reply.extend([BREAK, text]),
            None => self.turn.reply = Some(text.to_owned()),
        }
    }

    fn is_out_of_rounds(&self) -> bool {
        self.turn.tool_rounds.unsigned_abs() >= self.conversation.bot.settings.max_tool_rounds
    }

    fn emit(&self, event: TurnEvent) {
        self.engine.queue.watchers.send(self.job.id, || Signal::Event(event.clone()));
    }
}

fn context_tokens(completion: &Completion) -> i64 {
    completion.usage.input_tokens.saturating_add(completion.usage.output_tokens)
}
