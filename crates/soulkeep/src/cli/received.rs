//! A response as its type, and as the JSON that came.

use std::ops::Deref;

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::Value;

/// Reads as a `T` and serialises as it came, so `--json` passes on what only a newer server knows.
#[derive(Debug)]
pub struct Received<T> {
    pub typed: T,
    pub json: Value,
}

impl<T: DeserializeOwned> Received<T> {
    pub fn parse(json: Value) -> serde_json::Result<Self> {
        Ok(Self { typed: T::deserialize(&json)?, json })
    }
}

impl<T> Received<T> {
    /// Another reading of the same JSON, for a command that shows fields without knowing them.
    pub fn read_as<U: DeserializeOwned>(&self) -> serde_json::Result<U> {
        U::deserialize(&self.json)
    }
}

impl<T> Deref for Received<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.typed
    }
}

impl<T> Serialize for Received<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}
