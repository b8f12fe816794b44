//! Between columns and the types of `core`, which knows nothing of sqlx.

use serde::Serialize;
use serde::de::DeserializeOwned;
use soulkeep_core::Invalid;
use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::{BotId, SessionId, TurnId};
use soulkeep_core::names::PersonId;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::transcript::Usage;
use uuid::Uuid;

use crate::{Result, StoreError};

/// A nullable text column, for `#[sqlx(try_from = "Nullable")]`.
#[derive(sqlx::Type)]
#[sqlx(transparent, no_pg_array)]
pub struct Nullable(Option<String>);

macro_rules! nullable {
    ($($checked:ty),*) => {$(
        impl TryFrom<Nullable> for Option<$checked> {
            type Error = Invalid;

            fn try_from(column: Nullable) -> std::result::Result<Self, Invalid> {
                column.0.map(<$checked>::try_from).transpose()
            }
        }
    )*};
}
nullable!(PersonId, ObjectId, MemoryPath);

/// A nullable uuid column, for `#[sqlx(try_from = "NullableId")]`.
#[derive(sqlx::Type)]
#[sqlx(transparent, no_pg_array)]
pub struct NullableId(Option<Uuid>);

impl From<NullableId> for Option<SessionId> {
    fn from(column: NullableId) -> Self {
        column.0.map(SessionId::from)
    }
}

impl From<NullableId> for Option<TurnId> {
    fn from(column: NullableId) -> Self {
        column.0.map(TurnId::from)
    }
}

/// A nullable array of uuids, for `#[sqlx(try_from = "NullableIds")]`.
#[derive(sqlx::Type)]
#[sqlx(transparent, no_pg_array)]
pub struct NullableIds(Option<Vec<Uuid>>);

impl From<NullableIds> for Option<Vec<BotId>> {
    fn from(column: NullableIds) -> Self {
        column.0.map(typed)
    }
}

pub fn typed<T: From<Uuid>>(ids: Vec<Uuid>) -> Vec<T> {
    ids.into_iter().map(T::from).collect()
}

pub fn uuids<T: Copy + Into<Uuid>>(ids: &[T]) -> Vec<Uuid> {
    each(ids, |id| (*id).into())
}

/// The three token columns, for `#[sqlx(flatten, try_from = "UsageColumns")]`.
#[derive(sqlx::FromRow)]
pub struct UsageColumns {
    input_tokens: i64,
    cached_tokens: i64,
    output_tokens: i64,
}

impl From<UsageColumns> for Usage {
    fn from(UsageColumns { input_tokens, cached_tokens, output_tokens }: UsageColumns) -> Self {
        Self { input_tokens, cached_tokens, output_tokens }
    }
}

pub fn checked<T: TryFrom<String, Error = Invalid>>(column: String) -> Result<T> {
    T::try_from(column).map_err(StoreError::decode)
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
