//! Connecting a channel, and polling it. Both are one job, so one server does them at a time.

use std::time::Duration;

use soulkeep_channels::{CallError, Platform};
use soulkeep_core::ids::BotId;
use soulkeep_store::Tx;
use soulkeep_store::channels::{self, Channel};
use soulkeep_store::jobs::{self, Job, Work};
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

use super::identity;
use crate::{Engine, Result};

const LONGEST_WAIT: Duration = Duration::from_secs(600);
const DELETED_WAIT: Duration = Duration::from_secs(15);
/// For a platform that answers at once instead of waiting for messages.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(200);

impl Engine {
    /// Records the outcome in `channel`.
    pub(super) async fn connect(
        &self,
        channel: &mut Channel,
        platform: &dyn Platform,
    ) -> Result<(), CallError> {
        let url = self.platforms.webhook_url(channel.id);
        let connected = platform.connect(url.as_deref()).await;
        channel.error = connected.as_ref().err().map(CallError::to_string);
        channel.identity = serde_json::to_value(connected?).ok();
        channel.connected_url = url;
        Ok(())
    }

    /// Tells the platform to stop calling, if it can still be told.
    pub(crate) async fn disconnect(&self, channel: &Channel) {
        if let Ok(platform) = self.platform(channel) {
            platform.disconnect().await;
        }
    }

    /// Registers the webhooks anew if the public URL has changed.
    pub(crate) async fn follow_public_url(&self) -> Result<()> {
        let Some(base) = self.platforms.webhook_base() else { return Ok(()) };
        for (channel, bot) in channels::connected_elsewhere(&self.db, &base).await? {
            let mut tx = self.db.begin().await?;
            jobs::lock_lane(&mut tx, channel).await?;
            tend_anew(&mut tx, bot, channel).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    pub(crate) async fn tend(&self, job: &Job) -> Result<()> {
        let mut channel = self.channel_by_id(job.lane).await?;
        let platform = self.platform(&channel)?;
        let moved = self
            .platforms
            .webhook_url(channel.id)
            .is_some_and(|url| channel.connected_url != Some(url));
        if channel.identity.is_none() || moved {
            let connected = self.connect(&mut channel, &*platform).await;
            self.note_state(job, &channel).await?;
            if let Err(error) = connected {
                return Ok(jobs::postpone(
                    &self.db,
                    job,
                    self.wait_after(&error, job.fence).min(LONGEST_WAIT),
                )
                .await?);
            }
        }
        if !platform.polls() {
            return self.close_job(job).await;
        }
        let polling = self.queue.draining.run_until_cancelled(self.poll(job, channel, &*platform));
        Ok(jobs::postpone(&self.db, job, polling.await.unwrap_or(Ok(Duration::ZERO))?).await?)
    }

    /// Returns how long to pause.
    async fn poll(
        &self,
        job: &Job,
        mut channel: Channel,
        platform: &dyn Platform,
    ) -> Result<Duration> {
        let (me, mut failures) = (identity(&channel), 0);
        while self.bot_by_id(channel.bot_id).await?.deleted_at.is_none() {
            let mut next = Instant::now() + SHORTEST_EMPTY_POLL;
            let before = (channel.poll_cursor, channel.error.take());
            match platform.poll(&me, channel.poll_cursor).await {
                // The next poll confirms them, so they are stored first.
                Ok((messages, cursor)) => {
                    for message in messages {
                        self.store_incoming(&channel, &message).await?;
                        next = Instant::now();
                    }
                    (channel.poll_cursor, failures) = (cursor, 0);
                }
                Err(error) => {
                    failures += 1;
                    next += self.wait_after(&error, failures.min(6));
                    channel.error = Some(error.to_string());
                }
            }
            if before != (channel.poll_cursor, channel.error.clone()) {
                self.note_state(job, &channel).await?;
            }
            sleep_until(next).await;
        }
        Ok(DELETED_WAIT)
    }

    async fn note_state(&self, job: &Job, channel: &Channel) -> Result<()> {
        let mut tx = self.hold_alone(job).await?;
        channels::note_state(&mut tx, channel).await?;
        Ok(tx.commit().await?)
    }

    /// What the platform asked for, or else a wait that doubles with each failure.
    pub(super) fn wait_after(&self, error: &CallError, failures: i32) -> Duration {
        match error {
            CallError::SlowDown(wait) => (*wait).min(Duration::from_secs(86_400)),
            _ => self.platforms.delivery_retry * (1 << (failures - 1).clamp(0, 16)),
        }
    }
}

/// Stops whichever server tends the channel, and starts over. The caller has locked its lane.
pub(super) async fn tend_anew(tx: &mut Tx, bot: BotId, channel: Uuid) -> Result<()> {
    jobs::clear_lane(tx, channel).await?;
    Ok(jobs::enqueue(tx, &mut Job::new(bot, channel, Work::RunConnection), None).await.map(drop)?)
}
