//! Turns. They change only while their session is locked.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::{BotId, MessageId, SessionId, TurnId};
use soulkeep_core::names::PersonId;
use soulkeep_core::transcript::Usage;
use sqlx::types::Json;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::columns::{Nullable, UsageColumns, uuids};
use crate::{Executor, Result, Tx};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum TurnStatus {
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
}

impl TurnStatus {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub code: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(inline)]
    pub reason: Option<FailureReason>,
    pub detail: String,
}

/// Narrows down an error's `code`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureReason {
    /// The provider refused the turn's message, which is left out from now on.
    ContentRefused,
    /// The `Idempotency-Key` was used with the same body for another session.
    OtherSession,
}

#[derive(Debug, Clone, Serialize, ToSchema, sqlx::FromRow)]
pub struct Turn {
    #[sqlx(try_from = "Uuid")]
    #[schema(value_type = Uuid)]
    pub id: TurnId,
    /// The session to go on in: a new one after `/new`.
    #[sqlx(try_from = "Uuid")]
    #[schema(value_type = Uuid)]
    pub session_id: SessionId,
    #[serde(skip)]
    #[sqlx(try_from = "Uuid")]
    pub asked_in: SessionId,
    pub status: TurnStatus,
    pub text: String,
    #[sqlx(try_from = "Nullable")]
    pub person: Option<PersonId>,
    /// The id of `text` among the session's messages, once the turn has started.
    #[sqlx(try_from = "Uuid")]
    #[schema(value_type = Uuid)]
    pub message_id: MessageId,
    /// Everything that the bot said in this turn, before and after its tool calls.
    pub reply: Option<String>,
    /// The model reached its output limit, so `reply` ends before the answer does.
    pub cut_short: bool,
    /// Of a turn that was cancelled or failed: all that had been streamed by then.
    pub partial_reply: Option<String>,
    pub tool_rounds: i32,
    /// The ids of the memory commits that the turn made.
    pub commits: Vec<String>,
    #[sqlx(json(nullable))]
    pub error: Option<Failure>,
    #[sqlx(flatten, try_from = "UsageColumns")]
    pub usage: Usage,
    pub created_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    #[serde(skip)]
    #[sqlx(json(nullable))]
    pub reply_to: Option<ReplyTo>,
    #[serde(skip)]
    pub history: Option<String>,
}

/// Where on a chat platform a reply goes. Stored as serialised here.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReplyTo {
    pub bot: BotId,
    pub channel: Uuid,
    pub chat: String,
    /// Encrypted.
    pub address: String,
    /// Said before the reply.
    pub preface: Option<String>,
    #[serde(default)]
    pub may_be_silent: bool,
    /// The reply goes to a program, and not straight to people.
    #[serde(default)]
    pub is_program: bool,
    /// The platform must be told if no reply comes.
    #[serde(default)]
    pub is_awaited: bool,
    /// If later messages may join the turn.
    pub burst: Option<Burst>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Burst {
    pub messages: u32,
    /// When the last of them arrived.
    pub heard_at: DateTime<Utc>,
    /// The size of the session's snapshot.
    pub prompt_tokens: usize,
}

impl Turn {
    pub fn belongs_to(&self, session: SessionId) -> bool {
        self.asked_in == session || self.session_id == session
    }
}

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT id, coalesce(next_session_id, session_id) AS session_id, session_id AS asked_in,
                 status, text, person, message_id, reply, cut_short, partial_reply, tool_rounds, commits, error,
                 input_tokens, cached_tokens, output_tokens, created_at, finished_at, reply_to, history FROM turns ",
            $rest
        )
    };
}

pub async fn insert(tx: &mut Tx, turn: &Turn) -> Result<()> {
    sqlx::query("INSERT INTO turns (id, session_id, status, text, person, message_id, created_at, reply_to, history) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)")
        .bind(turn.id.uuid())
        .bind(turn.session_id.uuid())
        .bind(turn.status)
        .bind(&turn.text)
        .bind(turn.person.as_ref().map(PersonId::as_str))
        .bind(turn.message_id.uuid())
        .bind(turn.created_at).bind(turn.reply_to.as_ref().map(Json)).bind(&turn.history)
        .execute(&mut **tx)
        .await
        .map(drop)
}

