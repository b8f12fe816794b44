//! Embeddings: the model that they are of, what still lacks one, and reading them by part.

use std::time::Duration;

use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::BotId;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::search::meaning::Vector;
use soulkeep_core::search::{Corpus, Place};
use uuid::Uuid;

use super::Index;
use crate::columns::{checked, each};
use crate::{Executor, Result, Tx};

/// Makes `name` the model, and drops the embeddings of any other.
pub async fn adopt(tx: &mut Tx, name: &str) -> Result<()> {
    let changed = sqlx::query!(
        "INSERT INTO embedding_model AS m (name) VALUES ($1)
         ON CONFLICT (is_only) DO UPDATE SET name = $1, lease_until = now() WHERE m.name <> $1",
        name,
    );
    if changed.execute(&mut **tx).await?.rows_affected() == 1 {
        sqlx::query!(
            "WITH messages AS (UPDATE sessions SET embedded = 0 WHERE embedded > 0),
             files AS (UPDATE indexed_files SET embedded = 0 WHERE embedded > 0)
             DELETE FROM embeddings"
        )
        .execute(&mut **tx)
        .await?;
    }
    Ok(())
}

/// False if another server is at work, or has since adopted another model.
pub async fn claim(
    db: impl Executor<'_>,
    name: &str,
    server: Uuid,
    lease: Duration,
) -> Result<bool> {
    let claimed = sqlx::query!(
        "UPDATE embedding_model SET server_id = $2, lease_until = now() + $3 * interval '1 second'
         WHERE name = $1 AND (server_id = $2 OR lease_until <= now())",
        name,
        server,
        lease.as_secs_f64(),
    );
    Ok(claimed.execute(db).await?.rows_affected() == 1)
}

/// The first bot after `after` that has something to embed.
pub async fn next_bot(db: impl Executor<'_>, after: BotId) -> Result<Option<BotId>> {
    sqlx::query_scalar!(
        "SELECT least(
             (SELECT bot_id FROM sessions WHERE unembedded AND bot_id > $1 ORDER BY bot_id LIMIT 1),
             (SELECT bot_id FROM indexed_files WHERE embedded < passages AND bot_id > $1 ORDER BY bot_id LIMIT 1),
             (SELECT bot_id FROM unindexed_files WHERE bot_id > $1 ORDER BY bot_id LIMIT 1))",
        after.uuid(),
    )
    .fetch_one(db)
    .await
    .map(|bot| bot.map(BotId::from))
}

/// How many of a bot's messages and passages are done, and how many wait. `None` if the embeddings
/// are of another model.
pub async fn progress(db: impl Executor<'_>, bot: BotId, name: &str) -> Result<Option<(i64, i64)>> {
    sqlx::query!(
        r#"SELECT coalesce(sum(done), 0)::bigint AS "done!", coalesce(sum(total - done), 0)::bigint AS "waiting!" FROM (
             SELECT embedded AS done, said AS total FROM sessions WHERE bot_id = $1
             UNION ALL SELECT embedded, passages FROM indexed_files WHERE bot_id = $1
             UNION ALL SELECT 0, 1 FROM unindexed_files WHERE bot_id = $1
         ) sources HAVING (SELECT name = $2 FROM embedding_model)"#,
        bot.uuid(),
        name,
    )
    .map(|row| (row.done, row.waiting))
    .fetch_optional(db)
    .await
}

/// A message or a passage that has not been embedded.
pub struct Document {
    pub part: String,
    pub place: Place,
    /// Of a passage's file.
    pub blob: Option<ObjectId>,
    /// Empty if it is to get no embedding.
    pub text: String,
    /// Unless it is only a person's id.
    pub speaker: Option<String>,
    pub vector: Option<Vector>,
}

/// Each session's in order, and only the start of a long one.
pub async fn next_messages(
    db: impl Executor<'_>,
    bot: BotId,
    most: usize,
) -> Result<Vec<Document>> {
    sqlx::query!(
        r#"SELECT circle, number, ordinal AS "ordinal!", text AS "text!", CASE WHEN circle <> 'person:' || name THEN name END AS speaker FROM
         (SELECT id, circle, number, embedded FROM sessions WHERE bot_id = $1 AND unembedded LIMIT $2) s, LATERAL (
             SELECT ordinal, name, CASE WHEN refused OR hidden IS NOT NULL THEN '' ELSE left(text, 2000) END AS text
             FROM messages WHERE session_id = s.id AND ordinal >= s.embedded ORDER BY ordinal LIMIT $2
         ) m ORDER BY number, ordinal LIMIT $2"#,
        bot.uuid(),
        most as i64,
    )
    .map(|row| Document {
        part: row.circle,
        place: Place { source: row.number, position: row.ordinal },
        blob: None,
        text: row.text,
        speaker: row.speaker,
        vector: None,
    })
    .fetch_all(db)
    .await
}

