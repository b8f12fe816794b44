//! What a session has seen, so that it cannot overwrite what it has not.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::path::MemoryPath;
use crate::text;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reads(BTreeMap<MemoryPath, Read>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Read {
    digest: String,
    /// How far it has been read from the start, in characters. `None` is to the end.
    upto: Option<usize>,
}

impl Reads {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes in later reads.
    pub fn extend(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    pub fn saw_whole(&mut self, path: &MemoryPath, bytes: &[u8]) {
        self.saw_start(path, bytes, None);
    }

    pub(super) fn saw_start(&mut self, path: &MemoryPath, bytes: &[u8], upto: Option<usize>) {
        self.0.insert(path.clone(), Read { digest: digest(bytes), upto });
    }

    /// In any state.
    pub(super) fn has_met(&self, path: &MemoryPath) -> bool {
        self.0.contains_key(path)
    }

    pub(super) fn knows_whole(&self, path: &MemoryPath, bytes: &[u8]) -> bool {
        self.known_chars(path, bytes) == usize::MAX
    }

    pub(super) fn known_chars(&self, path: &MemoryPath, bytes: &[u8]) -> usize {
        let read = self.0.get(path).filter(|read| read.digest == digest(bytes));
        read.map_or(0, |read| read.upto.unwrap_or(usize::MAX))
    }
}

fn digest(bytes: &[u8]) -> String {
    text::digest(bytes)[..24].to_owned()
}
