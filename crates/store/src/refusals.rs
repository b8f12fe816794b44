//! What a model's provider has refused in a session.

use soulkeep_core::ids::SessionId;

use crate::{Executor, Result, Tx};

/// Notes that a request of the session's epoch was rejected, and says how many were before.
pub async fn note_rejection(db: impl Executor<'_>, session: SessionId) -> Result<i32> {
    let before = sqlx::query_scalar!(
        r#"UPDATE sessions SET rejected_epoch = epoch, rejections = CASE WHEN rejected_epoch = epoch THEN rejections ELSE 0 END + 1
         WHERE id = $1 RETURNING rejections - 1 AS "before!""#,
        session.uuid(),
    );
    Ok(before.fetch_all(db).await?.pop().unwrap_or_default())
}

/// Keeps the messages at `seqs` from every model. `tx` also opens the session's next epoch.
pub async fn mark_messages(tx: &mut Tx, session: SessionId, seqs: &[i64]) -> Result<()> {
    sqlx::query!(
        "UPDATE messages SET refused = true WHERE session_id = $1 AND seq = ANY($2)",
        session.uuid(),
        seqs,
    )
    .execute(&mut **tx)
    .await
    .map(drop)
}
