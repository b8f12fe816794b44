//! Flagged content that came from outside, or that an admin has vouched for.

use soulkeep_core::ids::BotId;
use soulkeep_core::scan::Screening;

use crate::{Executor, Result};

pub async fn load(db: impl Executor<'_>, bot: BotId) -> Result<Screening> {
    sqlx::query!(
        r#"SELECT digest, trusted_by IS NOT NULL AS "trusted!" FROM screened_content WHERE bot_id = $1"#,
        bot.uuid(),
    ).map(|row| (row.digest, row.trusted)).fetch_all(db).await.map(of)
}

/// From each digest, and whether it is trusted.
pub(crate) fn of(rows: Vec<(String, bool)>) -> Screening {
    let mut screening = Screening::default();
    for (digest, trusted) in rows {
        if trusted {
            screening.trusted.insert(digest)
        } else {
            screening.imported.insert(digest)
        };
    }
    screening
}

/// Without `trusted_by`, the content is marked as imported and so withheld.
pub async fn record(
    db: impl Executor<'_>,
    bot: BotId,
    digest: &str,
    trusted_by: Option<&str>,
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO screened_content (bot_id, digest, trusted_by) VALUES ($1, $2, $3) ON CONFLICT (bot_id, digest) DO UPDATE SET trusted_by = $3, time = now()",
        bot.uuid(),
        digest,
        trusted_by,
    )
    .execute(db)
    .await
    .map(drop)
}

/// For a new bot that has the files of `from`.
pub async fn copy(db: impl Executor<'_>, from: BotId, to: BotId) -> Result<()> {
    sqlx::query!(
        "INSERT INTO screened_content (bot_id, digest, trusted_by) SELECT $2, digest, trusted_by FROM screened_content WHERE bot_id = $1",
        from.uuid(),
        to.uuid(),
    )
    .execute(db)
    .await
    .map(drop)
}
