//! This server's share of the queue: claiming jobs, keeping their leases, and letting go.

mod capacity;
mod watchers;
mod workers;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
pub use capacity::{Capacity, Seat};
use soulkeep_store::Tx;
use soulkeep_store::jobs::{self, Job, LeaseHolder, Work};
use soulkeep_store::sessions::{self, Session};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;
use uuid::Uuid;
pub use watchers::{Signal, Watch, Watchers};

use crate::turns::Underway;
use crate::{Engine, Error, Kind, Result};

/// A job that was claimed this often keeps taking its server down with it.
const MAX_CLAIMS: i32 = 20;

pub struct Queue {
    holder: LeaseHolder,
    /// By id and fence. Cancelling a token abandons the job, which is safe at any point.
    running: Mutex<BTreeMap<(Uuid, i32), CancellationToken>>,
    wake: Notify,
    tasks: TaskTracker,
    pub watchers: Watchers,
    pub draining: CancellationToken,
    pub stopped: CancellationToken,
}

impl Queue {
    pub fn new(holder: LeaseHolder) -> Self {
        Self {
            holder,
            running: Mutex::default(),
            wake: Notify::new(),
            tasks: TaskTracker::new(),
            watchers: Watchers::default(),
            draining: CancellationToken::new(),
            stopped: CancellationToken::new(),
        }
    }

    /// Before a job's last commit, whose own notification would otherwise abandon it half-way.
    pub fn let_finish(&self, job: &Job) {
        if let Some(abandon) = self.running().get_mut(&(job.id, job.fence)) {
            *abandon = CancellationToken::new();
        }
    }

    /// The tokens of whichever claims of the job are running here.
    fn claims(&self, job: Uuid) -> Vec<CancellationToken> {
        self.running()
            .range((job, 0)..=(job, i32::MAX))
            .map(|(_, abandon)| abandon.clone())
            .collect()
    }

    fn running(&self) -> MutexGuard<'_, BTreeMap<(Uuid, i32), CancellationToken>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Stops the renewals when a job's task ends, however it ends.
struct Running(Engine, (Uuid, i32));

impl Drop for Running {
    fn drop(&mut self) {
        self.0.queue.running().remove(&self.1);
    }
}

impl Engine {
    /// Adds `job` to a locked session's queue. [`Self::launch`] follows once `tx` has committed.
    pub(crate) async fn enqueue(&self, tx: &mut Tx, job: &mut Job) -> Result<()> {
        // A turn from a chat comes with no seat. If none is free, it waits for a server that has one.
        let has_room = job.work != Work::Turn
            || self.capacity.room() > 0
            || self.queue.watchers.seat(job.id).is_some();
        self.enqueue_for(tx, job, self.holder().filter(|_| has_room)).await
    }

    /// Without a `holder`, the job is left for whichever server claims it.
    pub(crate) async fn enqueue_for(
        &self,
        tx: &mut Tx,
        job: &mut Job,
        holder: Option<LeaseHolder>,
    ) -> Result<()> {
        let ahead = jobs::enqueue(tx, job, holder).await?;
        if ahead > self.max_queued_turns {
            let detail = format!(
                "{} requests are already waiting here; send again when some have finished",
                self.max_queued_turns
            );
            return Err(Error::new(Kind::Busy, "queue_full", detail));
        }
        Ok(())
    }

