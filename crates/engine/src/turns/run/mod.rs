//! The tool loop. Every step is stored before the next, so any server can take it up anywhere.

mod tools;

use chrono::{SubsecRound, Utc};
use soulkeep_core::commands::Command;
use soulkeep_core::phrases;
use soulkeep_core::transcript::{Message, Reply, closing};
use soulkeep_models::{Completion, Model, ModelError, Progress};
use soulkeep_store::Executor;
use soulkeep_store::jobs::{self, Job, Work};
use soulkeep_store::messages::{self, NewMessage};
use soulkeep_store::steps::plain::Ending;
use soulkeep_store::steps::{self, Cost, Step};
use soulkeep_store::turns::{self, Turn, TurnStatus};
use tokio::task::JoinHandle;

use self::tools::Calling;
use super::{TurnEvent, no_turn};
use crate::compaction::{Reason, is_full};
use crate::queue::Signal;
use crate::sessions::{Context, Conversation};
use crate::usage::today;
use crate::{Engine, Error, Kind, Result, channels};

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
}

impl Engine {
    pub(crate) async fn run_turn(&self, job: &Job, underway: Option<Box<Underway>>) -> Result<()> {
        let Some(underway) = underway else { return Box::pin(self.resume_turn(job)).await };
        let Conversation { bot, session } = &underway.conversation;
        let (model, alone_since) = (self.models.of(bot)?, Some(session.revision));
        Runner { alone_since, ..Runner::new(self, job, model, *underway) }.run().await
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
        Runner::new(self, job, model, Underway { conversation, context, turn }).run().await
    }
}

impl<'a> Runner<'a> {
    fn new(engine: &'a Engine, job: &'a Job, model: &'a Model, underway: Underway) -> Self {
        let Underway { conversation, context, turn } = underway;
        Self {
            engine,
            job,
            model,
            conversation,
            context,
            turn,
            alone_since: None,
            publishing: None,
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
        ended?;
        // Before it too, so that its next turn finds the context.
        self.engine.keep_context(self.context);
        self.engine.metrics.turn_ended(&self.turn);
        let finished = || Signal::Finished(Some(Box::new(self.turn.clone())));
        self.engine.queue.watchers.send(self.job.id, finished);
        Ok(())
    }

    async fn let_publish(&mut self) {
        if let Some(publishing) = self.publishing.take() {
            publishing.await.ok();
        }
    }

    /// Calls the model and its tools in turn, and gives its last answer.
    async fn converse(&mut self) -> Result<Completion> {
        let mut calling = None;
        loop {
            self.use_tools(calling).await?;
            let completion = self.ask().await?;
            self.turn.usage += completion.usage;
            self.engine.metrics.spent(completion.usage);
            self.say(&completion.reply.text);
            if completion.reply.calls.is_empty() || self.is_out_of_rounds() {
                return Ok(completion);
            }
            self.turn.tool_rounds += 1;
            let cost = self.cost(&completion);
            let reply = Message::Assistant(completion.reply);
            self.context.extend([reply.clone()]);
            calling = Some(Calling { message: [NewMessage::verbatim(reply)], cost });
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

    async fn finish(&mut self, completion: Completion) -> Result<()> {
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
        let (engine, job) = (self.engine, self.job);
        let Conversation { bot, session } = &self.conversation;
        let is_full = is_full(bot, session, &self.context, self.model.window());
        let awaited = !engine.queue.watchers.is_watching(job.id);
        engine.queue.let_finish(job);

        if let (Some(revision), false, [message]) = (self.alone_since, is_full, &last[..]) {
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
        store(&mut *tx, Step { cost: Some(cost), ..self.step(&last) }).await?;
        messages::drain_inbox(&mut tx, job.lane).await?;
        channels::queue_reply(&mut tx, &self.turn).await?;
        if is_full {
            let mut compaction = Job::new(job.bot_id, job.lane, Work::CompactIfFull);
            jobs::enqueue(&mut tx, &mut compaction, None).await?;
        }
        jobs::finish(&mut tx, job.id, awaited).await?;
        Ok(tx.commit().await?)
    }

    fn step<'s>(&'s self, messages: &'s [NewMessage]) -> Step<'s> {
        Step { job: self.job, turn: &self.turn, messages, cost: None, reads: None }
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
