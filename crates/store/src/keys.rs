//! API keys, stored as digests.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::BotId;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::columns::{typed, uuids};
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
    pub created_at: DateTime<Utc>,
    pub revoked_at: Option<DateTime<Utc>>,
}

macro_rules! select {
    ($rest:literal, $($args:tt)*) => {
        sqlx::query!(
            r#"SELECT id, name, role AS "role: KeyRole", bots, configured, created_at, revoked_at
            FROM api_keys "# + $rest,
            $($args)*
        )
        .map(|row| Key {
            id: row.id,
            name: row.name,
            role: row.role,
            bots: row.bots.map(typed),
            configured: row.configured,
            created_at: row.created_at,
            revoked_at: row.revoked_at,
        })
    };
}

/// Does nothing if the same secret is stored already.
pub async fn insert(db: impl Executor<'_>, key: &Key, digest: &str) -> Result<()> {
    let bots = key.bots.as_deref().map(uuids);
    sqlx::query!(
        "INSERT INTO api_keys (id, name, role, bots, configured, created_at, digest) VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT (digest) DO NOTHING",
        key.id,
        key.name,
        key.role as _,
        bots.as_deref(),
        key.configured,
        key.created_at,
        digest,
    )
    .execute(db)
    .await
    .map(drop)
}

pub async fn by_digest(db: impl Executor<'_>, digest: &str) -> Result<Option<Key>> {
    select!("WHERE digest = $1", digest).fetch_optional(db).await
}

/// Oldest first; with `within`, only the keys that reach no other bots.
pub async fn list(
    db: impl Executor<'_>,
    within: Option<&[BotId]>,
    after: Option<Uuid>,
    limit: i64,
) -> Result<Vec<Key>> {
    let within = within.map(uuids);
    select!(
        "WHERE ($1::uuid[] IS NULL OR bots <@ $1) AND id > $2 ORDER BY id LIMIT $3",
        within.as_deref(),
        after.unwrap_or_default(),
        limit,
    )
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
        "SELECT id FROM api_keys WHERE role = 'admin' AND bots IS NULL AND revoked_at IS NULL AND (NOT configured OR digest = $1) LIMIT 2",
        configured,
    )
    .fetch_all(db)
    .await
}
