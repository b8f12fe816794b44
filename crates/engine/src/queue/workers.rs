//! The few loops that a server runs, however many bots it has.

use std::collections::BTreeSet;
use std::time::Duration;

use soulkeep_store::jobs::{self, Listener};
use soulkeep_store::{channels, idempotency, origin};
use tokio::time::{sleep, timeout};

use super::Signal;
use crate::{Engine, Result};

/// How long a lapsed lease or a lost notification may go unnoticed.
const POLL: Duration = Duration::from_secs(1);
const CLAIM_BATCH: i64 = 64;
const PRUNE_EVERY: Duration = Duration::from_secs(3600);

impl Engine {
    pub(crate) async fn start_workers(&self) -> Result<()> {
        // Whatever is held under this server's id belongs to a process that is gone.
        jobs::release_all(&self.db, self.queue.holder.server_id).await?;
        self.repeat("listening for work", Self::listen);
        self.repeat("claiming work", Self::claim);
        self.repeat("renewing leases", Self::renew);
        self.repeat("pruning", Self::prune);
        self.repeat("watching for hand edits", Self::watch_recent_bots);
        self.repeat("sweeping for hand edits", Self::sweep);
        self.repeat("indexing messages", Self::index_in_background);
        self.repeat("scheduling Dreams", Self::schedule_dreams);
        Ok(())
    }

    /// Runs `step`, which does its own waiting, until the server stops.
    pub(crate) fn repeat<F>(&self, doing: &'static str, step: fn(Self) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let engine = self.clone();
        tokio::spawn(self.queue.stopped.clone().run_until_cancelled_owned(async move {
            loop {
                if let Err(error) = step(engine.clone()).await {
                    tracing::debug!("{doing} failed: {error}");
                    sleep(POLL).await;
                }
            }
        }));
    }

    async fn listen(self) -> Result<()> {
        let mut listener = Listener::connect(&self.db).await?;
        loop {
            if let Some(finished) = listener.next().await? {
                self.queue.claims(finished).iter().for_each(|abandon| abandon.cancel());
                self.queue.watchers.send(finished, || Signal::Finished(None));
            }
            self.queue.wake.notify_one();
        }
    }

    async fn claim(self) -> Result<()> {
        // A draining server still serves the clients that are waiting on it.
        let room = self.capacity.room() as i64;
        let lanes = self.queue.draining.is_cancelled().then(|| self.queue.watchers.lanes());
        // A full one takes only the turns whose clients already have a seat.
        let (watched, batch) = if room == 0 {
            (self.queue.watchers.lanes(), CLAIM_BATCH)
        } else {
            (Vec::new(), room.min(CLAIM_BATCH))
        };
        let claimed = jobs::claim(
            &self.db,
            self.queue.holder,
            lanes.as_deref(),
            (room == 0).then_some(&watched),
            batch,
        )
        .await?;
        let more = claimed.len() as i64 == batch;
        claimed.into_iter().for_each(|job| self.launch(job));
        if !more {
            timeout(POLL, self.queue.wake.notified()).await.ok();
        }
        Ok(())
    }

    async fn renew(self) -> Result<()> {
        sleep(self.queue.holder.lease / 4).await;
        let held: Vec<_> = self.queue.running().keys().copied().collect();
        if !held.is_empty() {
            let kept = BTreeSet::from_iter(jobs::renew(&self.db, self.queue.holder, &held).await?);
            // The tokens are read only now: a job that has finished meanwhile has swapped its own.
            let running = self.queue.running();
            let lost = held.iter().filter(|lease| !kept.contains(lease));
            lost.filter_map(|lease| running.get(lease)).for_each(|abandon| abandon.cancel());
        }
        Ok(())
    }

    async fn prune(self) -> Result<()> {
        idempotency::prune(&self.db).await?;
        soulkeep_store::sign_ins::prune(&self.db).await?;
        channels::prune(&self.db).await?;
        origin::prune_events(&self.db).await?;
        sleep(PRUNE_EVERY).await;
        Ok(())
    }
}
