//! Bots and their limits.

use chrono::{DateTime, Utc};
use serde::Serialize;
use soulkeep_core::access::MemoryScopeHistory;
use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::BotId;
use soulkeep_core::limits::Limits;
use soulkeep_core::names::{Label, Slug};
use soulkeep_core::settings::Settings;
use sqlx::types::Json;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::columns::uuids;
use crate::keys::Key;
use crate::{Executor, Result, Tx};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Bot {
    #[sqlx(try_from = "Uuid")]
    pub id: BotId,
    #[sqlx(try_from = "String")]
    pub slug: Slug,
    #[sqlx(try_from = "String")]
    pub name: Label,
    pub folder: String,
    pub model: Option<String>,
    #[sqlx(json)]
    pub limits: Limits,
    #[sqlx(json)]
    pub settings: Settings,
    pub created_at: DateTime<Utc>,
    pub deleted_at: Option<DateTime<Utc>>,
}

macro_rules! select {
    ($rest:literal) => {
        concat!("SELECT id, slug, name, folder, model, limits, settings, created_at, deleted_at FROM bots ", $rest)
    };
}

/// The bot's first push must follow in the same transaction.
pub async fn insert(tx: &mut Tx, bot: &Bot, head: ObjectId) -> Result<()> {
    sqlx::query("INSERT INTO bots (id, slug, name, folder, model, limits, settings, created_at, head) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)")
        .bind(bot.id.uuid())
        .bind(bot.slug.as_str())
        .bind(bot.name.as_str())
        .bind(&bot.folder)
        .bind(&bot.model)
        .bind(Json(bot.limits))
        .bind(Json(&bot.settings))
        .bind(bot.created_at)
        .bind(head.to_string())
        .execute(&mut **tx)
        .await
        .map(drop)
}

pub async fn get(db: impl Executor<'_>, id: BotId) -> Result<Option<Bot>> {
    sqlx::query_as(select!("WHERE id = $1")).bind(id.uuid()).fetch_optional(db).await
}

pub async fn by_slug(db: impl Executor<'_>, slug: &Slug) -> Result<Option<Bot>> {
    sqlx::query_as(select!("WHERE slug = $1")).bind(slug.as_str()).fetch_optional(db).await
}

pub async fn lock(tx: &mut Tx, id: BotId) -> Result<Option<Bot>> {
    sqlx::query_as(select!("WHERE id = $1 FOR NO KEY UPDATE"))
        .bind(id.uuid())
        .fetch_optional(&mut **tx)
        .await
}

/// Oldest first.
pub async fn list(
    db: impl Executor<'_>,
    among: Option<&[BotId]>,
    deleted: bool,
    after: Option<BotId>,
    limit: i64,
) -> Result<Vec<Bot>> {
    sqlx::query_as(select!(
        "WHERE ($1::uuid[] IS NULL OR id = ANY($1)) AND (deleted_at IS NOT NULL) = $2 AND id > $3 ORDER BY id LIMIT $4"
    ))
    .bind(among.map(uuids))
    .bind(deleted)
    .bind(after.unwrap_or(BotId::MIN).uuid())
    .bind(limit)
    .fetch_all(db)
    .await
}

/// The bots whose name or slug holds `text`, in the order of their slugs.
pub async fn matching(
    db: impl Executor<'_>,
    among: Option<&[BotId]>,
    deleted: bool,
    text: &str,
    after: &str,
    limit: i64,
) -> Result<Vec<Bot>> {
    sqlx::query_as(select!(
        "WHERE ($1::uuid[] IS NULL OR id = ANY($1)) AND (deleted_at IS NOT NULL) = $2 AND slug > $4
           AND (strpos(lower(name), lower($3)) > 0 OR strpos(slug, lower($3)) > 0) ORDER BY slug LIMIT $5"
    )).bind(among.map(uuids)).bind(deleted).bind(text).bind(after).bind(limit).fetch_all(db).await
}

pub async fn update(tx: &mut Tx, bot: &Bot) -> Result<()> {
    sqlx::query("UPDATE bots SET slug = $2, name = $3, model = $4, limits = $5, settings = $6, deleted_at = $7 WHERE id = $1")
        .bind(bot.id.uuid())
        .bind(bot.slug.as_str())
        .bind(bot.name.as_str())
        .bind(&bot.model)
        .bind(Json(bot.limits))
        .bind(Json(&bot.settings))
        .bind(bot.deleted_at)
        .execute(&mut **tx)
        .await
        .map(drop)
}

