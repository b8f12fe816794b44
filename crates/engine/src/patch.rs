//! Reading the bodies of PATCH requests.

use serde::{Deserialize, Deserializer};

/// Tells a null field from a missing one.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}
