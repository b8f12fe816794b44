//! Values to which a later release may add.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// An enum, or something that holds one. A server sends only what it knows, and an older command
/// line keeps the rest as it came, so that it can still show it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Extensible<T> {
    Known(T),
    Unknown(Value),
}

impl<T> From<T> for Extensible<T> {
    fn from(known: T) -> Self {
        Self::Known(known)
    }
}

impl<T: PartialEq> PartialEq<T> for Extensible<T> {
    fn eq(&self, other: &T) -> bool {
        matches!(self, Self::Known(known) if known == other)
    }
}

/// Reads an optional enum that nothing shows, and takes a value that is not known for none.
pub fn if_known<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Ok(match Extensible::deserialize(from)? {
        Extensible::Known(known) => Some(known),
        Extensible::Unknown(_) => None,
    })
}
