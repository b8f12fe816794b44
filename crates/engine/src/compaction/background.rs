//! Compactions that nobody waits for take turns, so that a bot's thousands do not start at once.

use std::collections::HashSet;
use std::time::Duration;

use soulkeep_store::jobs::{self, Job};
use tokio::sync::{Mutex, SemaphorePermit};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::Compaction;
use crate::Result;

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// The lanes in which a turn or a client is held up. All who wait share one look at them.
#[derive(Default)]
pub struct AwaitedLanes(Mutex<Option<(Instant, HashSet<Uuid>)>>);

impl Compaction {
    /// Returns without a share as soon as somebody waits for the job, or behind it.
    pub(super) async fn wait_in_background(
        &self,
        job: &Job,
    ) -> Result<Option<SemaphorePermit<'_>>> {
        if self.queue.watchers.is_watching(job.id) {
            return Ok(None);
        }
        let awaited = async {
            loop {
                sleep(LOOK_EVERY).await;
                if self.is_awaited(job.lane).await? {
                    return Ok(None);
                }
            }
        };
        tokio::select! {
            share = self.gateway.background_share() => share.map(Some),
            awaited = awaited => awaited,
        }
    }

    async fn is_awaited(&self, lane: Uuid) -> Result<bool> {
        let mut known = self.awaited.0.lock().await;
        if known.as_ref().is_none_or(|(read_at, _)| read_at.elapsed() >= LOOK_EVERY) {
            let lanes = jobs::lanes_with_waiting_turns(&self.db).await?;
            let lanes = lanes.into_iter().chain(self.queue.watchers.lanes()).collect();
            *known = Some((Instant::now(), lanes));
        }
        Ok(known.as_ref().is_some_and(|(_, lanes)| lanes.contains(&lane)))
    }
}
