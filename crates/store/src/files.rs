//! The files of each bot's head, by person and in pages.

use soulkeep_core::capacity::Size;
use soulkeep_core::history::FileEntry;
use soulkeep_core::ids::BotId;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::selection::Selection;
use soulkeep_core::warning::Warning;
use soulkeep_core::{findings, layout};
use sqlx::types::Json;
use sqlx::{Connection, PgConnection};

use crate::columns::{checked, each};
use crate::{Executor, Result};

/// The most rows that are read for the warnings of one listing.
const MOST_WARNINGS: i64 = 1_000;

pub(crate) fn person_of(path: &MemoryPath) -> String {
    layout::person_folder(path.as_str()).unwrap_or_default()
}

/// The first and the last value of the column `person` in each stretch that `selection` has.
pub(crate) fn ranges(selection: &Selection) -> (Vec<&str>, Vec<&str>) {
    let shared = [("", "")].into_iter();
    match selection {
        Selection::Only(folders) => shared.chain(folders.iter().map(|it| (&**it, &**it))).collect(),
        Selection::Everyone => shared.chain([("\u{1}", "\u{10ffff}\u{10ffff}")]).collect(),
    }
}

pub(crate) fn entry((path, blob, bytes): (String, String, i64)) -> Result<FileEntry> {
    Ok(FileEntry { path: checked(path)?, blob: checked(blob)?, bytes: bytes.unsigned_abs() })
}

/// The paths that follow `after`, a rank and a path, in the order of a listing.
pub async fn page(
    db: impl Executor<'_>,
    bot: BotId,
    after: (i16, &str),
    limit: i64,
) -> Result<Vec<MemoryPath>> {
    sqlx::query!(
        "SELECT path FROM files WHERE bot_id = $1 AND rank IS NOT NULL AND (rank, path) > ($2, $3)
         ORDER BY rank, path LIMIT $4",
        bot.uuid(),
        after.0,
        after.1,
        limit,
    )
    .try_map(|row| checked(row.path))
    .fetch_all(db)
    .await
}

/// The files that may be profiles and have over `bytes`, the largest first.
pub async fn large_profiles(
    db: impl Executor<'_>,
    bot: BotId,
    bytes: i64,
    limit: i64,
) -> Result<Vec<MemoryPath>> {
    sqlx::query!(
        "SELECT path FROM files WHERE bot_id = $1 AND bytes > $2::bigint AND lower(right(path, 7)) = 'user.md' ORDER BY bytes DESC LIMIT $3",
        bot.uuid(),
        bytes,
        limit,
    )
    .try_map(|row| checked(row.path))
    .fetch_all(db)
    .await
}

/// The folded names in `private/` that follow `after`.
pub async fn people(
    db: impl Executor<'_>,
    bot: BotId,
    after: &str,
    limit: i64,
) -> Result<Vec<String>> {
    // One step through the index for each, however many files they have.
    sqlx::query_scalar!(
        r#"WITH RECURSIVE next(person, n) AS (
             SELECT $2::text COLLATE "C", 0::bigint
             UNION ALL
             SELECT f.person, n + 1 FROM next, LATERAL (
                 SELECT person FROM files WHERE bot_id = $1 AND person > next.person ORDER BY person LIMIT 1
             ) f WHERE n < $3
         ) SELECT person AS "person!" FROM next WHERE n > 0 ORDER BY n"#,
        bot.uuid(),
        after,
        limit,
    )
    .fetch_all(db)
    .await
}

/// The folders of those who have at least as many files, or bytes, as `least`. The fullest first.
pub async fn fullest(
    db: impl Executor<'_>,
    bot: BotId,
    least: Size,
) -> Result<Vec<(String, Size)>> {
    sqlx::query!(
        r#"SELECT person, count(*) AS "files!", sum(bytes)::bigint AS "bytes!" FROM files
         WHERE bot_id = $1 AND person > '' GROUP BY person HAVING count(*) >= $2 OR sum(bytes)::bigint >= $3
         ORDER BY greatest(count(*)::float / greatest($2, 1), sum(bytes)::float / greatest($3, 1)) DESC, person LIMIT $4"#,
        bot.uuid(),
        least.files as i64,
        least.bytes as i64,
        MOST_WARNINGS,
    )
    .map(|row| (row.person, Size { files: row.files as usize, bytes: row.bytes.unsigned_abs() }))
    .fetch_all(db)
    .await
}

/// Files whose names may call for a warning.
pub async fn odd(db: impl Executor<'_>, bot: BotId) -> Result<Vec<MemoryPath>> {
    sqlx::query!(
        "SELECT path FROM files WHERE bot_id = $1 AND is_odd LIMIT $2",
        bot.uuid(),
        MOST_WARNINGS
    )
    .try_map(|row| checked(row.path))
    .fetch_all(db)
    .await
}

/// About the files whose text rests on a guess.
pub async fn warnings(db: impl Executor<'_>, bot: BotId) -> Result<Vec<Warning>> {
    let rows = sqlx::query_scalar!(
        r#"SELECT warning AS "warning!: Json<Warning>" FROM files
         WHERE bot_id = $1 AND warning IS NOT NULL"#,
        bot.uuid(),
    )
    .fetch_all(db)
    .await?;
    let mut warnings: Vec<Warning> = rows.into_iter().map(|row| row.0).collect();
    warnings.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(warnings)
}

/// Completes migration 0016, once. Servers that start together wait for the one that does it.
pub(crate) async fn classify_earlier(connection: &mut PgConnection) -> Result<()> {
    let mut tx = connection.begin().await?;
    if !crate::bots::reach_milestone(&mut *tx, "files_classified").await? {
        return tx.rollback().await;
    }
    let paths: Vec<MemoryPath> =
        sqlx::query!(r#"SELECT path AS "path!" FROM files UNION SELECT path FROM unindexed_files"#)
            .try_map(|row| checked(row.path))
            .fetch_all(&mut *tx)
            .await?;
    for paths in paths.chunks(100_000) {
        sqlx::query!(
            "WITH named AS (SELECT * FROM unnest($1::text[], $2::text[], $3::smallint[], $4::bool[]) AS n(path, person, rank, is_odd)),
             waiting AS (UPDATE unindexed_files u SET person = n.person FROM named n WHERE u.path = n.path AND n.person <> '')
             UPDATE files f SET person = n.person, rank = n.rank, is_odd = n.is_odd FROM named n
             WHERE f.path = n.path AND (f.person, f.rank, f.is_odd) <> (n.person, n.rank, n.is_odd)",
            each(paths, MemoryPath::as_str) as _,
            &each(paths, person_of),
            &each(paths, layout::rank),
            &each(paths, findings::is_odd),
        )
        .execute(&mut *tx)
        .await?;
    }
    tx.commit().await
}
