//! A message's way in: verify, store, acknowledge. All else is a job.

use std::time::Duration;

use serde_json::Value;
use soulkeep_channels::{Incoming, Refusal, Webhook};
use soulkeep_core::quota;
use soulkeep_store::channels::{Channel, bursts, chats};
use soulkeep_store::jobs::{self, Job, Work};
use uuid::Uuid;

use super::burst::burst_id;
use super::{chat_id, identity};
use crate::{Engine, Error, Kind, Result};

impl Engine {
    /// Returns the body that acknowledges the webhook.
    pub async fn receive_webhook(&self, channel: Uuid, webhook: &Webhook<'_>) -> Result<Value> {
        let channel = self.channel_by_id(channel).await?;
        let received =
            self.platform(&channel)?.receive(&identity(&channel), webhook).map_err(|refusal| {
                match refusal {
                    Refusal::Unverified => {
                        Error::new(Kind::Unauthorized, "bad_signature", refusal.to_string())
                    }
                    Refusal::Malformed(detail) => Error::new(Kind::Malformed, "malformed", detail),
                }
            })?;
        if self.bot_by_id(channel.bot_id).await?.deleted_at.is_some() {
            return Err(Error::not_found("channel"));
        }
        if let Some(message) = &received.message {
            self.store_incoming(&channel, message).await?;
        }
        Ok(received.answer)
    }

    /// A redelivery changes nothing.
    pub(super) async fn store_incoming(&self, channel: &Channel, message: &Incoming) -> Result<()> {
        let work =
            Work::Receive { channel: channel.id, sealed: self.vault.seal(channel.id, message)? };
        let mut job = Job::new(channel.bot_id, chat_id("in", channel.id, &message.chat.id), work);
        let mut tx = self.db.begin().await?;
        jobs::lock_lane(&mut tx, job.lane).await?;
        if !chats::receive(&mut tx, channel.id, &message.key).await? {
            return Ok(());
        }
        if jobs::enqueue(&mut tx, &mut job, self.holder()).await? >= quota::WAITING_IN_CHAT {
            return Err(Error::new(
                Kind::Busy,
                "queue_full",
                "too many messages of this chat are waiting; deliver this one again later",
            ));
        }
        if channel.merge_bursts {
            bursts::add_job(&mut tx, job.id, burst_id(channel.id, message), Duration::ZERO).await?;
        }
        tx.commit().await?;
        self.launch(job);
        Ok(())
    }
}
