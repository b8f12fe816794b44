//! API keys, stored as digests.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::BotId;
use soulkeep_core::names::PersonId;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::columns::{checked_nullable, typed, uuids};
use crate::{Executor, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum KeyRole {
    Admin,
    Read,
    Chat,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Key {
    pub id: Uuid,
    pub name: String,
    pub role: KeyRole,
    /// The ids of the bots that it is limited to; null is every bot.
    pub bots: Option<Vec<BotId>>,
    /// It comes from a server's configuration, and works only while it is there.
    pub configured: bool,
    /// The one person for whom it speaks, if it is bound to one.
    pub person: Option<PersonId>,
    pub created_at: DateTime<Utc>,
    pub expires_at: Option<DateTime<Utc>>,
    pub revoked_at: Option<DateTime<Utc>>,
}

impl Key {
    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|end| end <= Utc::now())
    }
}

/// A statement that has a key's columns between `$before` and `$after`.
macro_rules! with_columns {
    ($before:literal, $after:literal, $($args:tt)*) => {
        sqlx::query!(
            $before + r#" id, name, role AS "role: KeyRole", bots, configured, person, created_at, expires_at, revoked_at "# + $after,
            $($args)*
        )
    };
}

macro_rules! key_of {
    ($row:ident) => {
        Key {
            id: $row.id,
            name: $row.name,
            role: $row.role,
            bots: $row.bots.map(typed),
            configured: $row.configured,
            person: checked_nullable($row.person)?,
            created_at: $row.created_at,
            expires_at: $row.expires_at,
            revoked_at: $row.revoked_at,
        }
    };
}

/// Does nothing if the same secret is stored already.
pub async fn insert(db: impl Executor<'_>, key: &Key, digest: &str) -> Result<()> {
    let bots = key.bots.as_deref().map(uuids);
    sqlx::query!(
        "INSERT INTO api_keys (id, name, role, bots, configured, created_at, digest, person, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
         ON CONFLICT (digest) DO NOTHING",
        key.id,
        key.name,
        key.role as _,
        bots.as_deref(),
        key.configured,
        key.created_at,
        digest,
        key.person.as_ref().map(PersonId::as_str),
        key.expires_at,
    )
    .execute(db)
    .await
    .map(drop)
}

/// With the version of the model configurations, which every request needs as well.
pub async fn by_digest(db: impl Executor<'_>, digest: &str) -> Result<Option<(Key, i64)>> {
    with_columns!(
        "SELECT",
        r#", (SELECT version FROM model_changes WHERE only_row) AS "models!" FROM api_keys WHERE digest = $1"#,
        digest
    )
    .try_map(|row| Ok((key_of!(row), row.models)))
    .fetch_optional(db)
    .await
}

/// `None` unless the key lies `within` those bots.
pub async fn get(db: impl Executor<'_>, id: Uuid, within: Option<&[BotId]>) -> Result<Option<Key>> {
    let within = within.map(uuids);
    with_columns!(
        "SELECT",
        "FROM api_keys WHERE id = $1 AND ($2::uuid[] IS NULL OR bots <@ $2)",
        id,
        within.as_deref()
    )
    .try_map(|row| Ok(key_of!(row)))
    .fetch_optional(db)
    .await
}

/// Gives the key a new secret and its `expires_at`, and ends the sign-ins of the old one.
pub async fn rotate(db: impl Executor<'_>, key: &Key, digest: &str) -> Result<()> {
    sqlx::query!(
        "WITH ended AS (DELETE FROM sign_ins WHERE key_id = $1) UPDATE api_keys SET digest = $2, expires_at = $3 WHERE id = $1",
        key.id,
        digest,
        key.expires_at,
    )
    .execute(db)
    .await
    .map(drop)
}

/// Oldest first; with `within`, only the keys that reach no other bots.
pub async fn list(
    db: impl Executor<'_>,
    within: Option<&[BotId]>,
    after: Option<Uuid>,
    limit: i64,
) -> Result<Vec<Key>> {
    let within = within.map(uuids);
    with_columns!(
        "SELECT",
        "FROM api_keys WHERE ($1::uuid[] IS NULL OR bots <@ $1) AND id > $2 ORDER BY id LIMIT $3",
        within.as_deref(),
        after.unwrap_or_default(),
        limit,
    )
    .try_map(|row| Ok(key_of!(row)))
    .fetch_all(db)
    .await
}

/// False if there is no such key `within` those bots.
pub async fn revoke(db: impl Executor<'_>, id: Uuid, within: Option<&[BotId]>) -> Result<bool> {
    let within = within.map(uuids);
    let update = sqlx::query!(
        "UPDATE api_keys SET revoked_at = coalesce(revoked_at, now()) WHERE id = $1 AND ($2::uuid[] IS NULL OR bots <@ $2)",
        id,
        within.as_deref(),
    );
    Ok(update.execute(db).await?.rows_affected() == 1)
}

/// Up to two admin keys that work and reach every bot. `configured` is the digest of this server's own.
pub async fn unlimited_admins(db: impl Executor<'_>, configured: &str) -> Result<Vec<Uuid>> {
    sqlx::query_scalar!(
        "SELECT id FROM api_keys WHERE role = 'admin' AND bots IS NULL AND revoked_at IS NULL
           AND coalesce(expires_at > now(), true) AND (NOT configured OR digest = $1) LIMIT 2",
        configured,
    )
    .fetch_all(db)
    .await
}
