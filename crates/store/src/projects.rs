//! Registered projects.

use chrono::{DateTime, Utc};
use soulkeep_core::ids::BotId;
use soulkeep_core::layout::Override;
use sqlx::types::Json;

use crate::columns::{typed, uuids};
use crate::{Executor, Result};

#[derive(Debug, Clone)]
pub struct Project {
    pub name: String,
    /// Its directory, on every server.
    pub path: String,
    /// The pinned files that it supplies in place of the bot's.
    pub overrides: Vec<Override>,
    /// The ids of the bots that may use it; null is every bot.
    pub bots: Option<Vec<BotId>>,
    pub created_at: DateTime<Utc>,
}

macro_rules! select {
    ($rest:literal, $($args:tt)*) => {
        sqlx::query!(
            r#"SELECT name, path, overrides AS "overrides: Json<Vec<Override>>", bots, created_at
            FROM projects WHERE ($1::uuid[] IS NULL OR bots IS NULL OR bots && $1) "# + $rest,
            $($args)*
        )
        .map(|row| Project {
            name: row.name,
            path: row.path,
            overrides: row.overrides.0,
            bots: row.bots.map(typed),
            created_at: row.created_at,
        })
    };
}

/// False if the name is taken.
pub async fn insert(db: impl Executor<'_>, project: &Project) -> Result<bool> {
    let bots = project.bots.as_deref().map(uuids);
    let insert = sqlx::query!(
        "INSERT INTO projects (name, path, overrides, bots, created_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        project.name,
        project.path,
        Json(&project.overrides) as _,
        bots.as_deref(),
        project.created_at,
    );
    Ok(insert.execute(db).await?.rows_affected() == 1)
}

/// With `open_to`, only if one of those bots may use it.
pub async fn get(
    db: impl Executor<'_>,
    open_to: Option<&[BotId]>,
    name: &str,
) -> Result<Option<Project>> {
    let open_to = open_to.map(uuids);
    select!("AND name = $2", open_to.as_deref(), name).fetch_optional(db).await
}

pub async fn list(
    db: impl Executor<'_>,
    open_to: Option<&[BotId]>,
    after: &str,
    limit: i64,
) -> Result<Vec<Project>> {
    let open_to = open_to.map(uuids);
    select!("AND name > $2 ORDER BY name LIMIT $3", open_to.as_deref(), after, limit)
        .fetch_all(db)
        .await
}

pub async fn delete(db: impl Executor<'_>, name: &str) -> Result<bool> {
    Ok(sqlx::query!("DELETE FROM projects WHERE name = $1", name)
        .execute(db)
        .await?
        .rows_affected()
        == 1)
}
