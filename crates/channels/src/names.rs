//! A bounded cache of people's names.

use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use lru::LruCache;

use crate::CallError;

const CAPACITY: NonZeroUsize = NonZeroUsize::new(2000).unwrap();
const KEEP_NAME: Duration = Duration::from_secs(3600);
/// Short, so that a permission granted later soon takes effect.
const KEEP_REFUSAL: Duration = Duration::from_secs(60);

pub struct Names(Mutex<LruCache<String, (Option<String>, Instant)>>);

impl Names {
    pub fn new() -> Self {
        Self(Mutex::new(LruCache::sparse(CAPACITY)))
    }

    pub async fn get(
        &self,
        id: &str,
        look_up: impl Future<Output = Result<Option<String>, CallError>>,
    ) -> Option<String> {
        let known = lock(&self.0).get(id).cloned();
        if let Some((name, until)) = &known
            && Instant::now() < *until
        {
            return name.clone();
        }
        let (name, keep) = match look_up.await {
            Ok(name) => (name, KEEP_NAME),
            Err(error) => {
                tracing::warn!("cannot look up a name: {error}");
                let keep = match error {
                    CallError::SlowDown(wait) => wait,
                    CallError::Passing(_) => Duration::ZERO,
                    CallError::Refused(_) | CallError::Unauthorized(_) => KEEP_REFUSAL,
                };
                (known.and_then(|(name, _)| name), keep)
            }
        };
        lock(&self.0).put(id.to_owned(), (name.clone(), Instant::now() + keep));
        name
    }
}

/// A cache is still sound after a panic elsewhere.
pub fn lock<T>(cache: &Mutex<T>) -> MutexGuard<'_, T> {
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}
