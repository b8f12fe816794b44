//! How many model calls one server has in flight.

use tokio::sync::{Semaphore, SemaphorePermit};

use super::Purpose;
use crate::{Error, Result};

const FEWEST_IN_BACKGROUND: usize = 2;
const MOST_IN_BACKGROUND: usize = 16;

pub struct Permits {
    calls: Semaphore,
    /// For the bots that hold spare turn slots, while `calls` has none.
    spare: Semaphore,
    /// Taken before one of `calls` by all but turns, so that a turn never waits behind a crowd.
    beside_turns: Semaphore,
    /// For scheduled Dreams alone, so that a server that is never idle still dreams.
    dreams: Semaphore,
    /// How many compactions that nobody waits for may compete for `calls`.
    background: Semaphore,
}

pub(super) struct CallPermit<'a> {
    _call: SemaphorePermit<'a>,
    _share: Option<SemaphorePermit<'a>>,
}

impl Permits {
    pub fn new(max_turns: usize, spare_turns: usize, max_dreams: usize) -> Self {
        let background = (max_turns / 4).clamp(FEWEST_IN_BACKGROUND, MOST_IN_BACKGROUND);
        Self {
            calls: Semaphore::new(max_turns),
            spare: Semaphore::new(spare_turns),
            beside_turns: Semaphore::new((max_turns - max_turns.div_ceil(4)).max(1)),
            dreams: Semaphore::new(max_dreams),
            background: Semaphore::new(background),
        }
    }

    pub(super) async fn for_call(
        &self,
        purpose: Purpose,
        may_use_spare: bool,
    ) -> Result<CallPermit<'_>> {
        let (share, calls) = match purpose {
            Purpose::Turn => (None, &self.calls),
            Purpose::Dream { requested: false } => (None, &self.dreams),
            _ => (Some(acquire(&self.beside_turns).await?), &self.calls),
        };
        let call = tokio::select! {
            biased;
            call = acquire(calls) => call?,
            call = acquire(&self.spare), if may_use_spare => call?,
        };
        Ok(CallPermit { _call: call, _share: share })
    }

    pub(super) async fn for_background_job(&self) -> Result<SemaphorePermit<'_>> {
        acquire(&self.background).await
    }
}

async fn acquire(permits: &Semaphore) -> Result<SemaphorePermit<'_>> {
    permits.acquire().await.map_err(Error::internal)
}
