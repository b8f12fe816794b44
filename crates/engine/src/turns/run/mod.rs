//! The tool loop. Every step is stored before the next, so any server can take it up anywhere.

mod answers;
mod recovery;
mod tools;

use chrono::{SubsecRound, Utc};
use soulkeep_core::commands::Command;
use soulkeep_models::{Completion, Model, ModelError, Progress};
use soulkeep_store::Executor;
use soulkeep_store::jobs::{self, Job, Work};
use soulkeep_store::messages::{self, NewMessage};
use soulkeep_store::steps::plain::Ending;
use soulkeep_store::steps::{self, Cost, TurnStep};
use soulkeep_store::turns::{self, Turn, TurnStatus};
use tokio::task::JoinHandle;

use super::{TurnEvent, no_turn};
use crate::compaction::{Plan, is_full};
use crate::queue::Signal;
use crate::sessions::{Context, Conversation};
use crate::streams::Streamed;
use crate::usage::today;
use crate::{Engine, Error, Result, channels};

/// Between what the bot says before a tool call and after it.
const BREAK: &str = "\n\n";

/// A running turn, as it is stored.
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
    /// Puts the turn's last commit on disk, while the model is called again.
    publishing: Option<JoinHandle<()>>,
    streamed: Streamed,
    /// How many refusals it has looked into.
    repairs: usize,
    /// The epoch that leaves out the turn's own message. It opens as the turn's failure is stored.
    repair_on_failure: Option<Box<Plan>>,
}

impl Engine {
    pub(crate) async fn run_turn(&self, job: &Job, underway: Option<Box<Underway>>) -> Result<()> {
        let Some(underway) = underway else { return Box::pin(self.resume_turn(job)).await };
        let Conversation { bot, session } = &underway.conversation;
        let (model, alone_since) = (self.models.of(bot)?, Some(session.revision));
        Runner { alone_since, ..Runner::new(self, job, model, *underway) }.run().await
    }

    async fn resume_turn(&self, job: &Job) -> Result<()> {
        let turn = turns::get(&self.db, job.turn()).await?.ok_or_else(no_turn)?;
        let Some(reply_to) = turn.reply_to.clone() else { return self.take_turn(job, turn).await };
        tokio::select! {
            result = self.take_turn(job, turn) => result,
            never = self.keep_typing(&reply_to) => match never {},
        }
    }

    async fn take_turn(&self, job: &Job, mut turn: Turn) -> Result<()> {
        let mut conversation = self.conversation_by_id(job.session()).await?;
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
            conversation = self.conversation_by_id(job.session()).await?;
        }
        let model = self.models.of(&conversation.bot)?;
        let context = self.context(&conversation.session).await?;
        Runner::new(self, job, model, Underway { conversation, context, turn }).run().await
    }
}

impl<'a> Runner<'a> {
    fn new(engine: &'a Engine, job: &'a Job, model: &'a Model, underway: Underway) -> Self {
        let Underway { conversation, context, turn } = underway;
        Self {
            streamed: Streamed::begin(engine, &turn),
            engine,
            job,
            model,
            conversation,
            context,
            turn,
            alone_since: None,
            publishing: None,
            repairs: 0,
            repair_on_failure: None,
        }
    }

    async fn run(mut self) -> Result<()> {
        let ended = async {
            let last = self.converse().await?;
            self.finish(last).await
        }
        .await;
        // Before the client hears of any end, so that it finds the files.
        self.let_publish().await;
        match ended {
            Err(error) if error.interrupts() => return Err(error),
            Err(error) => return Box::pin(self.fail(error)).await,
            Ok(()) => self.streamed.settle(),
        }
        // Before it too, so that its next turn finds the context.
        self.engine.keep_context(self.context);
        self.engine.metrics.turn_ended(&self.turn);
        let finished = || Signal::Finished(Some(Box::new(self.turn.clone())));
        self.engine.queue.watchers.send(self.job.id, finished);
        Ok(())
    }