    /// Looks for work as soon as a job that was put off by `wait` is due.
    pub(crate) fn claim_after(&self, wait: Duration) {
        let engine = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(wait).await;
            engine.queue.wake.notify_one();
        });
    }

    /// Runs `job` in the background, if this server has claimed it.
    pub(crate) fn launch(&self, job: Job) {
        let seat = self
            .queue
            .watchers
            .seat(job.id)
            .or_else(|| (job.work == Work::Turn).then(|| self.capacity.take()).flatten());
        self.launch_from(job, seat, None);
    }

    /// `underway` saves a turn that has just been stored from reading itself back.
    pub(crate) fn launch_from(
        &self,
        job: Job,
        seat: Option<Seat>,
        underway: Option<Box<Underway>>,
    ) {
        if job.fence == 0 {
            return;
        }
        let abandon = self.queue.stopped.child_token();
        self.queue.running().insert((job.id, job.fence), abandon.clone());
        let running = Running(self.clone(), (job.id, job.fence));
        // At the highest level, so that a log of warnings alone still has the ids.
        let span = match job.work {
            Work::Turn => tracing::error_span!("turn", turn_id = %job.id),
            _ => tracing::error_span!("job", job_id = %job.id),
        };
        let task = async move {
            let _seat = seat;
            if let Some(Err(error)) =
                abandon.run_until_cancelled(running.0.persevere(&job, underway)).await
                && !error.is_lease_lost()
            {
                tracing::warn!("left for later: {error}");
            }
        };
        self.queue.tasks.spawn(task.instrument(span));
    }

    /// Every job reads where it stands from Postgres, so starting over repeats nothing.
    async fn persevere(&self, job: &Job, mut underway: Option<Box<Underway>>) -> Result<()> {
        let backoff =
            ConstantBuilder::new().with_delay(Duration::from_millis(500)).with_max_times(10);
        let mut tried = false;
        let attempt = || {
            let (again, underway) = (std::mem::replace(&mut tried, true), underway.take());
            Box::pin(async move {
                // The write whose answer was lost may have ended the job, or may yet land.
                if again && !jobs::is_held(&self.db, job).await? {
                    return Err(Error::lease_lost());
                }
                self.work_on(job, underway).await
            })
        };
        attempt.retry(backoff).when(Error::is_database_down).await
    }

    /// The rarer kinds are boxed, so that a waiting turn does not take the memory of the largest.
    async fn work_on(&self, job: &Job, underway: Option<Box<Underway>>) -> Result<()> {
        let result = match &job.work {
            // It lasts as long as its channel, and so outlives many servers.
            Work::RunConnection => Box::pin(self.tend(job)).await,
            // Each long pause costs it a claim, and it counts its own failures.
            Work::Deliver { delivery } => Box::pin(self.deliver(job, *delivery)).await,
            _ if job.fence > MAX_CLAIMS => Err(Error::internal("a job was interrupted too often")),
            Work::Turn => self.run_turn(job, underway).await,
            Work::Compact { .. } | Work::CompactIfFull => Box::pin(self.run_compaction(job)).await,
            Work::Dream { requested } => Box::pin(self.run_dreams(job, *requested)).await,
            Work::Dismiss { channel, address } => {
                Box::pin(self.dismiss(job, *channel, address)).await
            }
            Work::Receive { channel, sealed } => {
                Box::pin(self.take_in(job, *channel, sealed)).await
            }
        };
        match (result, &job.work) {
            (Err(error), _) if error.interrupts() => Err(error),
            (Err(error), Work::Turn) => self.fail_turn(job, &error).await,
            (Err(error), Work::Compact { .. } | Work::CompactIfFull) => {
                self.fail_compaction(job, &error).await
            }
            (Err(error), Work::Dream { .. }) => {
                tracing::warn!("a Dream was given up: {error}");
                self.close_job(job).await
            }
            (
                Err(error),
                Work::RunConnection
                | Work::Receive { .. }
                | Work::Deliver { .. }
                | Work::Dismiss { .. },
            ) => self.fail_channel_job(job, &error).await,
            (Ok(()), _) => Ok(()),
        }
    }

    /// Begins a transaction with the job's session locked, unless the job is no longer ours.
    pub(crate) async fn hold(&self, job: &Job) -> Result<(Tx, Session)> {
        let mut tx = self.db.begin().await?;
        let Some(session) = sessions::lock(&mut tx, job.session()).await? else {
            // It was queued just as its bot was purged.
            jobs::clear_lane(&mut tx, job.lane).await?;
            tx.commit().await?;
            return Err(Error::lease_lost());
        };
        if jobs::hold(&mut tx, job).await? { Ok((tx, session)) } else { Err(Error::lease_lost()) }
    }

    /// As [`Self::hold`], for a job whose lane is no session's.
    pub(crate) async fn hold_alone(&self, job: &Job) -> Result<Tx> {
        let mut tx = self.db.begin().await?;
        if jobs::hold(&mut tx, job).await? { Ok(tx) } else { Err(Error::lease_lost()) }
    }

    /// Queues a job whose lane is no session's.
    pub(crate) async fn submit(&self, mut tx: Tx, mut job: Job) -> Result<()> {
        jobs::lock_lane(&mut tx, job.lane).await?;
        self.enqueue(&mut tx, &mut job).await?;
        tx.commit().await?;
        self.launch(job);
        Ok(())
    }

    /// Ends a job whose lane is no session's.
    pub(crate) async fn close_job(&self, job: &Job) -> Result<()> {
        let mut tx = self.db.begin().await?;
        // The lane before the job, which is the order of whoever clears a lane.
        jobs::lock_lane(&mut tx, job.lane).await?;
        if !jobs::hold(&mut tx, job).await? {
            return Err(Error::lease_lost());
        }
        self.close_job_with(tx, job).await
    }

    /// `tx` holds the job, and has done its last work.
    pub(crate) async fn close_job_with(&self, mut tx: Tx, job: &Job) -> Result<()> {
        jobs::lock_lane(&mut tx, job.lane).await?;
        self.queue.let_finish(job);
        jobs::finish(&mut tx, job.id, true).await?;
        Ok(tx.commit().await?)
    }

    /// This server, unless it has stopped taking work.
    pub(crate) fn holder(&self) -> Option<LeaseHolder> {
        Some(self.queue.holder).filter(|_| !self.queue.stopped.is_cancelled())
    }

    /// Finishes what is running or awaited here, within `patience`, and hands back the rest.
    pub async fn drain(&self, patience: Duration) {
        let queue = &self.queue;
        queue.draining.cancel();
        let quiet = async {
            while !queue.tasks.is_empty() || !queue.watchers.lanes().is_empty() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        if tokio::time::timeout(patience, quiet).await.is_err() {
            tracing::warn!("stopping with work unfinished; it will be resumed");
        }
        queue.stopped.cancel();
        queue.tasks.close();
        queue.tasks.wait().await;
        if let Err(error) = jobs::release_all(&self.db, queue.holder.server_id).await {
            tracing::warn!("could not hand back leases, which will run out instead: {error}");
        }
    }
}
