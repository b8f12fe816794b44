//! What a model's provider has refused in a session.

use uuid::Uuid;

use crate::{Executor, Result, Tx};

/// Notes that a request of the session's epoch was rejected, and says whether one was before.
pub async fn note_rejection(db: impl Executor<'_>, session: Uuid) -> Result<bool> {
    let first = sqlx::query(
        "UPDATE sessions SET rejected_epoch = epoch WHERE id = $1 AND rejected_epoch IS DISTINCT FROM epoch",
    );
    Ok(first.bind(session).execute(db).await?.rows_affected() == 0)
}

/// Keeps the messages at `seqs` from every model. `tx` also opens the session's next epoch.
pub async fn mark_messages(tx: &mut Tx, session: Uuid, seqs: &[i64]) -> Result<()> {
    sqlx::query("UPDATE messages SET refused = true WHERE session_id = $1 AND seq = ANY($2)")
        .bind(session)
        .bind(seqs)
        .execute(&mut **tx)
        .await
        .map(drop)
}
