//! Opening a session's next epoch, which is the only thing that changes a snapshot.

mod background;
mod forgotten;
mod piece;
mod plan;
mod stale;
mod summary;
mod under_way;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use background::AwaitedLanes;
pub(crate) use piece::{Declined, NoSummary, Summariser};
pub(crate) use plan::{Plan, Reason, has_idled, is_full};
use soulkeep_core::ids::SessionId;
use soulkeep_core::names::Prose;
use soulkeep_core::text::{estimate_tokens, grouped};
use soulkeep_store::Db;
use soulkeep_store::Tx;
use soulkeep_store::jobs::{self, Job, Work};
use soulkeep_store::sessions::{self, Session};
pub(crate) use under_way::UnderWay;

use self::background::Waited;
use crate::conversation::{Conversation, check_size};
use crate::gateway::Gateway;
use crate::gateway::Models;
use crate::metrics::Metrics;
use crate::queue::{Queue, Worker};
use crate::sessions::Contexts;
use crate::sessions::SessionView;
use crate::sessions::Sessions;
use crate::sessions::Snapshots;
use crate::tools::Tools;
use crate::{Code, Error, Result, lookup};

pub struct Compaction {
    pub(crate) db: Db,
    pub(crate) queue: Arc<Queue>,
    pub(crate) gateway: Arc<Gateway>,
    pub(crate) models: Arc<Models>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) snapshots: Arc<Snapshots>,
    pub(crate) contexts: Arc<Contexts>,
    pub(crate) tools: Arc<Tools>,
    pub(crate) awaited: AwaitedLanes,
    pub(crate) under_way: UnderWay,
}

impl Compaction {
    /// Takes a place in the session's queue, and returns once the new epoch is open.
    pub async fn request(
        self: &Arc<Self>,
        Conversation { bot, session }: &Conversation,
        summary: Option<Prose>,
    ) -> Result<SessionView> {
        if let Some(summary) = &summary {
            check_summary(summary.as_str(), self.models.window(bot))?;
        }
        let job = Job::new(
            bot.id,
            session.id.uuid(),
            Work::Compact {
                summary: summary.map(|summary| summary.to_string()),
                in_background: false,
            },
        );
        let mut watch = self.queue.watch(job.id, session.id.uuid(), None);
        self.queue_compaction(job).await?;
        watch.next().await?;
        let after = self.sessions.by_id(session.id).await?;
        match &after.session.compaction_error {
            Some(failure) => Err(Error::recorded(failure)),
            None => self.sessions.view(after).await,
        }
    }

    /// Stops the compaction that the session is busy with, if it is. `tx` has locked the session.
    pub(crate) async fn cancel(&self, tx: &mut Tx, session: SessionId) -> Result<bool> {
        let front = jobs::at_front(&mut **tx, session.uuid()).await?;
        let is_compaction = |job: &Job| !matches!(job.work, Work::Turn | Work::AwaitTools);
        let Some(job) = front.filter(is_compaction) else { return Ok(false) };
        let stopped =
            Error::new(Code::Cancelled, "the compaction was stopped, and the session is as it was");
        sessions::note_compaction_error(tx, session, &stopped.to_failure()).await?;
        jobs::finish(tx, job.id, true).await?;
        Ok(true)
    }

    async fn queue_compaction(self: &Arc<Self>, mut job: Job) -> Result<()> {
        let (mut tx, _) = lookup::lock_session(&self.db, job.session()).await?;
        if jobs::at_front(&mut *tx, job.lane).await?.is_some_and(|it| it.work == Work::AwaitTools) {
            let detail = "a turn is waiting for the results of tools; give them, or cancel it";
            return Err(Error::new(Code::SessionBusy, detail));
        }
        self.queue.enqueue(&mut tx, &mut job).await?;
        tx.commit().await?;
        self.queue.launch(self, job);
        Ok(())
    }

    /// Compacts in the place that a turn already holds in the queue.
    pub(crate) async fn compact_within(
        &self,
        job: &Job,
        conversation: &Conversation,
        reason: Reason<'_>,
    ) -> Result<()> {
        Ok(self.compacted(job, conversation, reason).await?.0.commit().await?)
    }

