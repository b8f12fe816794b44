//! Changes that a bot may only propose, and what an admin made of them.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::history::{Cause, Change, ObjectId};
use soulkeep_core::ids::BotId;
use sqlx::types::Json;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::columns::{Nullable, checked};
use crate::{Executor, Result, Tx};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum ProposalStatus {
    Pending,
    Accepted,
    Rejected,
}

#[derive(Debug, Clone, Serialize, ToSchema, sqlx::FromRow)]
pub struct Proposal {
    pub id: Uuid,
    pub status: ProposalStatus,
    pub message: String,
    #[serde(flatten)]
    #[sqlx(json)]
    pub cause: Cause,
    pub paths: Vec<String>,
    /// Against the files as the bot saw them.
    pub diff: String,
    #[serde(skip)]
    pub base_seq: i64,
    /// The commit that accepting it made.
    #[sqlx(try_from = "Nullable")]
    pub commit: Option<ObjectId>,
    pub created_at: DateTime<Utc>,
    pub decided_at: Option<DateTime<Utc>>,
    pub decided_by: Option<String>,
}

/// A change, and the blob that it was made against.
pub type Based = (Option<ObjectId>, Change);

#[derive(Debug, Clone)]
pub struct NewProposal {
    pub id: Uuid,
    pub bot: BotId,
    pub message: String,
    pub cause: Cause,
    pub diff: String,
    pub changes: Vec<Based>,
}

macro_rules! columns {
    ($before:literal, $after:literal) => {
        concat!(
            $before,
            " id, status, message, cause, paths, diff, base_seq, commit, created_at, decided_at, decided_by ",
            $after
        )
    };
}

pub async fn insert(tx: &mut Tx, new: &NewProposal) -> Result<()> {
    sqlx::query(
        "INSERT INTO proposals (id, bot_id, status, message, cause, diff, paths, bases, contents, base_seq)
         VALUES ($1, $2, 'pending', $3, $4, $5, $6, $7, $8, (SELECT commit_count FROM bots WHERE id = $2))",
    )
        .bind(new.id)
        .bind(new.bot.uuid())
        .bind(&new.message)
        .bind(Json(&new.cause))
        .bind(&new.diff)
        .bind(new.changes.iter().map(|(_, change)| change.path.as_str()).collect::<Vec<_>>())
        .bind(new.changes.iter().map(|(base, _)| base.map(|base| base.to_string())).collect::<Vec<_>>())
        .bind(new.changes.iter().map(|(_, change)| change.content.as_deref()).collect::<Vec<_>>())
        .execute(&mut **tx)
        .await
        .map(drop)
}

/// How many of the bot's proposals wait, and the one of them that has this `diff`.
pub async fn waiting(db: impl Executor<'_>, bot: BotId, diff: &str) -> Result<(i64, Option<Uuid>)> {
    sqlx::query_as("SELECT count(*), (array_agg(id) FILTER (WHERE diff = $2))[1] FROM proposals WHERE bot_id = $1 AND status = 'pending'")
        .bind(bot.uuid())
        .bind(diff)
        .fetch_one(db)
        .await
}

pub async fn get(db: impl Executor<'_>, bot: BotId, id: Uuid) -> Result<Option<Proposal>> {
    sqlx::query_as(columns!("SELECT", "FROM proposals WHERE bot_id = $1 AND id = $2"))
        .bind(bot.uuid())
        .bind(id)
        .fetch_optional(db)
        .await
}

pub async fn changes(db: impl Executor<'_>, id: Uuid) -> Result<Vec<Based>> {
    type Row = (String, Option<String>, Option<Vec<u8>>);
    let rows: Vec<Row> =
        sqlx::query_as("SELECT c.* FROM proposals, unnest(paths, bases, contents) c WHERE id = $1")
            .bind(id)
            .fetch_all(db)
            .await?;
    let based = |(path, base, content): Row| {
        Ok((base.map(checked).transpose()?, Change { path: checked(path)?, content }))
    };
    rows.into_iter().map(based).collect()
}

/// Newest first.
pub async fn list(
    db: impl Executor<'_>,
    bot: BotId,
    status: Option<ProposalStatus>,
    before: Option<Uuid>,
    limit: i64,
) -> Result<Vec<Proposal>> {
    sqlx::query_as(columns!("SELECT", "FROM proposals WHERE bot_id = $1 AND ($2::text IS NULL OR status = $2) AND id < $3 ORDER BY id DESC LIMIT $4"))
        .bind(bot.uuid())
        .bind(status)
        .bind(before.unwrap_or(Uuid::max()))
        .bind(limit)
        .fetch_all(db)
        .await
}

/// `None` if the proposal is no longer pending.
pub async fn decide(
    tx: &mut Tx,
    id: Uuid,
    status: ProposalStatus,
    by: &str,
    commit: Option<ObjectId>,
) -> Result<Option<Proposal>> {
    sqlx::query_as(columns!(
        "UPDATE proposals SET status = $2, decided_by = $3, commit = $4, decided_at = now() WHERE id = $1 AND status = 'pending' RETURNING",
        ""
    ))
    .bind(id)
    .bind(status)
    .bind(by)
    .bind(commit.map(|commit| commit.to_string()))
    .fetch_optional(&mut **tx)
    .await
}
