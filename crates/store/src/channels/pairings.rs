//! Strangers and groups that have asked to talk, and what an admin made of them.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::BotId;
use soulkeep_core::quota;
use utoipa::ToSchema;
use uuid::Uuid;

use super::Channel;
use crate::{Executor, Result, Tx};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum PairingKind {
    Person,
    Group,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum PairingStatus {
    Pending,
    Approved,
    Blocked,
}

#[derive(Debug, Clone)]
pub struct Pairing {
    pub id: Uuid,
    pub channel_id: Uuid,
    pub code: String,
    pub kind: PairingKind,
    /// The platform's id of the account or the group.
    pub subject: String,
    /// As its owner chose it, so it proves nothing.
    pub name: Option<String>,
    pub status: PairingStatus,
    pub asked_at: DateTime<Utc>,
}

macro_rules! pairings {
    ($before:literal, $after:literal, $($args:tt)*) => {
        sqlx::query_as!(
            Pairing,
            $before + r#" id, channel_id, code, kind AS "kind: PairingKind", subject, name,
                status AS "status: PairingStatus", asked_at "# + $after,
            $($args)*
        )
    };
}

/// Opens or renews a request, and returns its code, which is `code` only for a new one. At the
/// limit, the request that has been silent longest makes room. An approved person asks again once
/// their account has been unlinked.
pub async fn ask(
    tx: &mut Tx,
    channel: &Channel,
    kind: PairingKind,
    subject: &str,
    name: Option<&str>,
    code: &str,
) -> Result<String> {
    sqlx::query_scalar!(
        "WITH dropped AS (
             DELETE FROM pairings WHERE id IN (
                 SELECT id FROM pairings WHERE channel_id = $3 AND status = 'pending' AND subject <> $6 ORDER BY asked_at DESC OFFSET $8::bigint - 1
             )
         )
         INSERT INTO pairings AS p (id, bot_id, channel_id, code, kind, subject, name, status) VALUES ($1, $2, $3, $4, $5, $6, $7, 'pending')
         ON CONFLICT (channel_id, kind, subject) DO UPDATE SET name = $7, asked_at = now(),
             status = CASE WHEN p.status = 'approved' AND p.kind = 'person' THEN 'pending' ELSE p.status END
         RETURNING code",
        Uuid::now_v7(),
        channel.bot_id.uuid(),
        channel.id,
        code,
        kind as _,
        subject,
        name,
        quota::PENDING_PAIRINGS,
    )
    .fetch_one(&mut **tx)
    .await
}

pub async fn decide(
    tx: &mut Tx,
    bot: BotId,
    code: &str,
    status: PairingStatus,
) -> Result<Option<Pairing>> {
    pairings!(
        "UPDATE pairings SET status = $3 WHERE bot_id = $1 AND code = $2 RETURNING",
        "",
        bot.uuid(),
        code,
        status as _,
    )
    .fetch_optional(&mut **tx)
    .await
}

pub async fn delete(tx: &mut Tx, bot: BotId, code: &str) -> Result<Option<Pairing>> {
    pairings!(
        "DELETE FROM pairings WHERE bot_id = $1 AND code = $2 RETURNING",
        "",
        bot.uuid(),
        code
    )
    .fetch_optional(&mut **tx)
    .await
}

/// Newest first.
pub async fn list(
    db: impl Executor<'_>,
    bot: BotId,
    status: Option<PairingStatus>,
    before: Option<Uuid>,
    limit: i64,
) -> Result<Vec<Pairing>> {
    pairings!(
        "SELECT",
        "FROM pairings WHERE bot_id = $1 AND coalesce(status = $2, true) AND id < $3 ORDER BY id DESC LIMIT $4",
        bot.uuid(),
        status as _,
        before.unwrap_or(Uuid::max()),
        limit,
    )
    .fetch_all(db)
    .await
}
