//! The origin of each bot's memory: git objects, the head, and the head's files.

use soulkeep_core::history::{FileEntry, GitObject, ObjectId, ObjectKind, Origin, Push};
use soulkeep_core::ids::BotId;
use soulkeep_core::scan::Screening;
use soulkeep_core::warning::Warning;
use sqlx::types::Json;
use uuid::Uuid;

use crate::columns::{checked, each};
use crate::compose::compose;
use crate::{Executor, Result, Tx, commits, screening};

/// A bot's memory, as of one moment.
pub struct Head {
    pub origin: Origin,
    pub files: Vec<FileEntry>,
    pub screening: Screening,
}

/// If the head is still `known`, its files are not read.
pub async fn head(
    db: impl Executor<'_>,
    bot: BotId,
    known: Option<ObjectId>,
) -> Result<Option<Head>> {
    let row = sqlx::query!(
        r#"SELECT head, version,
             ARRAY(SELECT (path, blob, bytes) FROM files WHERE bot_id = $1 AND head IS DISTINCT FROM $2) AS "files!: Vec<(String, String, i64)>",
             ARRAY(SELECT (digest, trusted_by IS NOT NULL) FROM screened_content WHERE bot_id = $1) AS "screened!: Vec<(String, bool)>"
         FROM bots WHERE id = $1"#,
        bot.uuid(),
        known.map(String::from),
    )
    .fetch_optional(db)
    .await?;
    let Some(row) = row else { return Ok(None) };
    let entry = |(path, blob, bytes): (String, String, i64)| {
        Ok(FileEntry { path: checked(path)?, blob: checked(blob)?, bytes: bytes.unsigned_abs() })
    };
    Ok(Some(Head {
        origin: Origin { head: checked(row.head)?, version: row.version },
        files: row.files.into_iter().map(entry).collect::<Result<_>>()?,
        screening: screening::of(row.screened),
    }))
}

pub async fn blobs(
    db: impl Executor<'_>,
    bot: BotId,
    ids: &[ObjectId],
) -> Result<Vec<(ObjectId, Vec<u8>)>> {
    sqlx::query!(
        "SELECT id, data FROM git_objects WHERE bot_id = $1 AND id = ANY($2)",
        bot.uuid(),
        &each(ids, ObjectId::to_string)
    )
    .try_map(|row| Ok((checked(row.id)?, row.data)))
    .fetch_all(db)
    .await
}

/// How far a clone has read the objects that it lacks.
pub struct Download {
    after: (i64, String),
    until: i64,
}

impl Download {
    pub fn between(have: i64, want: i64) -> Self {
        Self { after: (have + 1, String::new()), until: want }
    }

    /// The next objects, bounded in number and bytes. Empty at the end.
    pub async fn next_page(&mut self, db: impl Executor<'_>, bot: BotId) -> Result<Vec<GitObject>> {
        let rows = sqlx::query!(
            "SELECT version, id, kind, data FROM (
                 SELECT version, id, kind, data, sum(octet_length(data)) OVER (ORDER BY version, id) - octet_length(data) AS earlier
                 FROM git_objects WHERE bot_id = $1 AND (version, id) > ($2, $3) AND version <= $4
                 ORDER BY version, id LIMIT 5000
             ) page WHERE earlier < 16000000 ORDER BY version, id",
            bot.uuid(),
            self.after.0,
            self.after.1,
            self.until,
        )
        .fetch_all(db)
        .await?;
        if let Some(last) = rows.last() {
            self.after = (last.version, last.id.clone());
        }
        let objects = rows.into_iter().map(|row| {
            let kind = match row.kind {
                1 => ObjectKind::Commit,
                2 => ObjectKind::Tree,
                _ => ObjectKind::Blob,
            };
            Ok(GitObject { id: checked(row.id)?, kind, data: row.data })
        });
        objects.collect()
    }
}

/// A push, and what was learnt from reading the files that it writes.
pub struct PendingPush {
    pub push: Push,
    /// One for each of `push.written`.
    pub warnings: Vec<Option<Warning>>,
}

const OBJECTS_AT_A_TIME: usize = 200;

macro_rules! insert_objects {
    ($condition:literal => $($then:tt)*) => {
        compose!(@ [
            "INSERT INTO git_objects (bot_id, version, id, kind, data)
             SELECT $1, $2, * FROM unnest($3::text[], $4::smallint[], $5::bytea[])",
            $condition,
            " ON CONFLICT DO NOTHING"
        ] $($then)*)
    };
}

