//! Where the index differs from the files, and from a posting back to its file.

use chrono::{DateTime, Utc};
use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::BotId;
use soulkeep_core::path::MemoryPath;

use crate::columns::{checked, checked_nullable, each};
use crate::{Executor, Result, Tx};

#[derive(Debug, Clone)]
pub struct Changed {
    pub path: MemoryPath,
    pub number: i64,
    /// What the index holds, and in which block.
    pub indexed: Option<ObjectId>,
    pub block: Option<i32>,
    /// `None` for a file that is gone.
    pub current: Option<ObjectId>,
}

/// The next files to index anew, bounded in number and bytes.
pub async fn changed(db: impl Executor<'_>, bot: BotId) -> Result<Vec<Changed>> {
    sqlx::query!(
        r#"SELECT path AS "path!", coalesce(number, nextval('file_numbers')) AS "number!",
             indexed AS "indexed?", block AS "block?", current AS "current?" FROM (
             SELECT *, sum(bytes) OVER (ORDER BY path) - bytes AS earlier FROM (
                 SELECT path, number, i.blob AS indexed, block, f.blob AS current, coalesce(bytes, 0) + coalesce(passages, 0) * 1000 AS bytes
                 FROM (SELECT * FROM files WHERE bot_id = $1) f FULL JOIN (SELECT * FROM indexed_files WHERE bot_id = $1) i USING (path)
                 WHERE f.blob IS DISTINCT FROM i.blob
             ) differing ORDER BY path LIMIT 500
         ) batch WHERE earlier < 600000"#,
        bot.uuid(),
    )
    .try_map(|row| {
        Ok(Changed {
            path: checked(row.path)?,
            number: row.number,
            indexed: checked_nullable(row.indexed)?,
            block: row.block,
            current: checked_nullable(row.current)?,
        })
    })
    .fetch_all(db)
    .await
}

/// `passages` has a count for each of `files`.
pub async fn mark_indexed(
    tx: &mut Tx,
    bot: BotId,
    files: &[Changed],
    passages: &[i32],
    block: i32,
) -> Result<()> {
    sqlx::query!(
        "WITH changed AS (SELECT * FROM unnest($3::text[], $4::bigint[], $5::text[], $6::int[]) AS c(path, number, blob, passages)),
         gone AS (DELETE FROM indexed_files WHERE bot_id = $1 AND path IN (SELECT path FROM changed WHERE blob IS NULL))
         INSERT INTO indexed_files (bot_id, block, path, number, blob, passages) SELECT $1, $2, * FROM changed WHERE blob IS NOT NULL
         ON CONFLICT (bot_id, path) DO UPDATE SET blob = excluded.blob, passages = excluded.passages, block = excluded.block",
        bot.uuid(),
        block,
        each(files, |file| file.path.as_str()) as _,
        &each(files, |file| file.number),
        each(files, |file| file.current.map(String::from)) as _,
        passages,
    )
    .execute(&mut **tx)
    .await
    .map(drop)
}

#[derive(Debug, Clone)]
pub struct Indexed {
    pub path: MemoryPath,
    pub number: i64,
    pub blob: ObjectId,
    pub passages: i32,
}

pub async fn all(db: impl Executor<'_>, bot: BotId) -> Result<Vec<Indexed>> {
    sqlx::query!(
        "SELECT path, number, blob, passages FROM indexed_files WHERE bot_id = $1",
        bot.uuid()
    )
    .try_map(|row| {
        Ok(Indexed {
            path: checked(row.path)?,
            number: row.number,
            blob: checked(row.blob)?,
            passages: row.passages,
        })
    })
    .fetch_all(db)
    .await
}

/// When each of `paths` last changed.
pub async fn times(
    db: impl Executor<'_>,
    bot: BotId,
    paths: Vec<&str>,
) -> Result<Vec<(MemoryPath, DateTime<Utc>)>> {
    sqlx::query!(
        r#"SELECT p.path AS "path!", c.time FROM unnest($2::text[]) AS p(path), commits c
         WHERE c.bot_id = $1 AND c.seq = (SELECT max(seq) FROM commit_paths WHERE bot_id = $1 AND path = p.path)"#,
        bot.uuid(), paths as _,
    ).try_map(|row| Ok((checked(row.path)?, row.time))).fetch_all(db).await
}
