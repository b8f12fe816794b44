//! Opening a session's next epoch, which is the only thing that changes a snapshot.

mod piece;
mod plan;
mod summary;

pub use piece::{Declined, Summariser};
pub use plan::{Plan, Reason, has_idled, is_full};
use soulkeep_core::ids::SessionId;
use soulkeep_core::names::Prose;
use soulkeep_core::text::{estimate_tokens, grouped};
use soulkeep_store::Tx;
use soulkeep_store::bots::Bot;
use soulkeep_store::jobs::{self, Job, Work};
use soulkeep_store::sessions::{self, Session};

use crate::sessions::{Conversation, SessionView, check_size};
use crate::{Engine, Error, Kind, Result};

const SESSIONS_AT_A_TIME: i64 = 200;

impl Engine {
    /// Takes a place in the session's queue, and returns once the new epoch is open.
    pub async fn compact(
        &self,
        Conversation { bot, session }: &Conversation,
        summary: Option<Prose>,
    ) -> Result<SessionView> {
        if let Some(summary) = &summary {
            check_summary(summary.as_str(), self.models.window(bot))?;
        }
        let job = Job::new(
            bot.id,
            session.id.uuid(),
            Work::Compact { summary: summary.map(|summary| summary.to_string()) },
        );
        let mut watch = self.queue.watchers.watch(job.id, session.id.uuid(), None);
        self.queue_compaction(job).await?;
        watch.next(self).await?;
        let after = self.conversation_by_id(session.id).await?;
        match &after.session.compaction_error {
            Some(failure) => Err(Error::recorded(failure)),
            None => self.view_session(after).await,
        }
    }

    /// Queues a compaction in each of the bot's stale sessions, and names them.
    pub async fn compact_stale(&self, bot: &Bot) -> Result<Vec<SessionId>> {
        let (mut queued, mut before) = (Vec::new(), None);
        loop {
            let sessions =
                sessions::list(&self.db, bot.id, None, before, SESSIONS_AT_A_TIME).await?;
            let Some(last) = sessions.last() else { return Ok(queued) };
            before = Some(last.id);
            for view in self
                .with_staleness(bot, sessions)
                .await?
                .iter()
                .filter(|view| !view.stale.is_empty())
            {
                match self
                    .queue_compaction(Job::new(
                        bot.id,
                        view.session.id.uuid(),
                        Work::Compact { summary: None },
                    ))
                    .await
                {
                    Ok(()) => queued.push(view.session.id),
                    Err(error) if matches!(error.kind, Kind::NotFound | Kind::Busy) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }

    async fn queue_compaction(&self, mut job: Job) -> Result<()> {
        let (mut tx, _) = self.lock_session(job.session()).await?;
        self.enqueue(&mut tx, &mut job).await?;
        tx.commit().await?;
        self.launch(job);
        Ok(())
    }

    pub(crate) async fn run_compaction(&self, job: &Job) -> Result<()> {
        let reason = match &job.work {
            Work::Compact { summary } => Reason::Requested { summary: summary.as_deref() },
            _ => Reason::Full,
        };
        let plan = self.plan(job, &self.conversation_by_id(job.session()).await?, reason).await?;
        let (mut tx, session) = self.hold(job).await?;
        if let Some(plan) = plan {
            plan.apply(&mut tx, &session).await?;
        }
        self.queue.let_finish(job);
        jobs::finish(&mut tx, job.id, true).await?;
        Ok(tx.commit().await?)
    }

    pub(crate) async fn fail_compaction(&self, job: &Job, error: &Error) -> Result<()> {
        let mut tx = self.note_failure(job, error).await?;
        self.queue.let_finish(job);
        jobs::finish(&mut tx, job.id, true).await?;
        Ok(tx.commit().await?)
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
            Ok(plan) => {
                let (mut tx, session) = self.hold(job).await?;
                if let Some(plan) = plan {
                    plan.apply(&mut tx, &session).await?;
                }
                Ok((tx, session))
            }
            Err(error) if error.interrupts() => Err(error),
            Err(error) => {
                self.note_failure(job, &error).await?.commit().await?;
                Err(error)
            }
        }
    }

    /// By now the provider's cache has usually lapsed, so a fresh snapshot costs little. If the
    /// compaction fails, the turn goes on with the old one.
    pub(crate) async fn compact_if_idle_and_stale(
        &self,
        job: &Job,
        conversation: &Conversation,
    ) -> Result<()> {
        let attempt = async {
            if !has_idled(&conversation.bot, &conversation.session)
                || self.view_session(conversation.clone()).await?.stale.is_empty()
            {
                return Ok(());
            }
            self.compact_within(job, conversation, Reason::Requested { summary: None }).await
        };
        attempt.await.or_else(|error| if error.interrupts() { Err(error) } else { Ok(()) })
    }

    async fn note_failure(&self, job: &Job, error: &Error) -> Result<Tx> {
        let (mut tx, session) = self.hold(job).await?;
        tracing::warn!(code = error.code, "the compaction failed: {error}");
        self.metrics.failed("compaction", &error.code);
        let error = Error {
            detail: format!("the session was not compacted and is as it was: {error}"),
            ..error.clone()
        };
        sessions::note_compaction_error(&mut tx, session.id, &error.to_failure()).await?;
        Ok(tx)
    }
}

fn check_summary(summary: &str, window: usize) -> Result<()> {
    check_size("a summary", summary)?;
    if estimate_tokens(summary) > window / 2 {
        let detail = format!(
            "this summary would fill over half of the model's window of {} tokens; shorten it",
            grouped(window)
        );
        return Err(Error::new(Kind::TooLarge, "message_too_large", detail));
    }
    Ok(())
}

fn failed(detail: &str) -> Error {
    Error::new(Kind::ModelFailed, "model_failed", detail)
}
