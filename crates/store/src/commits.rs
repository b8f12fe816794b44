//! The index of commits and of the paths that each one changed.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::json;
use soulkeep_core::history::{Cause, NewCommit, ObjectId};
use soulkeep_core::path::MemoryPath;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Executor, Result, Tx};

#[derive(Debug, Clone, Serialize, ToSchema, sqlx::FromRow)]
pub struct Commit {
    #[serde(skip)]
    pub seq: i64,
    #[sqlx(try_from = "String")]
    pub id: ObjectId,
    pub time: DateTime<Utc>,
    pub message: String,
    pub paths: Vec<String>,
    #[serde(flatten)]
    #[sqlx(json)]
    pub cause: Cause,
}

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT seq, id, time, message, cause,
                 ARRAY(SELECT path FROM commit_paths p WHERE p.bot_id = c.bot_id AND p.seq = c.seq ORDER BY path) AS paths
             FROM commits c WHERE bot_id = $1 ",
            $rest
        )
    };
}

pub(crate) async fn index(
    tx: &mut Tx,
    bot: Uuid,
    first_seq: i64,
    commits: &[NewCommit],
) -> Result<()> {
    let (mut rows, mut paths) = (Vec::new(), Vec::new());
    for (seq, commit) in (first_seq..).zip(commits) {
        rows.push(json!({"seq": seq, "id": commit.id, "time": commit.time.timestamp(), "message": commit.message, "cause": commit.cause}));
        paths.extend(commit.changes.iter().map(|change| {
            json!({"seq": seq, "path": change.path, "renamed_from": change.renamed_from, "blob": change.blob, "bytes": change.bytes, "earlier": change.earlier})
        }));
    }
    sqlx::query(
        "WITH paths AS (
             INSERT INTO commit_paths (bot_id, seq, path, renamed_from, blob, bytes, earlier)
             SELECT $1, * FROM jsonb_to_recordset($3) AS p(seq bigint, path text, renamed_from text, blob text, bytes bigint, earlier text[])
         )
         INSERT INTO commits (bot_id, seq, id, time, message, cause)
         SELECT $1, seq, id, to_timestamp(time), message, cause
         FROM jsonb_to_recordset($2) AS c(seq bigint, id text, time bigint, message text, cause jsonb)",
    )
    .bind(bot)
    .bind(serde_json::Value::from(rows))
    .bind(serde_json::Value::from(paths))
    .execute(&mut **tx)
    .await
    .map(drop)
}

/// Newest first.
pub async fn list(
    db: impl Executor<'_>,
    bot: Uuid,
    path: Option<&MemoryPath>,
    before: Option<i64>,
    limit: i64,
) -> Result<Vec<Commit>> {
    let sql = match path {
        None => select!("AND seq < $2 ORDER BY seq DESC LIMIT $3"),
        Some(_) => select!(
            "AND seq IN (SELECT seq FROM commit_paths WHERE bot_id = $1 AND path = $4 AND seq < $2 ORDER BY seq DESC LIMIT $3) ORDER BY seq DESC"
        ),
    };
    sqlx::query_as(sql)
        .bind(bot)
        .bind(before.unwrap_or(i64::MAX))
        .bind(limit)
        .bind(path.map(MemoryPath::as_str))
        .fetch_all(db)
        .await
}
