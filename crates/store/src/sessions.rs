//! Sessions. Locking a session's row orders everything that happens in it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::access::{Audience, Scope};
use soulkeep_core::ids::{BotId, SessionId};
use soulkeep_core::names::PersonId;
use soulkeep_core::prompt::Snapshot;
use soulkeep_core::tools::Reads;
use soulkeep_core::transcript::Usage;
use sqlx::postgres::PgRow;
use sqlx::types::Json;
use sqlx::{FromRow, Row};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::bots::Bot;
use crate::columns::{Nullable, UsageColumns, checked, each, to_text};
use crate::keys::Key;
use crate::turns::Failure;
use crate::{Executor, Result, StoreError, Tx};

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, sqlx::Type,
)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum SessionKind {
    #[default]
    Direct,
    Group,
}

/// What a session's snapshots are made for. Only the personality ever changes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, ToSchema, sqlx::FromRow)]
pub struct Setup {
    pub kind: SessionKind,
    #[sqlx(try_from = "Nullable")]
    pub person: Option<PersonId>,
    pub instructions: Option<String>,
    pub project: Option<String>,
    pub personality: Option<String>,
    /// For a group: shared by all the sessions of its chat.
    #[serde(skip)]
    pub chat: Option<Uuid>,
    /// The chat platform that it runs on, if any.
    pub platform: Option<String>,
    #[serde(skip)]
    pub platform_hint: Option<String>,
}

impl Setup {
    /// `None` if its session would be alone in it.
    pub fn scope(&self) -> Option<Scope> {
        self.chat.map(Scope::Group).or_else(|| self.person.clone().map(Scope::Person))
    }

    pub fn audience(&self) -> Audience {
        match (self.kind, &self.person) {
            (SessionKind::Group, _) => Audience::Group,
            (SessionKind::Direct, Some(person)) => Audience::Person(person.clone()),
            (SessionKind::Direct, None) => Audience::Anonymous,
        }
    }
}

#[derive(Debug, Clone, Serialize, ToSchema, sqlx::FromRow)]
pub struct Session {
    #[sqlx(try_from = "Uuid")]
    #[schema(value_type = Uuid)]
    pub id: SessionId,
    #[sqlx(try_from = "Uuid")]
    #[schema(value_type = Uuid)]
    pub bot_id: BotId,
    #[serde(skip)]
    pub key_id: Option<Uuid>,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub setup: Setup,
    #[serde(skip)]
    pub told_personality: Option<String>,
    pub epoch: i32,
    #[serde(skip)]
    pub length: i64,
    #[serde(skip)]
    pub revision: i64,
    /// The display name of its person.
    pub person_name: Option<String>,
    #[serde(skip)]
    pub said: i32,
    #[serde(skip)]
    #[sqlx(rename = "circle", try_from = "String")]
    pub scope: Scope,
    /// The size of this epoch's last request and its answer, as the provider counted it.
    pub context_tokens: i64,
    #[sqlx(flatten, try_from = "UsageColumns")]
    pub usage: Usage,
    /// Why the last compaction failed; null once one succeeds.
    #[sqlx(json(nullable))]
    pub compaction_error: Option<Failure>,
    pub created_at: DateTime<Utc>,
    pub active_at: DateTime<Utc>,
}

pub const MCP: &str = "mcp";

impl Session {
    /// Whether it exists only to give an MCP client its rights.
    pub fn is_mcp(&self) -> bool {
        self.setup.platform.as_deref() == Some(MCP)
    }
}

macro_rules! columns {
    ($before:literal, $after:literal) => {
        concat!(
            $before,
            " id, bot_id, key_id, kind, person, instructions, project, personality, told_personality, epoch, length, context_tokens,
              chat, said, circle, platform, platform_hint, revision,
              (SELECT name FROM people p WHERE p.bot_id = sessions.bot_id AND p.id = sessions.person) AS person_name,
              input_tokens, cached_tokens, output_tokens, compaction_error, created_at, active_at ",
            $after
        )
    };
}

