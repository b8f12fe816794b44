//! The console's cookies and one-time links, stored as digests.

use std::time::Duration;

use uuid::Uuid;

use crate::{Executor, Result};

#[derive(Debug, Clone, Copy, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum SignInKind {
    Cookie,
    Link,
}

pub async fn insert(
    db: impl Executor<'_>,
    kind: SignInKind,
    digest: &str,
    key: Uuid,
    lifetime: Duration,
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO sign_ins (kind, digest, key_id, expires_at) VALUES ($1, $2, $3, now() + make_interval(secs => $4))",
        kind as _,
        digest,
        key,
        lifetime.as_secs_f64(),
    ).execute(db).await.map(drop)
}

/// The digest of the key behind a cookie that has not expired.
pub async fn key_of_cookie(db: impl Executor<'_>, digest: &str) -> Result<Option<String>> {
    sqlx::query_scalar!(
        "SELECT k.digest FROM sign_ins s JOIN api_keys k ON k.id = key_id
         WHERE s.digest = $1 AND kind = 'cookie' AND s.expires_at > now()",
        digest,
    )
    .fetch_optional(db)
    .await
}

/// Deletes a cookie or link that has not expired, and gives the digest of its key.
pub async fn take(db: impl Executor<'_>, kind: SignInKind, digest: &str) -> Result<Option<String>> {
    sqlx::query_scalar!(
        "DELETE FROM sign_ins s USING api_keys k
         WHERE k.id = key_id AND kind = $1 AND s.digest = $2 AND s.expires_at > now() RETURNING k.digest",
        kind as _,
        digest,
    ).fetch_optional(db).await
}

pub async fn prune(db: impl Executor<'_>) -> Result<()> {
    sqlx::query!("DELETE FROM sign_ins WHERE expires_at <= now()").execute(db).await.map(drop)
}
