//! Epochs: each one's frozen snapshot, and where its transcript starts. Never updated.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use soulkeep_core::ids::SessionId;
use soulkeep_core::prompt::Snapshot;
use sqlx::types::Json;

use crate::columns::{from_text, to_text, uuids};
use crate::{Executor, Result, Tx};

#[derive(Debug, Clone)]
pub struct Epoch {
    pub number: i32,
    pub snapshot: Snapshot,
    pub summary: Option<String>,
    /// The summary as the model gets it.
    pub opening: Option<String>,
    /// The first message that is sent.
    pub first_seq: i64,
    /// The first message that was written in this epoch.
    pub own_seq: i64,
    pub created_at: DateTime<Utc>,
}

/// Makes `epoch` follow the session's current one.
pub async fn open(tx: &mut Tx, session: SessionId, epoch: &Epoch) -> Result<()> {
    sqlx::query!(
        "WITH moved AS (
             UPDATE sessions s SET epoch = $2, reads = $9, context_tokens = 0, compaction_error = NULL,
                 -- The kept turns may hold an older switch. '' names no personality, so the
                 -- next message still tells of one that is pending.
                 told_personality = CASE
                     WHEN told_personality IS NOT DISTINCT FROM personality THEN personality
                     ELSE '' END,
                 noticed_seq = (SELECT seq FROM commits c WHERE c.bot_id = s.bot_id AND c.id = $10)
             WHERE id = $1
         )
         INSERT INTO epochs (session_id, number, snapshot, summary, opening, first_seq, own_seq, created_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        session.uuid(),
        epoch.number,
        to_text(&epoch.snapshot)?,
        epoch.summary,
        epoch.opening,
        epoch.first_seq,
        epoch.own_seq,
        epoch.created_at,
        Json(&epoch.snapshot.shown) as _,
        epoch.snapshot.commit.to_string(),
    )
    .execute(&mut **tx)
    .await
    .map(drop)
}

pub async fn get(db: impl Executor<'_>, session: SessionId, number: i32) -> Result<Option<Epoch>> {
    sqlx::query!(
        "SELECT snapshot, summary, opening, first_seq, own_seq, created_at FROM epochs
         WHERE session_id = $1 AND number = $2",
        session.uuid(),
        number,
    )
    .try_map(|row| {
        Ok(Epoch {
            number,
            snapshot: from_text(&row.snapshot)?,
            summary: row.summary,
            opening: row.opening,
            first_seq: row.first_seq,
            own_seq: row.own_seq,
            created_at: row.created_at,
        })
    })
    .fetch_optional(db)
    .await
}

/// The current snapshot of each of `sessions`.
pub async fn current(
    db: impl Executor<'_>,
    sessions: &[SessionId],
) -> Result<HashMap<SessionId, Snapshot>> {
    let rows = sqlx::query!(
        "SELECT s.id, e.snapshot FROM sessions s JOIN epochs e ON (e.session_id, e.number) = (s.id, s.epoch)
         WHERE s.id = ANY($1)",
        &uuids(sessions),
    ).fetch_all(db).await?;
    rows.into_iter().map(|row| Ok((row.id.into(), from_text(&row.snapshot)?))).collect()
}
