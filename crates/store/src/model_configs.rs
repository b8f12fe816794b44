//! The models that admins have added at run time.

use chrono::{DateTime, Utc};
use soulkeep_core::ids::BotId;
use uuid::Uuid;

use crate::columns::{typed, uuids};
use crate::{Executor, Result, Tx};

#[derive(Debug, Clone)]
pub struct ModelConfig {
    pub id: Uuid,
    pub name: String,
    /// Sorted. `None` is every bot.
    pub bots: Option<Vec<BotId>>,
    pub is_default: bool,
    /// A key that is limited to bots added it, and so may change it.
    pub is_delegated: bool,
    pub sealed: String,
    /// The JSON of the settings that are no secret.
    pub shown: String,
    pub created_at: DateTime<Utc>,
}

pub async fn version(db: impl Executor<'_>) -> Result<i64> {
    sqlx::query_scalar!("SELECT version FROM model_changes WHERE only_row").fetch_one(db).await
}

/// Begins a change, and keeps others waiting until `tx` ends. Gives the version that it will be.
pub async fn begin_change(tx: &mut Tx) -> Result<i64> {
    sqlx::query_scalar!(
        "UPDATE model_changes SET version = version + 1 WHERE only_row RETURNING version"
    )
    .fetch_one(&mut **tx)
    .await
}

/// Oldest first.
pub async fn all(db: impl Executor<'_>) -> Result<Vec<ModelConfig>> {
    sqlx::query!(
        "SELECT id, name, bots, is_default, is_delegated, sealed, shown, created_at FROM model_configs ORDER BY id"
    )
    .map(|row| ModelConfig {
        id: row.id,
        name: row.name,
        bots: row.bots.map(typed),
        is_default: row.is_default,
        is_delegated: row.is_delegated,
        sealed: row.sealed,
        shown: row.shown,
        created_at: row.created_at,
    })
    .fetch_all(db)
    .await
}

pub async fn sealed(tx: &mut Tx, id: Uuid) -> Result<Option<String>> {
    sqlx::query_scalar!("SELECT sealed FROM model_configs WHERE id = $1", id)
        .fetch_optional(&mut **tx)
        .await
}

/// Adds or replaces it. A default takes the place of the earlier one for the same bots,
/// but a tenant's only stands before an operator's for as long as it exists.
pub async fn save(tx: &mut Tx, config: &ModelConfig) -> Result<()> {
    let bots = config.bots.as_deref().map(uuids);
    sqlx::query!(
        "WITH earlier AS (UPDATE model_configs SET is_default = false WHERE $4 AND id <> $1 AND (is_delegated OR NOT $5) AND bots IS NOT DISTINCT FROM $3)
         INSERT INTO model_configs (id, name, bots, is_default, is_delegated, sealed, shown, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
         ON CONFLICT (id) DO UPDATE SET bots = $3, is_default = $4, is_delegated = $5, sealed = $6, shown = $7",
        config.id,
        config.name,
        bots.as_deref(),
        config.is_default,
        config.is_delegated,
        config.sealed,
        config.shown,
        config.created_at,
    )
    .execute(&mut **tx)
    .await
    .map(drop)
}

pub async fn delete(tx: &mut Tx, id: Uuid) -> Result<()> {
    sqlx::query!("DELETE FROM model_configs WHERE id = $1", id).execute(&mut **tx).await.map(drop)
}

/// For a bot that is purged. A tenant's model goes with the last of its bots. Whether any changed.
pub async fn forget_bot(tx: &mut Tx, bot: BotId) -> Result<bool> {
    sqlx::query_scalar!(
        r#"WITH gone AS (DELETE FROM model_configs WHERE is_delegated AND bots = ARRAY[$1::uuid] RETURNING id),
         kept AS (UPDATE model_configs SET bots = array_remove(bots, $1) WHERE $1 = ANY(bots) AND id NOT IN (SELECT id FROM gone) RETURNING id)
         SELECT EXISTS (SELECT FROM gone UNION ALL SELECT FROM kept) AS "changed!""#,
        bot.uuid(),
    )
    .fetch_one(&mut **tx)
    .await
}