/// Files, each with its first passage that has not been embedded.
pub async fn next_files(
    db: impl Executor<'_>,
    bot: BotId,
    most: usize,
) -> Result<Vec<(MemoryPath, ObjectId, Place)>> {
    sqlx::query!(
        "SELECT path, blob, number, embedded FROM indexed_files WHERE bot_id = $1 AND embedded < passages LIMIT $2",
        bot.uuid(),
        most as i64,
    )
    .try_map(|row| {
        let place = Place { source: row.number, position: row.embedded };
        Ok((checked(row.path)?, checked(row.blob)?, place))
    })
    .fetch_all(db)
    .await
}

impl Index {
    /// Passes over a session or a file that has changed or gone since `done` was read.
    pub async fn add_embeddings(&self, tx: &mut Tx, model: &str, done: &[Document]) -> Result<()> {
        sqlx::query!(
            "WITH done AS (
                 SELECT * FROM unnest($4::text[], $5::bigint[], $6::int[], $7::text[], $8::bytea[]) AS d(part, source, position, blob, vector)
                 WHERE EXISTS (SELECT FROM embedding_model WHERE name = $3 FOR SHARE)
             ), runs AS (SELECT source, blob, min(position) AS first, max(position) + 1 AS upto FROM done GROUP BY source, blob),
             locked AS (SELECT id FROM sessions WHERE $2::smallint = 2 AND number = ANY($5) ORDER BY id FOR NO KEY UPDATE),
             messages AS (
                 UPDATE sessions SET embedded = upto FROM runs
                 WHERE id = ANY(ARRAY(SELECT id FROM locked)) AND number = source AND embedded = first RETURNING source
             ), files AS (
                 UPDATE indexed_files i SET embedded = upto FROM runs
                 WHERE $2 = 1 AND number = ANY($5) AND number = source AND embedded = first AND i.blob = runs.blob RETURNING source
             )
             INSERT INTO embeddings (bot_id, corpus, part, source, position, vector)
             SELECT $1, $2, part, source, position, vector FROM done
             WHERE vector IS NOT NULL AND source IN (SELECT source FROM messages UNION ALL SELECT source FROM files)",
            self.bot.uuid(),
            self.corpus,
            model,
            each(done, |it| it.part.as_str()) as _,
            &each(done, |it| it.place.source),
            &each(done, |it| it.place.position),
            each(done, |it| it.blob.map(String::from)) as _,
            each(done, |it| it.vector.as_ref().map(Vector::bytes)) as _,
        )
        .execute(&mut **tx)
        .await
        .map(drop)
    }

    pub(super) async fn remove_embeddings(&self, tx: &mut Tx, sources: &[i64]) -> Result<()> {
        sqlx::query!(
            "DELETE FROM embeddings WHERE source = ANY($1) AND corpus + 0 = $2",
            sources,
            i32::from(self.corpus)
        )
        .execute(&mut **tx)
        .await
        .map(drop)
    }
}

pub struct Embedding {
    pub id: i64,
    pub place: Place,
    pub vector: Vector,
}

/// The newest of those past `after`, newest first. Without a `part`, of the whole corpus.
pub async fn newest(
    db: impl Executor<'_>,
    (bot, corpus, part): (BotId, Corpus, Option<&str>),
    model: &str,
    after: i64,
    most: usize,
) -> Result<Vec<Embedding>> {
    sqlx::query!(
        r#"SELECT id AS "id!", source AS "source!", position AS "position!", vector AS "vector!" FROM (
             (SELECT * FROM embeddings WHERE bot_id = $1 AND corpus = $2 AND part = $3 AND id > $5 ORDER BY id DESC LIMIT $6)
             UNION ALL
             (SELECT * FROM embeddings WHERE $3 IS NULL AND bot_id = $1 AND corpus = $2 AND position >= 0 AND id > $5 ORDER BY id DESC LIMIT $6)
         ) found WHERE (SELECT name = $4 FROM embedding_model)"#,
        bot.uuid(),
        corpus as i16,
        part,
        model,
        after,
        most as i64,
    )
    .map(|row| Embedding {
        id: row.id,
        place: Place { source: row.source, position: row.position },
        vector: Vector::from_bytes(row.vector),
    })
    .fetch_all(db)
    .await
}