/// Stores the turn's progress.
pub async fn update(tx: &mut Tx, turn: &Turn) -> Result<()> {
    sqlx::query(
        "UPDATE turns SET status = $2, reply = $3, tool_rounds = $4, commits = $5, error = $6,
             input_tokens = $7, cached_tokens = $8, output_tokens = $9, finished_at = $10,
             next_session_id = nullif($11, session_id), partial_reply = $12 WHERE id = $1",
    )
    .bind(turn.id.uuid())
    .bind(turn.status)
    .bind(&turn.reply)
    .bind(turn.tool_rounds)
    .bind(&turn.commits)
    .bind(turn.error.as_ref().map(Json))
    .bind(turn.usage.input_tokens)
    .bind(turn.usage.cached_tokens)
    .bind(turn.usage.output_tokens)
    .bind(turn.finished_at)
    .bind(turn.session_id.uuid())
    .bind(&turn.partial_reply)
    .execute(&mut **tx)
    .await
    .map(drop)
}

pub async fn get(db: impl Executor<'_>, id: TurnId) -> Result<Option<Turn>> {
    sqlx::query_as(select!("WHERE id = $1")).bind(id.uuid()).fetch_optional(db).await
}

/// The session's turn that has started and not ended.
pub async fn running(db: impl Executor<'_>, session: SessionId) -> Result<Option<Turn>> {
    sqlx::query_as(select!(
        "WHERE id IN (SELECT id FROM jobs WHERE lane = $1) AND status = 'running'"
    ))
    .bind(session.uuid())
    .fetch_optional(db)
    .await
}

/// The turn that is first in the session's queue. It may still be compacting before it starts.
pub async fn at_front(db: impl Executor<'_>, session: SessionId) -> Result<Option<Turn>> {
    sqlx::query_as(select!(
        "WHERE id = (SELECT id FROM jobs WHERE lane = $1 ORDER BY position LIMIT 1)"
    ))
    .bind(session.uuid())
    .fetch_optional(db)
    .await
}

/// The session's turns that are not over, in the order of its queue.
pub async fn unfinished(db: impl Executor<'_>, session: SessionId) -> Result<Vec<Turn>> {
    sqlx::query_as(select!(
        "WHERE id = ANY(ARRAY(SELECT id FROM jobs WHERE lane = $1)) ORDER BY (SELECT position FROM jobs WHERE id = turns.id)"
    ))
    .bind(session.uuid())
    .fetch_all(db)
    .await
}

/// Newest first.
pub async fn latest(db: impl Executor<'_>, session: SessionId, limit: i64) -> Result<Vec<Turn>> {
    sqlx::query_as(select!("WHERE session_id = $1 ORDER BY id DESC LIMIT $2"))
        .bind(session.uuid())
        .bind(limit)
        .fetch_all(db)
        .await
}

/// The turns `ids`, and those within `span` that have no message: commands, and turns that wait.
/// Newest first.
pub async fn beside_messages(
    db: impl Executor<'_>,
    session: SessionId,
    ids: &[TurnId],
    span: std::ops::Range<MessageId>,
    limit: i64,
) -> Result<Vec<Turn>> {
    sqlx::query_as(select!(
        "WHERE session_id = $1 AND (id = ANY($2) OR id >= $3 AND id < $4
             AND NOT EXISTS (SELECT FROM messages m WHERE m.id = message_id)) ORDER BY id DESC LIMIT $5"
    )).bind(session.uuid()).bind(uuids(ids)).bind(span.start.uuid()).bind(span.end.uuid()).bind(limit).fetch_all(db).await
}

/// Oldest first.
pub async fn list(
    db: impl Executor<'_>,
    session: SessionId,
    after: Option<TurnId>,
    limit: i64,
) -> Result<Vec<Turn>> {
    sqlx::query_as(select!("WHERE session_id = $1 AND id > $2 ORDER BY id LIMIT $3"))
        .bind(session.uuid())
        .bind(after.unwrap_or(TurnId::MIN).uuid())
        .bind(limit)
        .fetch_all(db)
        .await
}

