//! The tool loop. Every step is stored before the next, so any server can take it up anywhere.

use chrono::{SubsecRound, Utc};
use soulkeep_core::access::Activity;
use soulkeep_core::commands::Command;
use soulkeep_core::history::Cause;
use soulkeep_core::metadata::notice;
use soulkeep_core::phrases;
use soulkeep_core::tools::{Outcome, Reads, Request};
use soulkeep_core::transcript::{Message, Reply, ToolCall, ToolResult, closing, open_calls};
use soulkeep_models::{Completion, Model, ModelError, Progress};
use soulkeep_store::Executor;
use soulkeep_store::jobs::{self, Job, Work};
use soulkeep_store::messages::{self, NewMessage};
use soulkeep_store::steps::{self, Cost, Ending, Step};
use soulkeep_store::turns::{self, Turn, TurnStatus};

use super::{ToolEvent, TurnEvent, no_turn};
use crate::compaction::{Reason, is_full};
use crate::mcp::{self, is_outside};
use crate::memory::retrying;
use crate::queue::Signal;
use crate::sessions::{Context, Conversation};
use crate::tools::{Decided, ToolUser};
use crate::usage::today;
use crate::{Engine, Error, Kind, Result, channels};

/// Between what the bot says before a tool call and after it.
const BREAK: &str = "\n\n";

/// A turn as it was stored by the statement that began it.
pub struct Underway {
    pub conversation: Conversation,
    pub context: Context,
    pub turn: Turn,
}

struct Runner<'a> {
    engine: &'a Engine,
    job: &'a Job,
    model: &'a Model,
    conversation: Conversation,
    context: Context,
    turn: Turn,
    /// The session's revision when the turn began, if nothing was waiting in it then.
    alone_since: Option<i64>,
}

impl Engine {
    pub(crate) async fn run_turn(&self, job: &Job, underway: Option<Box<Underway>>) -> Result<()> {
        let Some(underway) = underway else { return Box::pin(self.resume_turn(job)).await };
        let Underway { conversation, context, turn } = *underway;
        let (model, alone_since) =
            (self.models.of(&conversation.bot)?, Some(conversation.session.revision));
        Runner { engine: self, job, model, conversation, context, turn, alone_since }.run().await
    }

    async fn resume_turn(&self, job: &Job) -> Result<()> {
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
            self.start_turn(&mut tx, &Conversation { session, ..conversation }, &mut turn).await?;
            turns::update(&mut tx, &turn).await?;
            tx.commit().await?;
            conversation = self.conversation_by_id(job.lane).await?;
        }
        let model = self.models.of(&conversation.bot)?;
        let context = self.context(&conversation.session).await?;
        Runner { engine: self, job, model, conversation, context, turn, alone_since: None }
            .run()
            .await
    }
}

impl Runner<'_> {
    async fn run(mut self) -> Result<()> {
        loop {
            while let [call, rest @ ..] = open_calls(self.context.transcript()) {
                let (call, last) = (call.clone(), rest.is_empty());
                Box::pin(self.use_tool(&call, last)).await?;
            }
            let completion = self.ask().await?;
            self.turn.usage += completion.usage;
            self.engine.metrics.spent(completion.usage);
            self.say(&completion.reply.text);
            if completion.reply.calls.is_empty() || self.is_out_of_rounds() {
                return self.finish(completion).await;
            }
            self.turn.tool_rounds += 1;
            let cost = Some(self.cost(&completion));
            let reply = [NewMessage::verbatim(Message::Assistant(completion.reply))];
            store(&self.engine.db, Step { cost, ..self.step(&reply) }).await?;
            self.context.extend(reply.map(|reply| reply.payload));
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
                self.conversation = self.engine.conversation_by_id(self.job.lane).await?;
                Box::pin(self.engine.compact_within(self.job, &self.conversation, reason)).await?;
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
            let (mut turn, commit) = (self.turn.clone(), decided.commit());
            turn.commits.extend(commit.map(String::from));
            let message = [NewMessage::verbatim(Message::Tool(result.clone()))];
            let mut tx = self.engine.db.begin().await?;
            store(
                &mut *tx,
                Step { turn: &turn, reads: Some(&decided.outcome.reads), ..self.step(&message) },
            )
            .await?;
            decided.store(&mut tx).await?;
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
        let cost = self.cost(&completion);
        let last: Vec<NewMessage> = match self.last_messages(completion) {
            Ok(last) => last.into_iter().map(NewMessage::verbatim).collect(),
            // An answer that is of no use was paid for all the same.
            Err(error) => {
                let cost = Some(Cost { context_tokens: None, ..cost });
                return store(&self.engine.db, Step { cost, ..self.step(&[]) })
                    .await
                    .and(Err(error));
            }
        };
        self.context.extend(last.iter().map(|message| message.payload.clone()));
        (self.turn.status, self.turn.finished_at) =
            (TurnStatus::Done, Some(Utc::now().trunc_subsecs(6)));
        self.conversation.session.context_tokens = cost.context_tokens.unwrap_or_default();
        let Self { engine, job, conversation: Conversation { bot, session }, .. } = &self;
        let is_full = is_full(bot, session, &self.context, self.model.window());
        let awaited = !engine.queue.watchers.is_watching(job.id);
        engine.queue.let_finish(job);

        let step = |ending: Option<Ending>| Step { cost: Some(cost), ending, ..self.step(&last) };
        let ended_alone = match self.alone_since.filter(|_| !is_full) {
            Some(revision) => {
                steps::store(&engine.db, step(Some(Ending { revision, awaited }))).await?
            }
            None => false,
        };
        if !ended_alone {
            let mut tx = engine.db.begin().await?;
            store(&mut *tx, step(None)).await?;
            messages::drain_inbox(&mut tx, session.id).await?;
            channels::queue_reply(&mut tx, &self.turn).await?;
            if is_full {
                jobs::enqueue(
                    &mut tx,
                    &mut Job::new(bot.id, session.id, Work::CompactIfFull),
                    None,
                )
                .await?;
            }
            jobs::finish(&mut tx, job.id, awaited).await?;
            tx.commit().await?;
        }
        // Before the client hears, so that its next turn finds it.
        self.engine.keep_context(self.context);
        self.engine.metrics.turn_ended(&self.turn);
        self.engine
            .queue
            .watchers
            .send(self.job.id, || Signal::Finished(Some(Box::new(self.turn.clone()))));
        Ok(())
    }

    fn step<'s>(&'s self, messages: &'s [NewMessage]) -> Step<'s> {
        Step { job: self.job, turn: &self.turn, messages, cost: None, reads: None, ending: None }
    }

    fn cost(&self, Completion { usage, .. }: &Completion) -> Cost {
        let context_tokens = Some(usage.input_tokens.saturating_add(usage.output_tokens));
        Cost { day: today(&self.conversation.bot), usage: *usage, context_tokens }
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

async fn store(db: impl Executor<'_>, step: Step<'_>) -> Result<()> {
    if steps::store(db, step).await? { Ok(()) } else { Err(Error::lease_lost()) }
}
