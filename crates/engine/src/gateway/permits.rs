//! How many model calls one server has in flight.

use tokio::sync::{Semaphore, SemaphorePermit};

use super::Purpose;
use crate::{Error, Result};

const FEWEST_IN_BACKGROUND: usize = 2;
const MOST_IN_BACKGROUND: usize = 16;

pub struct Permits {
    calls: Semaphore,
    /// For scheduled Dreams alone, so that a server that is never idle still dreams.
    dreams: Semaphore,
    /// How many compactions that nobody waits for may compete for `calls`.
    background: Semaphore,
}

impl Permits {
    pub fn new(max_turns: usize, max_dreams: usize) -> Self {
        let background = (max_turns / 4).clamp(FEWEST_IN_BACKGROUND, MOST_IN_BACKGROUND);
        Self {
            calls: Semaphore::new(max_turns),
            dreams: Semaphore::new(max_dreams),
            background: Semaphore::new(background),
        }
    }

    pub(super) async fn for_call(&self, purpose: Purpose) -> Result<SemaphorePermit<'_>> {
        let permits = match purpose {
            Purpose::Dream { requested: false } => &self.dreams,
            _ => &self.calls,
        };
        permits.acquire().await.map_err(Error::internal)
    }

    pub(super) async fn for_background_job(&self) -> Result<SemaphorePermit<'_>> {
        self.background.acquire().await.map_err(Error::internal)
    }
}
