//! How many turns one server takes on at a time, which is what bounds its memory.

use std::sync::Arc;

use soulkeep_store::jobs::{Job, Work};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Queue;
use crate::{Code, Error, Result};

pub struct TurnSlots {
    total: usize,
    free: Arc<Semaphore>,
}

/// Shared by a turn's job and the client that waits for it, and freed when both are done.
#[derive(Clone)]
pub struct TurnSlot {
    _permit: Arc<OwnedSemaphorePermit>,
}

impl TurnSlots {
    pub fn new(total: usize) -> Self {
        Self { total, free: Arc::new(Semaphore::new(total)) }
    }

    pub fn free(&self) -> usize {
        self.free.available_permits()
    }

    fn take(&self) -> Option<TurnSlot> {
        let permit = Arc::clone(&self.free).try_acquire_owned().ok()?;
        Some(TurnSlot { _permit: Arc::new(permit) })
    }
}

impl Queue {
    /// Before anything is stored, so that a refusal costs little and loses nothing.
    pub(crate) fn take_slot(&self) -> Result<TurnSlot> {
        self.slots.take().ok_or_else(|| self.over_capacity())
    }

    /// That of the client that waits for the job or, for a turn, a free one.
    pub(crate) fn slot_for(&self, job: &Job) -> Option<TurnSlot> {
        let free = || (job.work == Work::Turn).then(|| self.slots.take()).flatten();
        self.watchers.slot(job.id).or_else(free)
    }

    pub fn max_turns(&self) -> usize {
        self.slots.total
    }

    pub(crate) fn turns_in_flight(&self) -> usize {
        self.slots.total - self.slots.free()
    }

    pub fn over_capacity(&self) -> Error {
        self.metrics.failed("request", "over_capacity");
        let detail =
            "this server is at its capacity and stored nothing; send the request again shortly";
        Error::new(Code::OverCapacity, detail)
    }
}
