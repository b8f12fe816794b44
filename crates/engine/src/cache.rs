//! A cache that is bounded in bytes. It holds only what never changes once it is in Postgres, so
//! no replica needs telling.

use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lru::LruCache;

pub struct Cache<K, V> {
    capacity: usize,
    contents: Mutex<Contents<K, V>>,
}

struct Contents<K, V> {
    entries: LruCache<K, (V, usize)>,
    bytes: usize,
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            contents: Mutex::new(Contents { entries: LruCache::unbounded(), bytes: 0 }),
        }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.contents().entries.get(key).map(|(value, _)| value.clone())
    }

    pub fn put(&self, key: K, value: V, bytes: usize) {
        let mut contents = self.contents();
        let replaced = contents.entries.put(key, (value, bytes)).map_or(0, |(_, bytes)| bytes);
        contents.bytes = contents.bytes + bytes - replaced;
        while contents.bytes > self.capacity
            && let Some((_, (_, bytes))) = contents.entries.pop_lru()
        {
            contents.bytes -= bytes;
        }
    }

    pub fn remove(&self, key: &K) {
        let mut contents = self.contents();
        contents.bytes -= contents.entries.pop(key).map_or(0, |(_, bytes)| bytes);
    }

    fn contents(&self) -> MutexGuard<'_, Contents<K, V>> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::Cache;

    #[test]
    fn the_least_recently_used_make_room() {
        let cache = Cache::new(10);
        for key in ["a", "b", "b"] {
            cache.put(key, (), 5);
        }
        cache.get(&"a");
        cache.put("c", (), 1);
        assert_eq!(["a", "b", "c"].map(|key| cache.get(&key).is_some()), [true, false, true]);
    }
}
