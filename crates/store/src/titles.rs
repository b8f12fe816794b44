//! What sessions are called.

use std::collections::HashMap;

use soulkeep_core::access::Scope;
use soulkeep_core::ids::SessionId;

use crate::columns::{checked, uuids};
use crate::{Executor, Result};

#[derive(Debug, Clone)]
pub struct Heading {
    pub scope: Scope,
    pub given: Option<String>,
    /// The start of the first message that is not hidden.
    pub opening: Option<String>,
}

/// Without those that are gone.
pub async fn of(
    db: impl Executor<'_>,
    sessions: &[SessionId],
) -> Result<HashMap<SessionId, Heading>> {
    sqlx::query!(
        "SELECT id, circle, title, (
             SELECT left(text, 200) FROM messages WHERE session_id = s.id AND seq BETWEEN 0 AND 50
             AND role = 'user' AND hidden IS NULL ORDER BY seq LIMIT 1
         ) AS opening FROM sessions s WHERE id = ANY($1)",
        &uuids(sessions),
    )
    .try_map(|row| {
        let heading =
            Heading { scope: checked(row.circle)?, given: row.title, opening: row.opening };
        Ok((row.id.into(), heading))
    })
    .fetch_all(db)
    .await
    .map(HashMap::from_iter)
}

pub async fn set(db: impl Executor<'_>, session: SessionId, title: Option<&str>) -> Result<()> {
    sqlx::query!("UPDATE sessions SET title = $2 WHERE id = $1", session.uuid(), title)
        .execute(db)
        .await
        .map(drop)
}
