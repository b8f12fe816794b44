//! A lock for each bot, which costs nothing while nobody wants it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use soulkeep_core::ids::BotId;
use tokio::sync::OwnedMutexGuard;

type All = HashMap<BotId, Weak<tokio::sync::Mutex<()>>>;

#[derive(Default)]
pub struct Locks(Mutex<All>);

impl Locks {
    pub async fn lock(&self, bot: BotId) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.all();
            locks.get(&bot).and_then(Weak::upgrade).unwrap_or_else(|| {
                locks.retain(|_, lock| lock.strong_count() > 0);
                let lock = Arc::default();
                locks.insert(bot, Arc::downgrade(&lock));
                lock
            })
        };
        lock.lock_owned().await
    }

    /// Whether anyone holds it or waits for it.
    pub fn is_wanted(&self, bot: BotId) -> bool {
        self.all().get(&bot).is_some_and(|lock| lock.strong_count() > 0)
    }

    fn all(&self) -> MutexGuard<'_, All> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
