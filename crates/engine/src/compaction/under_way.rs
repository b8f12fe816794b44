//! The sessions that this server is summarising.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use soulkeep_core::ids::SessionId;

#[derive(Default)]
pub struct UnderWay(Mutex<HashSet<SessionId>>);

/// Lasts as long as the work does.
pub struct Entry<'a>(&'a UnderWay, SessionId);

impl UnderWay {
    pub fn enter(&self, session: SessionId) -> Entry<'_> {
        self.all().insert(session);
        Entry(self, session)
    }

    pub fn has(&self, session: SessionId) -> bool {
        self.all().contains(&session)
    }

    fn all(&self) -> MutexGuard<'_, HashSet<SessionId>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.0.all().remove(&self.1);
    }
}
