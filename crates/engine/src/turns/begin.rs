//! When a turn begins: as it is accepted if its session is idle, and else once its job runs.

use std::sync::Arc;

use soulkeep_core::commands::Command;
use soulkeep_core::ids::BotId;
use soulkeep_store::Tx;
use soulkeep_store::channels::bursts;
use soulkeep_store::jobs::{Job, Work};
use soulkeep_store::sessions::Session;
use soulkeep_store::steps::Begun;
use soulkeep_store::turns::{self, Turn, TurnStatus};

use super::prepare::PreparedTurn;
use super::run::RunningTurn;
use super::{CheckedTurn, Turns};
use crate::Result;
use crate::compaction::has_idled;
use crate::conversation::Conversation;
use crate::sessions::Context;

/// Not yet claimed.
pub fn turn_job(bot: BotId, turn: &Turn) -> Job {
    Job { id: turn.id.uuid(), ..Job::new(bot, turn.session_id.uuid(), Work::Turn) }
}

impl Turns {
    /// Begins the turn and runs it. False, with nothing stored, if it has to be queued instead.
    /// The job of a `message` that the turn comes from ends as the turn is stored.
    pub(crate) async fn begin(
        self: &Arc<Self>,
        conversation: &Conversation,
        CheckedTurn { turn, context }: &mut CheckedTurn,
        message: Option<&Job>,
    ) -> Result<bool> {
        let Conversation { bot, session } = conversation;
        let job = Job { fence: 1, ..turn_job(bot.id, turn) };
        let slot = self.queue.slot_for(&job);
        // One that has idled may be compacted first, which is work for a job.
        if context.is_none()
            || has_idled(bot, session)
            || slot.is_none()
            || self.queue.holder().is_none()
        {
            return Ok(false);
        }
        let prepared = self.prepare(&self.db, conversation, turn).await?;
        message.into_iter().for_each(|message| self.queue.let_finish(message));
        let Some(begun) = self.persist.begin(session, turn, &prepared, message).await? else {
            return Ok(false);
        };
        turn.status = TurnStatus::Running;
        let running = running(conversation.clone(), turn.clone(), context.take(), prepared, begun);
        self.queue.launch_with(self, job, slot, Some(Box::new(running)));
        self.memory.touch(bot);
        Ok(true)
    }

    /// `conversation` is as `tx` locked it. The caller commits, then launches the job, if any.
    pub(crate) async fn enqueue(
        &self,
        tx: &mut Tx,
        conversation: &Conversation,
        turn: &mut Turn,
    ) -> Result<Option<Job>> {
        let Conversation { bot, session } = conversation;
        match Command::parse(&turn.text) {
            Some(Command::Stop) => return self.stop(tx, conversation, turn).await.map(|()| None),
            // What is said after a command must not be answered before it.
            Some(_) if session.setup.platform.is_some() => {
                bursts::close(tx, session.id, None).await?
            }
            _ => {}
        }
        let mut job = turn_job(bot.id, turn);
        self.queue.enqueue(tx, &mut job).await?;
        turns::insert(tx, turn).await?;
        self.memory.touch(bot);
        Ok(Some(job))
    }

    /// For a queued turn whose job has come to the front.
    pub(super) async fn begin_queued(
        &self,
        job: &Job,
        mut conversation: Conversation,
        mut turn: Turn,
    ) -> Result<RunningTurn> {
        // The turns ahead of it may have spent what was left when it was accepted.
        self.gateway.check_budget(&conversation.bot).await?;
        self.compaction.compact_if_idle_and_stale(job, &conversation).await?;
        let mut prepared = self.prepare(&self.db, &conversation, &turn).await?;
        let begun =
            match self.persist.begin(&conversation.session, &turn, &prepared, Some(job)).await? {
                Some(begun) => begun,
                None => {
                    let mut tx;
                    (tx, conversation.session) = self.queue.hold(job).await?;
                    prepared = self.prepare(&mut *tx, &conversation, &turn).await?;
                    self.persist
                        .begin_locked(tx, &conversation.session, &turn, &prepared, job)
                        .await?
                }
            };
        turn.status = TurnStatus::Running;
        Ok(running(conversation, turn, None, prepared, begun))
    }
}

/// `context` is the session's from before the turn, if that is at hand.
fn running(
    Conversation { bot, session }: Conversation,
    turn: Turn,
    context: Option<Context>,
    prepared: PreparedTurn,
    begun: Begun,
) -> RunningTurn {
    let Begun { length, said, .. } = begun;
    // The turn before may have ended since the session was read.
    let mut context = context.filter(|context| context.next_seq() + 1 == length);
    if let Some(context) = &mut context {
        context.extend([prepared.message.payload]);
    }
    let conversation = Conversation { bot, session: Session { length, said, ..session } };
    RunningTurn { conversation, turn, context, begun: Some(begun) }
}