    async fn fail(mut self, error: Error) -> Result<()> {
        let (mut tx, session) = self.engine.hold(self.job).await?;
        if let Some(plan) = self.repair_on_failure {
            plan.apply(&mut tx, &session).await?;
        }
        self.engine.fail_with(tx, self.job, &error).await?;
        self.streamed.settle();
        Ok(())
    }

    async fn let_publish(&mut self) {
        if let Some(publishing) = self.publishing.take() {
            publishing.await.ok();
        }
    }

    async fn stream(&self) -> Result<Completion, ModelError> {
        let said = self.turn.reply.as_deref().unwrap_or_default();
        if self.streamed.exceeds(said) {
            self.emit(TurnEvent::Reset { text: said.to_owned() });
        }
        // Held back until there is more than white space, as a blank answer is no part of the reply.
        let gap = || Some(if said.is_empty() { "" } else { BREAK }.to_owned());
        let mut held = gap();
        let mut relay = |progress: Progress<'_>| match progress {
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
        };
        self.model.complete(&self.context.request(), &mut relay).await
    }

    async fn finish(&mut self, completion: Completion) -> Result<()> {
        let cost = self.cost(&completion);
        let last = match self.last_messages(completion) {
            Ok(last) => last,
            Err(error) => return self.set_aside(cost, &[]).await.and(Err(error)),
        };
        self.context.extend(last.iter().map(|message| message.payload.clone()));
        (self.turn.status, self.turn.finished_at) =
            (TurnStatus::Done, Some(Utc::now().trunc_subsecs(6)));
        self.conversation.session.context_tokens = cost.context_tokens.unwrap_or_default();
        let (engine, job) = (self.engine, self.job);
        let Conversation { bot, session } = &self.conversation;
        let is_full = is_full(bot, session, &self.context, self.model.window());
        let awaited = !engine.queue.watchers.is_watching(job.id);
        engine.queue.let_finish(job);

        let is_plain = !is_full && !self.turn.cut_short;
        if let (Some(revision), true, [message]) = (self.alone_since, is_plain, &last[..]) {
            let ending = Ending {
                job: job.clone(),
                revision,
                message: message.clone(),
                reply: self.turn.reply.clone(),
                finished_at: self.turn.finished_at,
                cost,
                awaited,
            };
            if engine.statements.end.submit(ending).await? {
                return Ok(());
            }
        }
        // This commit may be announced, and so reach the client at once.
        self.let_publish().await;
        let mut tx = engine.db.begin().await?;
        store(&mut *tx, TurnStep { cost: Some(cost), ..self.step(&last) }).await?;
        messages::drain_inbox(&mut tx, job.session()).await?;
        channels::queue_reply(&mut tx, &self.turn).await?;
        if is_full {
            let mut compaction = Job::new(job.bot_id, job.lane, Work::CompactIfFull);
            jobs::enqueue(&mut tx, &mut compaction, None).await?;
        }
        jobs::finish(&mut tx, job.id, awaited).await?;
        Ok(tx.commit().await?)
    }

    fn step<'s>(&'s self, messages: &'s [NewMessage]) -> TurnStep<'s> {
        TurnStep { job: self.job, turn: &self.turn, messages, cost: None, reads: None }
    }

    fn cost(&self, Completion { usage, .. }: &Completion) -> Cost {
        let context_tokens = Some(usage.input_tokens.saturating_add(usage.output_tokens));
        Cost { day: today(&self.conversation.bot), usage: *usage, context_tokens }
    }

    fn is_out_of_rounds(&self) -> bool {
        self.turn.tool_rounds.unsigned_abs() >= self.conversation.bot.settings.max_tool_rounds
    }

    fn emit(&self, event: TurnEvent) {
        self.streamed.follow(&event);
        self.engine.queue.watchers.send(self.job.id, || Signal::Event(event.clone()));
    }
}

async fn store(db: impl Executor<'_>, step: TurnStep<'_>) -> Result<()> {
    if steps::store(db, step).await? { Ok(()) } else { Err(Error::lease_lost()) }
}
