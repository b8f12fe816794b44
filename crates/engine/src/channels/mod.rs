//! Channels: bots on chat platforms.

mod admin;
mod admission;
mod burst;
mod chat_session;
mod doctor;
mod inbound;
mod intake;
mod outbound;
mod reply;
mod tend;

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

pub use admin::{ChannelPatch, ChannelView, NewChannel};
pub use admission::Approval;
pub(crate) use chat_session::follow_silence;
use lru::LruCache;
pub(crate) use reply::{queue_reply, queue_stopped};
use soulkeep_channels::{Http, Identity, Platform};
pub use soulkeep_channels::{MarkdownSource, PLATFORMS, Webhook};
use soulkeep_core::text::digest;
pub use soulkeep_store::channels::deliveries::{Delivery, DeliveryStatus};
pub use soulkeep_store::channels::pairings::{Pairing, PairingKind, PairingStatus};
pub use soulkeep_store::channels::{Access, Channel};
use soulkeep_store::jobs::{self, Job, Work};
use uuid::Uuid;

use crate::{Engine, Error, Result, WRONG_KEY};

const OPEN_AT_A_TIME: NonZeroUsize = NonZeroUsize::MIN.saturating_add(1_023);
const SET_BACK: Duration = Duration::from_secs(5);
/// A message waits this many set-backs for a server that can handle it.
const MAX_SET_BACKS: i32 = 18;

pub(crate) struct Platforms {
    http: Http,
    public_url: Option<String>,
    delivery_retry: Duration,
    /// By encrypted config, so that a change of it holds on every replica. They keep tokens and names.
    open: Mutex<LruCache<String, Arc<dyn Platform>>>,
}

impl Platforms {
    pub fn new(public_url: Option<String>, delivery_retry: Duration) -> Result<Self> {
        let http = Http::new().map_err(Error::internal)?;
        Ok(Self {
            http,
            public_url,
            delivery_retry,
            open: Mutex::new(LruCache::sparse(OPEN_AT_A_TIME)),
        })
    }

    /// What a channel's id is appended to.
    fn webhook_base(&self) -> Option<String> {
        self.public_url.as_ref().map(|url| format!("{url}/hooks/"))
    }

    fn webhook_url(&self, channel: Uuid) -> Option<String> {
        self.webhook_base().map(|base| format!("{base}{channel}"))
    }
}

impl Engine {
    /// The server's outside address, without a slash at the end.
    pub fn public_url(&self) -> Option<&str> {
        self.platforms.public_url.as_deref()
    }

    fn platform(&self, channel: &Channel) -> Result<Arc<dyn Platform>> {
        let open = || {
            Ok(soulkeep_channels::open(
                &channel.platform,
                &self.vault.open(channel.id, &channel.sealed)?,
                &self.platforms.http,
            )?)
        };
        let mut known = self.platforms.open.lock().unwrap_or_else(PoisonError::into_inner);
        known.try_get_or_insert(channel.sealed.clone(), open).cloned()
    }

    async fn channel_by_id(&self, id: Uuid) -> Result<Channel> {
        soulkeep_store::channels::get(&self.db, id)
            .await?
            .ok_or_else(|| Error::not_found("channel"))
    }

    pub(crate) async fn fail_channel_job(&self, job: &Job, error: &Error) -> Result<()> {
        if error.kind == crate::Kind::NotFound {
            return self.close_job(job).await;
        }
        tracing::warn!(code = error.code, "work on a channel failed: {error}");
        // Another replica may have the right key.
        if job.work == Work::RunConnection
            || (error.code == WRONG_KEY && job.fence <= MAX_SET_BACKS)
        {
            return Ok(jobs::postpone(&self.db, job, SET_BACK).await?);
        }
        match &job.work {
            Work::Deliver { delivery } => self.give_up_delivery(job, *delivery, error).await,
            Work::Receive { channel, sealed } => {
                self.give_up_message(job, *channel, sealed, error).await
            }
            _ => self.close_job(job).await,
        }
    }
}

fn identity(channel: &Channel) -> Identity {
    channel
        .identity
        .clone()
        .and_then(|stored| serde_json::from_value(stored).ok())
        .unwrap_or_default()
}

/// An id that every server derives alike for one `purpose` in one chat. Stored data depends on it.
fn chat_id(purpose: &str, channel: Uuid, chat: &str) -> Uuid {
    let digest = digest(format!("{purpose} {channel} {chat}"));
    Uuid::from_u128(u128::from_str_radix(&digest[..32], 16).unwrap_or_default())
}