/// Stores a new session with its first epoch, and its person if the bot has not met them.
pub async fn open(
    db: impl Executor<'_>,
    bot: BotId,
    key: Option<Uuid>,
    setup: &Setup,
    snapshot: &Snapshot,
) -> Result<Session> {
    let id = SessionId::generate();
    let query = sqlx::query_as(columns!(
        "WITH met AS (INSERT INTO people (bot_id, id) SELECT $2, $5 WHERE $5 IS NOT NULL ON CONFLICT DO NOTHING),
         first AS (INSERT INTO epochs (session_id, number, snapshot, first_seq, own_seq) VALUES ($1, 1, $13, 0, 0))
         INSERT INTO sessions (id, bot_id, key_id, kind, person, instructions, project, personality, told_personality,
             chat, circle, platform, platform_hint, reads, noticed_seq)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8, $9, $10, $11, $12, $14,
             coalesce((SELECT seq FROM commits WHERE bot_id = $2 AND id = $15), 0)) RETURNING",
        ""
    ));
    let mut opened = query
        .bind(id.uuid())
        .bind(bot.uuid())
        .bind(key)
        .bind(setup.kind)
        .bind(setup.person.as_ref().map(PersonId::as_str))
        .bind(&setup.instructions)
        .bind(&setup.project)
        .bind(&setup.personality)
        .bind(setup.chat)
        .bind(setup.scope().unwrap_or(Scope::Anonymous(id)).to_string())
        .bind(&setup.platform)
        .bind(&setup.platform_hint)
        .bind(to_text(snapshot)?)
        .bind(Json(&snapshot.shown))
        .bind(snapshot.commit.to_string())
        // Reading to the end waits for the commit, which the first row does not.
        .fetch_all(db)
        .await?;
    opened.pop().ok_or(StoreError::RowNotFound)
}

pub async fn get(db: impl Executor<'_>, id: SessionId) -> Result<Option<Session>> {
    sqlx::query_as(columns!("SELECT", "FROM sessions WHERE id = $1"))
        .bind(id.uuid())
        .fetch_optional(db)
        .await
}

/// The session whose rights this key's MCP requests have for `person`.
pub async fn of_mcp(
    db: impl Executor<'_>,
    bot: BotId,
    key: Uuid,
    person: Option<&PersonId>,
) -> Result<Option<Session>> {
    sqlx::query_as(columns!("SELECT", "FROM sessions WHERE platform = 'mcp' AND bot_id = $1 AND key_id = $2 AND person IS NOT DISTINCT FROM $3 ORDER BY id LIMIT 1"))
        .bind(bot.uuid())
        .bind(key)
        .bind(person.map(PersonId::as_str))
        .fetch_optional(db)
        .await
}

/// A session's id, and the digest of the key that asks for it, if one does.
pub type SessionLookup = (SessionId, Option<String>);

/// All that a request to a session needs.
pub struct FoundSession {
    pub session: Session,
    pub bot: Bot,
    pub key: Option<Key>,
}

/// What each of `lookups` finds, in one round trip. A row that cannot be read fails alone.
pub async fn look_up(
    db: impl Executor<'_>,
    lookups: &[SessionLookup],
) -> Result<Vec<Result<Option<FoundSession>>>> {
    let query = sqlx::query(columns!(
        "SELECT",
        ", b.*, (SELECT to_json(k) FROM api_keys k WHERE digest = visit.digest) AS api_key
         FROM unnest($1::uuid[], $2::text[]) WITH ORDINALITY AS visit(session, digest, n)
         LEFT JOIN LATERAL (SELECT * FROM sessions WHERE id = session LIMIT 1) sessions ON true
         LEFT JOIN LATERAL (
             SELECT slug, name, folder, model, limits, settings, created_at AS bot_created_at, deleted_at
             FROM bots WHERE id = bot_id LIMIT 1
         ) b ON true ORDER BY n"
    ));
    let query =
        query.bind(each(lookups, |visit| visit.0.uuid())).bind(each(lookups, |visit| &visit.1));
    Ok(query.fetch_all(db).await?.iter().map(found).collect())
}

fn found(row: &PgRow) -> Result<Option<FoundSession>> {
    let Some(bot_id) = row.try_get::<Option<Uuid>, _>("bot_id")? else { return Ok(None) };
    let bot = Bot {
        id: BotId::from(bot_id),
        slug: checked(row.try_get("slug")?)?,
        name: checked(row.try_get("name")?)?,
        folder: row.try_get("folder")?,
        model: row.try_get("model")?,
        limits: row.try_get::<Json<_>, _>("limits")?.0,
        settings: row.try_get::<Json<_>, _>("settings")?.0,
        created_at: row.try_get("bot_created_at")?,
        deleted_at: row.try_get("deleted_at")?,
    };
    let key: Option<Json<Key>> = row.try_get("api_key")?;
    Ok(Some(FoundSession { session: Session::from_row(row)?, bot, key: key.map(|key| key.0) }))
}

