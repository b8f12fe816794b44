//! How many turns one server takes on at a time, which is what bounds its memory.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Engine, Error, Kind, Result};

pub struct Capacity {
    pub turns: usize,
    free: Arc<Semaphore>,
}

/// Shared by a turn's job and the client that waits for it, and freed when both are done.
#[derive(Clone)]
pub struct Seat {
    _permit: Arc<OwnedSemaphorePermit>,
}

impl Capacity {
    pub fn new(turns: usize) -> Self {
        Self { turns, free: Arc::new(Semaphore::new(turns)) }
    }

    pub fn take(&self) -> Option<Seat> {
        Arc::clone(&self.free)
            .try_acquire_owned()
            .ok()
            .map(|permit| Seat { _permit: Arc::new(permit) })
    }

    pub fn room(&self) -> usize {
        self.free.available_permits()
    }

    pub fn used(&self) -> usize {
        self.turns - self.room()
    }
}

impl Engine {
    /// Before anything is stored, so that a refusal costs little and loses nothing.
    pub(crate) fn take_seat(&self) -> Result<Seat> {
        self.capacity.take().ok_or_else(|| self.over_capacity())
    }

    pub fn max_turns(&self) -> usize {
        self.capacity.turns
    }

    pub fn over_capacity(&self) -> Error {
        self.metrics.failed("request", "over_capacity");
        Error::new(
            Kind::Busy,
            "over_capacity",
            "this server is at its capacity and stored nothing; send the request again shortly",
        )
    }
}
