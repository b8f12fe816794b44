//! A reply's way out: queued with the turn's end, then sent in order for each chat.

use std::convert::Infallible;
use std::time::Duration;

use soulkeep_channels::{Address, CallError, Part};
use soulkeep_core::ids::BotId;
use soulkeep_store::Tx;
use soulkeep_store::bots::Bot;
use soulkeep_store::channels::deliveries::{self, Delivery, DeliveryStatus};
use soulkeep_store::jobs::{self, Job, Work};
use soulkeep_store::turns::{ReplyTo, Turn};
use tokio::time::sleep;
use uuid::Uuid;

use super::chat_id;
use crate::memory::blocking;
use crate::page::{Page, Paging};
use crate::{Engine, Error, Kind, Result};

const MAX_ATTEMPTS: i32 = 10;
const MAX_DISMISSALS: i32 = 3;
/// A longer wait hands the job back, so that it holds up no shutdown and survives one.
const WAIT_IN_PLACE: Duration = Duration::from_secs(1);

pub(super) async fn queue_delivery(
    tx: &mut Tx,
    to: &ReplyTo,
    turn: Option<&Turn>,
    text: &str,
) -> Result<()> {
    match deliveries::insert(tx, to, turn, text).await? {
        Some(delivery) => {
            queue_job(tx, to.bot, to.channel, &to.chat, Work::Deliver { delivery }).await
        }
        None => Ok(()),
    }
}

/// For a message that gets no reply of its own.
pub(super) async fn queue_dismissal(tx: &mut Tx, to: &ReplyTo) -> Result<()> {
    if !to.is_awaited {
        return Ok(());
    }
    let work = Work::Dismiss { channel: to.channel, address: to.address.clone() };
    queue_job(tx, to.bot, to.channel, &to.chat, work).await
}

async fn queue_job(tx: &mut Tx, bot: BotId, channel: Uuid, chat: &str, work: Work) -> Result<()> {
    let mut job = Job::new(bot, chat_id("out", channel, chat), work);
    jobs::lock_lane(tx, job.lane).await?;
    Ok(jobs::enqueue(tx, &mut job, None).await.map(drop)?)
}

impl Engine {
    pub async fn list_deliveries(
        &self,
        bot: &Bot,
        status: Option<DeliveryStatus>,
        paging: &Paging,
    ) -> Result<Page<Delivery>> {
        paging.page(
            deliveries::list(&self.db, bot.id, status, paging.position()?, paging.rows()?).await?,
            |delivery| delivery.id,
        )
    }

    /// Queues the parts that have not arrived, behind whatever else waits in that chat.
    pub async fn retry_delivery(&self, bot: &Bot, id: Uuid) -> Result<Delivery> {
        self.delivery(bot.id, id).await?;
        let mut tx = self.db.begin().await?;
        let not_failed = || {
            Error::new(
                Kind::Conflict,
                "delivery_not_failed",
                "only a delivery that has failed can be retried",
            )
        };
        let delivery = deliveries::revive(&mut tx, id).await?.ok_or_else(not_failed)?;
        queue_job(
            &mut tx,
            bot.id,
            delivery.channel_id,
            &delivery.chat,
            Work::Deliver { delivery: id },
        )
        .await?;
        tx.commit().await?;
        Ok(delivery)
    }

    pub(crate) async fn deliver(&self, job: &Job, id: Uuid) -> Result<()> {
        let mut delivery = self.delivery(job.bot_id, id).await?;
        let platform = self.platform(&self.channel_by_id(delivery.channel_id).await?)?;
        let address: Address = self.vault.open(delivery.channel_id, &delivery.address)?;
        let (renderer, text) = (platform.clone(), delivery.text.clone());
        let parts = blocking(move || renderer.render(&text)).await?;
        loop {
            let (index, mut wait) = (delivery.sent_parts as usize, Duration::ZERO);
            let sent = match parts.get(index) {
                Some(text) => {
                    platform
                        .send(
                            &address,
                            &Part { delivery: id, index, text, cut_short: delivery.cut_short },
                        )
                        .await
                }
                None => Ok(()),
            };
            match sent {
                Ok(()) if index + 1 < parts.len() => {
                    (delivery.sent_parts, delivery.attempts) = (delivery.sent_parts + 1, 0)
                }
                Ok(()) => {
                    (delivery.status, delivery.sent_parts, delivery.error) =
                        (DeliveryStatus::Sent, parts.len() as i32, None)
                }
                Err(error) => {
                    delivery.attempts += 1;
                    delivery.error = Some(error.to_string().replace('\0', ""));
                    wait = self.wait_after(&error, delivery.attempts);
                    if delivery.attempts >= MAX_ATTEMPTS
                        || matches!(error, CallError::Refused(_) | CallError::Unauthorized(_))
                    {
                        tracing::warn!("a delivery was given up: {error}");
                        self.metrics.failed("delivery", "given_up");
                        delivery.status = DeliveryStatus::Failed;
                    }
                }
            }
            // Giving up here would repeat a send, so an outage of the database is waited out.
            while let Err(error) = self.note_progress(job, &delivery).await {
                if !error.is_database_down() {
                    return Err(error);
                }
                sleep(Duration::from_millis(200)).await;
            }
            if delivery.status != DeliveryStatus::Pending {
                return Ok(());
            }
            if wait > WAIT_IN_PLACE {
                return Ok(jobs::postpone(&self.db, job, wait).await?);
            }
            sleep(wait).await;
        }
    }

    /// It holds up the chat's replies and only tidies, so it is soon given up.
    pub(crate) async fn dismiss(&self, job: &Job, channel: Uuid, address: &str) -> Result<()> {
        let platform = self.platform(&self.channel_by_id(channel).await?)?;
        match platform.dismiss(&self.vault.open(channel, address)?).await {
            Err(CallError::Passing(_) | CallError::SlowDown(_)) if job.fence < MAX_DISMISSALS => {
                return Ok(jobs::postpone(&self.db, job, WAIT_IN_PLACE).await?);
            }
            Err(error) => tracing::warn!("cannot dismiss a message: {error}"),
            Ok(()) => {}
        }
        self.close_job(job).await
    }

    pub(super) async fn give_up_delivery(&self, job: &Job, id: Uuid, error: &Error) -> Result<()> {
        let delivery = self.delivery(job.bot_id, id).await?;
        self.note_progress(
            job,
            &Delivery {
                status: DeliveryStatus::Failed,
                error: Some(error.detail.clone()),
                ..delivery
            },
        )
        .await
    }

    /// For as long as it is awaited. Typing is a courtesy, so its failures are nobody's concern.
    pub(crate) async fn keep_typing(&self, to: &ReplyTo) -> Infallible {
        if let Ok(platform) =
            self.channel_by_id(to.channel).await.and_then(|channel| self.platform(&channel))
            && let Ok(address) = self.vault.open(to.channel, &to.address)
        {
            while let Some(again) = platform.show_typing(&address).await {
                sleep(again).await;
            }
        }
        std::future::pending().await
    }

    async fn note_progress(&self, job: &Job, delivery: &Delivery) -> Result<()> {
        let mut tx = self.hold_alone(job).await?;
        deliveries::update(&mut tx, delivery).await?;
        match delivery.status {
            DeliveryStatus::Pending => Ok(tx.commit().await?),
            DeliveryStatus::Sent | DeliveryStatus::Failed => self.close_job_with(tx, job).await,
        }
    }

    async fn delivery(&self, bot: BotId, id: Uuid) -> Result<Delivery> {
        deliveries::get(&self.db, bot, id).await?.ok_or_else(|| Error::not_found("delivery"))
    }
}