pub async fn lock(tx: &mut Tx, id: SessionId) -> Result<Option<Session>> {
    sqlx::query_as(columns!(
        "UPDATE sessions SET revision = revision + 1 WHERE id = $1 RETURNING",
        ""
    ))
    .bind(id.uuid())
    .fetch_optional(&mut **tx)
    .await
}

/// Newest first; with `key`, only those that it made.
pub async fn list(
    db: impl Executor<'_>,
    bot: BotId,
    key: Option<Uuid>,
    before: Option<SessionId>,
    limit: i64,
) -> Result<Vec<Session>> {
    sqlx::query_as(columns!("SELECT", "FROM sessions WHERE bot_id = $1 AND ($2::uuid IS NULL OR key_id = $2) AND id < $3 ORDER BY id DESC LIMIT $4"))
        .bind(bot.uuid())
        .bind(key)
        .bind(before.unwrap_or(SessionId::MAX).uuid())
        .bind(limit)
        .fetch_all(db)
        .await
}

/// As [`list`], for one person's direct sessions.
pub async fn list_with(
    db: impl Executor<'_>,
    bot: BotId,
    person: &PersonId,
    key: Option<Uuid>,
    before: Option<SessionId>,
    limit: i64,
) -> Result<Vec<Session>> {
    sqlx::query_as(columns!("SELECT", "FROM sessions WHERE bot_id = $1 AND circle = $5 AND ($2::uuid IS NULL OR key_id = $2) AND id < $3 ORDER BY id DESC LIMIT $4"))
        .bind(bot.uuid())
        .bind(key)
        .bind(before.unwrap_or(SessionId::MAX).uuid())
        .bind(limit)
        .bind(Scope::Person(person.clone()).to_string())
        .fetch_all(db)
        .await
}

pub async fn delete(tx: &mut Tx, id: SessionId) -> Result<()> {
    sqlx::query("DELETE FROM sessions WHERE id = $1")
        .bind(id.uuid())
        .execute(&mut **tx)
        .await
        .map(drop)
}

/// Adds the cost of a model call that is no step of a turn.
pub async fn spend(db: impl Executor<'_>, id: SessionId, usage: Usage) -> Result<()> {
    sqlx::query("UPDATE sessions SET input_tokens = input_tokens + $2, cached_tokens = cached_tokens + $3, output_tokens = output_tokens + $4 WHERE id = $1")
        .bind(id.uuid())
        .bind(usage.input_tokens)
        .bind(usage.cached_tokens)
        .bind(usage.output_tokens)
        .execute(db)
        .await
        .map(drop)
}

pub async fn note_compaction_error(tx: &mut Tx, id: SessionId, error: &Failure) -> Result<()> {
    sqlx::query("UPDATE sessions SET compaction_error = $2 WHERE id = $1")
        .bind(id.uuid())
        .bind(Json(error))
        .execute(&mut **tx)
        .await
        .map(drop)
}

pub async fn set_personality(tx: &mut Tx, id: SessionId, name: Option<&str>) -> Result<()> {
    sqlx::query("UPDATE sessions SET personality = $2 WHERE id = $1")
        .bind(id.uuid())
        .bind(name)
        .execute(&mut **tx)
        .await
        .map(drop)
}

/// Notes that the model is being told of the session's personality.
pub async fn tell_personality(tx: &mut Tx, id: SessionId) -> Result<()> {
    sqlx::query("UPDATE sessions SET told_personality = personality WHERE id = $1")
        .bind(id.uuid())
        .execute(&mut **tx)
        .await
        .map(drop)
}

pub async fn reads(db: impl Executor<'_>, id: SessionId) -> Result<Reads> {
    let row: Option<Json<Reads>> = sqlx::query_scalar("SELECT reads FROM sessions WHERE id = $1")
        .bind(id.uuid())
        .fetch_optional(db)
        .await?;
    Ok(row.map(|reads| reads.0).unwrap_or_default())
}

pub async fn note_reads(tx: &mut Tx, id: SessionId, reads: &Reads) -> Result<()> {
    if reads.is_empty() {
        return Ok(());
    }
    sqlx::query("UPDATE sessions SET reads = reads || $2 WHERE id = $1")
        .bind(id.uuid())
        .bind(Json(reads))
        .execute(&mut **tx)
        .await
        .map(drop)
}