/// The short texts among the session's turns that are not over, which is where its commands are.
pub async fn short_unfinished(db: impl Executor<'_>, session: SessionId) -> Result<Vec<String>> {
    sqlx::query_scalar("SELECT text FROM turns WHERE id = ANY(ARRAY(SELECT id FROM jobs WHERE lane = $1)) AND octet_length(text) < 200")
        .bind(session.uuid())
        .fetch_all(db)
        .await
}

/// The session and the reply of each done turn that had this `history`, whose reply holds `said`,
/// and after which nothing has happened in its session; with `only`, in that session alone.
/// Newest first.
pub async fn standing(
    db: impl Executor<'_>,
    history: &str,
    said: &str,
    only: Option<SessionId>,
) -> Result<Vec<(SessionId, String)>> {
    sqlx::query_as(
        "SELECT s.id, reply FROM turns t JOIN sessions s ON s.id = coalesce(next_session_id, session_id)
         WHERE history = $1 AND status = 'done' AND strpos(reply, $2) > 0 AND coalesce(s.id = $3, true)
           AND NOT EXISTS (SELECT FROM turns WHERE session_id = s.id AND id > t.id)
           AND coalesce((SELECT turn_id IS NOT NULL OR id < t.message_id FROM messages
                         WHERE session_id = s.id ORDER BY seq DESC LIMIT 1), true)
         ORDER BY t.id DESC LIMIT 200",
    )
    .bind(history)
    .bind(said)
    .bind(only.map(SessionId::uuid))
    .fetch_all(db)
    .await.map(|rows: Vec<(Uuid, String)>| rows.into_iter().map(|(id, reply)| (id.into(), reply)).collect())
}

/// The session of the newest unfinished turn that had this `history`. With `said`, also
/// of one that directly follows such a turn whose reply holds that.
pub async fn busy_with(
    db: impl Executor<'_>,
    history: &str,
    said: Option<&str>,
) -> Result<Option<SessionId>> {
    sqlx::query_scalar(
        "SELECT t.session_id FROM jobs JOIN turns t USING (id)
         WHERE t.history = $1 OR t.history IS NOT NULL AND (
             SELECT history = $1 AND strpos(reply, $2) > 0 FROM turns
             WHERE session_id = t.session_id AND id < t.id ORDER BY id DESC LIMIT 1)
         ORDER BY t.id DESC LIMIT 1",
    )
    .bind(history)
    .bind(said)
    .fetch_optional(db)
    .await
    .map(|rows: Option<Uuid>| rows.map(SessionId::from))
}

/// The session of the newest unfinished turn that `key` sent for `person` with its history.
pub async fn busy_for(
    db: impl Executor<'_>,
    bot: BotId,
    key: Uuid,
    person: &PersonId,
) -> Result<Option<SessionId>> {
    sqlx::query_scalar(
        "SELECT s.id FROM jobs j JOIN turns t USING (id) JOIN sessions s ON s.id = t.session_id
         WHERE j.bot_id = $1 AND s.key_id = $2 AND t.person = $3 AND t.history IS NOT NULL ORDER BY t.id DESC LIMIT 1",
    )
    .bind(bot.uuid())
    .bind(key)
    .bind(person.as_str())
    .fetch_optional(db)
    .await.map(|rows: Option<Uuid>| rows.map(SessionId::from))
}

/// The turn `id`, if it exists. If not, no other transaction can claim the id until `tx` ends.
pub async fn claim(tx: &mut Tx, id: TurnId) -> Result<Option<Turn>> {
    sqlx::query("SELECT pg_advisory_xact_lock(hashtextextended($1::text, 0))")
        .bind(id.uuid())
        .execute(&mut **tx)
        .await?;
    get(&mut **tx, id).await
}

/// Notes that `call` is about to be sent to an MCP server. False if it has been sent before.
pub async fn note_sending(tx: &mut Tx, turn: TurnId, call: &str) -> Result<bool> {
    let update = sqlx::query(
        "UPDATE turns SET sent_call = $2 WHERE id = $1 AND sent_call IS DISTINCT FROM $2",
    );
    Ok(update.bind(turn.uuid()).bind(call).execute(&mut **tx).await?.rows_affected() == 1)
}