/// Notes that the bot's memory scope stops being personal now.
pub async fn end_personal_scope(tx: &mut Tx, id: BotId) -> Result<()> {
    sqlx::query("UPDATE bots SET personal_until = $2 WHERE id = $1")
        .bind(id.uuid())
        .bind(Uuid::now_v7())
        .execute(&mut **tx)
        .await
        .map(drop)
}

pub async fn memory_scope_history(db: impl Executor<'_>, id: BotId) -> Result<MemoryScopeHistory> {
    let query = sqlx::query_scalar("SELECT personal_until FROM bots WHERE id = $1").bind(id.uuid());
    Ok(MemoryScopeHistory { personal_until: query.fetch_optional(db).await?.flatten() })
}

pub async fn purge(db: impl Executor<'_>, id: BotId) -> Result<()> {
    let purge = "WITH gone AS (DELETE FROM bots WHERE id = $1 RETURNING id, folder), stopped AS (DELETE FROM jobs WHERE bot_id = $1)
         INSERT INTO purged_bots (bot_id, folder) SELECT * FROM gone";
    sqlx::query(purge).bind(id.uuid()).execute(db).await.map(drop)
}

/// The position, id and folder of each bot that was purged after `position`.
pub async fn purged(db: impl Executor<'_>, position: i64) -> Result<Vec<(i64, BotId, String)>> {
    sqlx::query_as(
        "SELECT position, bot_id, folder FROM purged_bots WHERE position > $1 ORDER BY position",
    )
    .bind(position)
    .fetch_all(db)
    .await
    .map(|rows: Vec<(i64, Uuid, String)>| {
        rows.into_iter().map(|(position, bot, folder)| (position, bot.into(), folder)).collect()
    })
}

/// The id, folder and origin version of the bots whose id follows `after`.
pub async fn clones(
    db: impl Executor<'_>,
    after: BotId,
    limit: i64,
) -> Result<Vec<(BotId, String, i64)>> {
    sqlx::query_as("SELECT id, folder, version FROM bots WHERE id > $1 ORDER BY id LIMIT $2")
        .bind(after.uuid())
        .bind(limit)
        .fetch_all(db)
        .await
        .map(|rows: Vec<(Uuid, String, i64)>| {
            rows.into_iter().map(|(bot, folder, version)| (bot.into(), folder, version)).collect()
        })
}

/// True the first time that anyone asks for `name`.
pub async fn reach_milestone(tx: &mut Tx, name: &str) -> Result<bool> {
    let inserted =
        sqlx::query("INSERT INTO milestones (name) VALUES ($1) ON CONFLICT DO NOTHING").bind(name);
    Ok(inserted.execute(&mut **tx).await?.rows_affected() == 1)
}

#[derive(Debug, Clone, Serialize, ToSchema, sqlx::FromRow)]
pub struct LimitChange {
    pub id: Uuid,
    pub time: DateTime<Utc>,
    pub key_id: Uuid,
    pub key_name: String,
    #[sqlx(json)]
    pub before: Limits,
    #[sqlx(json)]
    pub after: Limits,
}

pub async fn record_limit_change(tx: &mut Tx, bot: &Bot, before: Limits, by: &Key) -> Result<()> {
    sqlx::query("INSERT INTO limit_changes (id, bot_id, key_id, key_name, before, after) VALUES ($1, $2, $3, $4, $5, $6)")
        .bind(Uuid::now_v7())
        .bind(bot.id.uuid())
        .bind(by.id)
        .bind(&by.name)
        .bind(Json(before))
        .bind(Json(bot.limits))
        .execute(&mut **tx)
        .await
        .map(drop)
}

/// Newest first.
pub async fn limit_changes(
    db: impl Executor<'_>,
    bot: BotId,
    before: Option<Uuid>,
    limit: i64,
) -> Result<Vec<LimitChange>> {
    sqlx::query_as("SELECT id, time, key_id, key_name, before, after FROM limit_changes WHERE bot_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3")
        .bind(bot.uuid())
        .bind(before.unwrap_or(Uuid::max()))
        .bind(limit)
        .fetch_all(db)
        .await
}