    /// The transaction that opens the next epoch, and the session as it was before.
    pub(crate) async fn compacted(
        &self,
        job: &Job,
        conversation: &Conversation,
        reason: Reason<'_>,
    ) -> Result<(Tx, Session)> {
        match self.plan(job, conversation, reason).await {
            Ok(plan) => self.apply(job, plan).await,
            Err(error) if error.interrupts() => Err(error),
            Err(error) => {
                self.note_failure(job, &error).await?.commit().await?;
                Err(error)
            }
        }
    }

    /// By now the provider's cache has usually lapsed, so a fresh snapshot costs little. If the
    /// compaction fails, the turn goes on with the old one. Says whether there is a new epoch.
    pub(crate) async fn compact_if_idle_and_stale(
        &self,
        job: &Job,
        conversation: &Conversation,
    ) -> Result<bool> {
        let attempt = async {
            if !has_idled(&conversation.bot, &conversation.session)
                || self.sessions.view(conversation.clone()).await?.stale.is_empty()
            {
                return Ok(false);
            }
            self.compact_within(job, conversation, Reason::Requested { summary: None })
                .await
                .map(|()| true)
        };
        attempt.await.or_else(|error| if error.interrupts() { Err(error) } else { Ok(false) })
    }

    async fn apply(&self, job: &Job, plan: Option<Plan>) -> Result<(Tx, Session)> {
        let (mut tx, session) = self.queue.hold(job).await?;
        if let Some(plan) = plan {
            plan.apply(&mut tx, &session).await?;
        }
        Ok((tx, session))
    }

    async fn finish(&self, mut tx: Tx, job: &Job) -> Result<()> {
        self.queue.let_finish(job);
        jobs::finish(&mut tx, job.id, true).await?;
        Ok(tx.commit().await?)
    }

    async fn note_failure(&self, job: &Job, error: &Error) -> Result<Tx> {
        let (mut tx, session) = self.queue.hold(job).await?;
        tracing::warn!(code = error.code.as_str(), "the compaction failed: {error}");
        self.metrics.failed("compaction", error.code.as_str());
        let error = Error {
            detail: format!("the session was not compacted and is as it was: {error}"),
            ..error.clone()
        };
        sessions::note_compaction_error(&mut tx, session.id, &error.to_failure()).await?;
        Ok(tx)
    }
}

impl Worker for Compaction {
    type Known = ();

    async fn work(self: &Arc<Self>, job: &Job, _: Option<()>) -> Result<()> {
        if let Work::CompactStale { before } = job.work {
            return Box::pin(self.go_on_with_stale(job, before)).await;
        }
        let _share = match self.wait_in_background(job).await? {
            Waited::Start(share) => share,
            Waited::HandBack => return self.queue.postpone(job, Duration::ZERO).await,
        };
        let reason = match &job.work {
            Work::Compact { summary, .. } => Reason::Requested { summary: summary.as_deref() },
            _ => Reason::Full,
        };
        // Boxed, so that thousands that wait take little memory.
        Box::pin(async {
            let plan = self.plan(job, &self.sessions.by_id(job.session()).await?, reason).await?;
            self.finish(self.apply(job, plan).await?.0, job).await
        })
        .await
    }

    async fn fail(&self, job: &Job, error: &Error) -> Result<()> {
        if matches!(job.work, Work::CompactStale { .. }) {
            tracing::warn!("the older stale sessions were not compacted: {error}");
            return self.queue.close(job).await;
        }
        self.finish(self.note_failure(job, error).await?, job).await
    }
}

fn check_summary(summary: &str, window: usize) -> Result<()> {
    check_size("a summary", summary)?;
    if estimate_tokens(summary) > window / 2 {
        let detail = format!(
            "this summary would fill over half of the model's window of {} tokens; shorten it",
            grouped(window)
        );
        return Err(Error::new(Code::MessageTooLarge, detail));
    }
    Ok(())
}

fn failed(detail: &str) -> Error {
    Error::new(Code::ModelFailed, detail)
}
