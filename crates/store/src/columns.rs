//! Between columns and the types of `core`, which knows nothing of sqlx.

use serde::Serialize;
use serde::de::DeserializeOwned;
use soulkeep_core::Invalid;
use uuid::Uuid;

use crate::{Result, StoreError};

pub fn typed<T: From<Uuid>>(ids: Vec<Uuid>) -> Vec<T> {
    ids.into_iter().map(T::from).collect()
}

pub fn uuids<T: Copy + Into<Uuid>>(ids: &[T]) -> Vec<Uuid> {
    each(ids, |id| (*id).into())
}

/// The three token columns of a row.
macro_rules! usage_of {
    ($row:ident) => {
        soulkeep_core::transcript::Usage {
            input_tokens: $row.input_tokens,
            cached_tokens: $row.cached_tokens,
            output_tokens: $row.output_tokens,
        }
    };
}
pub(crate) use usage_of;

pub fn checked<T: TryFrom<String, Error = Invalid>>(column: String) -> Result<T> {
    T::try_from(column).map_err(StoreError::decode)
}

pub fn checked_nullable<T: TryFrom<String, Error = Invalid>>(
    column: Option<String>,
) -> Result<Option<T>> {
    column.map(checked).transpose()
}

/// One column of `rows`, to be bound as an array.
pub fn each<'a, R, T>(rows: &'a [R], column: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(column).collect()
}

/// JSON for a `text` column, which keeps it byte for byte.
pub fn to_text(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| StoreError::Encode(error.into()))
}

pub fn from_text<T: DeserializeOwned>(column: &str) -> Result<T> {
    serde_json::from_str(column).map_err(StoreError::decode)
}

/// As [`to_text`], for a column that is NULL in place of the default.
pub fn unless_default<T: Serialize + Default + PartialEq>(value: &T) -> Result<Option<String>> {
    (*value != T::default()).then(|| to_text(value)).transpose()
}

pub fn or_default<T: DeserializeOwned + Default>(column: Option<String>) -> Result<T> {
    Ok(column.as_deref().map(from_text).transpose()?.unwrap_or_default())
}
