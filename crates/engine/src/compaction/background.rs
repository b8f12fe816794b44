//! Compactions that nobody waits for take turns, so that a bot's thousands do not start at once.

use std::collections::HashSet;
use std::time::Duration;

use soulkeep_store::jobs::{self, Job, Work};
use tokio::sync::{Mutex, SemaphorePermit};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::Compaction;
use crate::Result;

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// The lanes in which a turn or a client is held up. All who wait share one look at them.
#[derive(Default)]
pub struct AwaitedLanes(Mutex<Option<(Instant, HashSet<Uuid>)>>);

pub enum Waited<'a> {
    /// Without a share if somebody waits for the job, or behind it.
    Start(Option<SemaphorePermit<'a>>),
    /// The server is stopping.
    HandBack,
}

impl Compaction {
    pub(super) async fn wait_in_background(&self, job: &Job) -> Result<Waited<'_>> {
        if let Work::Compact { in_background: false, .. } = job.work {
            return Ok(Waited::Start(None));
        }
        let awaited = async {
            loop {
                sleep(LOOK_EVERY).await;
                if self.is_awaited(job.lane).await? {
                    return Ok(Waited::Start(None));
                }
            }
        };
        tokio::select! {
            biased;
            // It still serves the clients that are waiting on it.
            () = self.queue.draining.cancelled() => {
                let has_client = self.queue.watchers.lanes().contains(&job.lane);
                Ok(if has_client { Waited::Start(None) } else { Waited::HandBack })
            }
            share = self.gateway.background_share() => Ok(Waited::Start(Some(share?))),
            awaited = awaited => awaited,
        }
    }

    async fn is_awaited(&self, lane: Uuid) -> Result<bool> {
        let mut known = self.awaited.0.lock().await;
        if known.as_ref().is_none_or(|(read_at, _)| read_at.elapsed() >= LOOK_EVERY) {
            let lanes = jobs::awaited_lanes(&self.db).await?.into_iter().collect();
            *known = Some((Instant::now(), lanes));
        }
        Ok(known.as_ref().is_some_and(|(_, lanes)| lanes.contains(&lane)))
    }
}
