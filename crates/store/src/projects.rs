//! Registered projects.

use chrono::{DateTime, Utc};
use serde::Serialize;
use soulkeep_core::ids::BotId;
use soulkeep_core::layout::Override;
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::columns::{NullableIds, uuids};
use crate::{Executor, Result};

#[derive(Debug, Clone, Serialize, ToSchema, sqlx::FromRow)]
pub struct Project {
    pub name: String,
    /// Its directory, on every server.
    pub path: String,
    /// The pinned files that it supplies in place of the bot's.
    #[sqlx(json)]
    pub overrides: Vec<Override>,
    /// The ids of the bots that may use it; null is every bot.
    #[sqlx(try_from = "NullableIds")]
    #[schema(value_type = Option<Vec<Uuid>>)]
    pub bots: Option<Vec<BotId>>,
    pub created_at: DateTime<Utc>,
}

macro_rules! select {
    ($rest:literal) => {
        concat!("SELECT name, path, overrides, bots, created_at FROM projects WHERE ($1::uuid[] IS NULL OR bots IS NULL OR bots && $1) ", $rest)
    };
}

/// False if the name is taken.
pub async fn insert(db: impl Executor<'_>, project: &Project) -> Result<bool> {
    let insert = sqlx::query(
        "INSERT INTO projects (name, path, overrides, bots, created_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
    );
    let insert = insert
        .bind(&project.name)
        .bind(&project.path)
        .bind(Json(&project.overrides))
        .bind(project.bots.as_deref().map(uuids))
        .bind(project.created_at);
    Ok(insert.execute(db).await?.rows_affected() == 1)
}

/// With `open_to`, only if one of those bots may use it.
pub async fn get(
    db: impl Executor<'_>,
    open_to: Option<&[BotId]>,
    name: &str,
) -> Result<Option<Project>> {
    sqlx::query_as(select!("AND name = $2"))
        .bind(open_to.map(uuids))
        .bind(name)
        .fetch_optional(db)
        .await
}

pub async fn list(
    db: impl Executor<'_>,
    open_to: Option<&[BotId]>,
    after: &str,
    limit: i64,
) -> Result<Vec<Project>> {
    sqlx::query_as(select!("AND name > $2 ORDER BY name LIMIT $3"))
        .bind(open_to.map(uuids))
        .bind(after)
        .bind(limit)
        .fetch_all(db)
        .await
}

pub async fn delete(db: impl Executor<'_>, name: &str) -> Result<bool> {
    Ok(sqlx::query("DELETE FROM projects WHERE name = $1")
        .bind(name)
        .execute(db)
        .await?
        .rows_affected()
        == 1)
}