/// Moves the head if the origin is still at `version`. `None` if another write came first.
pub async fn push(
    tx: &mut Tx,
    bot: BotId,
    version: i64,
    PendingPush { push, warnings }: &PendingPush,
) -> Result<Option<Origin>> {
    let (commits, paths) = commits::index_rows(&push.commits);
    let (first, rest) = push.objects.split_at(push.objects.len().min(OBJECTS_AT_A_TIME));
    let origin = Origin { head: push.head, version: version + 1 };
    let (ids, kinds, data) = object_columns(first);
    let moved = compose!(
        [
            "WITH moved AS (
             UPDATE bots SET head = $6, version = $2, commit_count = commit_count + jsonb_array_length($7)
             WHERE id = $1 AND version = $2::bigint - 1 RETURNING commit_count - jsonb_array_length($7) AS before
         ), objects AS (",
            insert_objects!(" WHERE EXISTS (SELECT FROM moved)"),
            "), removed AS (DELETE FROM files WHERE bot_id = $1 AND path = ANY($9) AND EXISTS (SELECT FROM moved)),
         written AS (
             INSERT INTO files (bot_id, path, blob, bytes, warning)
             SELECT $1, f.* FROM moved, unnest($10::text[], $11::text[], $12::bigint[], $13::jsonb[]) f
             ON CONFLICT (bot_id, path) DO UPDATE SET blob = excluded.blob, bytes = excluded.bytes, warning = excluded.warning
         ), paths AS (
             INSERT INTO commit_paths (bot_id, seq, path, renamed_from, blob, bytes, earlier)
             SELECT $1, before + n, path, renamed_from, blob, bytes, earlier
             FROM moved, jsonb_to_recordset($8) AS p(n bigint, path text, renamed_from text, blob text, bytes bigint, earlier text[])
         ), listed AS (
             INSERT INTO commits (bot_id, seq, id, time, message, cause)
             SELECT $1, before + n, id, to_timestamp(time), message, cause
             FROM moved, jsonb_to_recordset($7) AS c(n bigint, id text, time bigint, message text, cause jsonb)
         ) SELECT FROM moved"
        ],
        bot.uuid(),
        origin.version,
        &ids,
        &kinds,
        data as _,
        push.head.to_string(),
        commits,
        paths,
        each(&push.removed, |path| path.as_str()) as _,
        each(&push.written, |file| file.path.as_str()) as _,
        &each(&push.written, |file| file.blob.to_string()),
        &each(&push.written, |file| file.bytes as i64),
        each(warnings, |warning| warning.as_ref().map(Json)) as _,
    )
    .execute(&mut **tx)
    .await?;
    if moved.rows_affected() == 0 {
        return Ok(None);
    }
    for objects in rest.chunks(OBJECTS_AT_A_TIME) {
        let (ids, kinds, data) = object_columns(objects);
        compose!([insert_objects!("")], bot.uuid(), origin.version, &ids, &kinds, data as _)
            .execute(&mut **tx)
            .await?;
    }
    Ok(Some(origin))
}

fn object_columns(objects: &[GitObject]) -> (Vec<String>, Vec<i16>, Vec<&[u8]>) {
    objects
        .iter()
        .map(|object| (object.id.to_string(), object.kind as i16, &*object.data))
        .collect()
}

/// About the files of the head whose text rests on a guess.
pub async fn file_warnings(db: impl Executor<'_>, bot: BotId) -> Result<Vec<Warning>> {
    let rows = sqlx::query_scalar!(
        r#"SELECT warning AS "warning!: Json<Warning>" FROM files
         WHERE bot_id = $1 AND warning IS NOT NULL"#,
        bot.uuid(),
    )
    .fetch_all(db)
    .await?;
    Ok(rows.into_iter().map(|row| row.0).collect())
}

pub async fn record_events(tx: &mut Tx, bot: BotId, events: &[Warning]) -> Result<()> {
    for event in events {
        sqlx::query!(
            "INSERT INTO memory_events (id, bot_id, warning) VALUES ($1, $2, $3)",
            Uuid::now_v7(),
            bot.uuid(),
            Json(event) as _,
        )
        .execute(&mut **tx)
        .await?;
    }
    Ok(())
}

/// The last week's, newest first.
pub async fn recent_events(db: impl Executor<'_>, bot: BotId) -> Result<Vec<Warning>> {
    let rows = sqlx::query_scalar!(
        r#"SELECT warning AS "warning: Json<Warning>" FROM memory_events
         WHERE bot_id = $1 AND time > now() - interval '7 days' ORDER BY id DESC LIMIT 50"#,
        bot.uuid(),
    )
    .fetch_all(db)
    .await?;
    Ok(rows.into_iter().map(|row| row.0).collect())
}

pub async fn prune_events(db: impl Executor<'_>) -> Result<()> {
    sqlx::query!("DELETE FROM memory_events WHERE time < now() - interval '7 days'")
        .execute(db)
        .await
        .map(drop)
}
