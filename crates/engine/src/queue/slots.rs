//! How many turns one server takes on at a time, which is what bounds its memory.

use std::sync::Arc;
use std::time::Duration;

use soulkeep_core::ids::BotId;
use soulkeep_store::jobs::{Job, Work};
use uuid::Uuid;

use super::Queue;
use crate::slots::{Slot, Slots};
use crate::{Code, Error, Result};

const LOOK_EVERY: Duration = Duration::from_millis(50);

/// By bot, and then by key. A turn from a chat or from the queue has no key.
pub type TurnSlots = Slots<BotId, Option<Uuid>>;

/// Shared by a turn's job and the client that waits for it, and freed when the turn is over.
pub type TurnSlot = Arc<Slot<BotId, Option<Uuid>>>;

impl Queue {
    /// Before anything is stored, so that a refusal costs little and loses nothing.
    pub(crate) fn take_slot(&self, bot: BotId, key: Uuid) -> Result<TurnSlot> {
        self.slots.take(bot, Some(key)).map(Arc::new).ok_or_else(|| self.over_capacity())
    }

    /// That of the client that waits for the job or, for a turn, a free one.
    pub(crate) fn slot_for(&self, job: &Job) -> Option<TurnSlot> {
        let free = || (job.work == Work::Turn).then(|| self.slots.take(job.bot_id, None)).flatten();
        self.watchers.slot(job.id).or_else(|| free().map(Arc::new))
    }

    /// For a turn that was claimed for a slot that another then took. One that a waiting client is
    /// queued behind runs on that client's.
    pub(super) async fn wait_for_slot(&self, job: &Job) -> Option<TurnSlot> {
        loop {
            let slot = self.slot_for(job);
            if slot.is_some() || self.watchers.lanes().contains(&job.lane) {
                return slot;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    pub(crate) fn holds_spare_slot(&self, bot: BotId) -> bool {
        self.slots.holds_spare(bot)
    }

    pub fn max_turns(&self) -> usize {
        self.slots.ordinary()
    }

    pub(crate) fn turns_in_flight(&self) -> usize {
        self.slots.taken()
    }

    pub fn over_capacity(&self) -> Error {
        self.metrics.failed("request", "over_capacity");
        let detail =
            "this server is at its capacity and stored nothing; send the request again shortly";
        Error::new(Code::OverCapacity, detail)
    }
}
