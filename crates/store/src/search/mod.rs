//! The search index: for each term, packed postings in a few rows.
//!
//! A row holds one block of documents, so that adding some rewrites only the last, and a common
//! term is read in a few rows however many documents hold it.

pub mod embeddings;
pub mod files;
pub mod messages;
pub mod parts;

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::{BotId, MessageId, SessionId};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::search::Corpus;
use soulkeep_core::search::postings::{self, Batch, List, Size};

use crate::columns::each;
use crate::messages::Role;
use crate::{Executor, Result, Tx};

/// A person's search reads only the blocks that hold something of theirs. Their files are few, and
/// go into whichever block is being filled. Their messages come a few at a time among everyone's, so
/// they go into their scope's shard, and into a new block as that scope grows.
const BLOCK_PASSAGES: i64 = 256;
const BLOCK_MESSAGES: i64 = 16_384;
/// A power of two.
const SHARDS: i32 = 1_024;
const TERMS_AT_A_TIME: usize = 2_000;

/// A turn stores what it recalled as serialised here.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hit {
    pub snippet: String,
    /// When the message was said, or the file last changed.
    pub time: DateTime<Utc>,
    #[serde(flatten)]
    pub place: HitPlace,
}

impl Hit {
    pub fn session(&self) -> Option<SessionId> {
        match self.place {
            HitPlace::Message { session_id, .. } => Some(session_id),
            HitPlace::File { .. } => None,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum HitPlace {
    File { path: MemoryPath, line: usize },
    Message { session_id: SessionId, message_id: MessageId, role: Role, name: Option<String> },
}

/// One bot's index of one corpus, locked until the transaction ends. Lock it before any session.
pub struct Index {
    bot: BotId,
    corpus: i16,
    /// Where the next batch of files goes.
    pub block: i32,
}

impl Index {
    pub async fn lock(tx: &mut Tx, bot: BotId, corpus: Corpus) -> Result<Self> {
        let added = sqlx::query_scalar!(
            "INSERT INTO search_indexes AS i (bot_id, corpus) VALUES ($1, $2)
             ON CONFLICT (bot_id, corpus) DO UPDATE SET added = i.added RETURNING added",
            bot.uuid(),
            corpus as i16,
        )
        .fetch_one(&mut **tx)
        .await?;
        Ok(Self { bot, corpus: corpus as i16, block: (added / BLOCK_PASSAGES) as i32 })
    }

    /// Each batch has a block of its own.
    pub async fn add(&self, tx: &mut Tx, batches: &BTreeMap<i32, Batch>) -> Result<()> {
        let (mut rows, mut size) = (Vec::new(), Size::default());
        for (block, batch) in batches {
            rows.extend(batch.postings.iter().map(|(term, packed)| (*block, term, packed)));
            size += batch.size;
        }
        sqlx::query!(
            "INSERT INTO postings AS p (bot_id, corpus, block, term, packed) SELECT $1, $2, * FROM unnest($3::int[], $4::text[], $5::bytea[])
             ON CONFLICT (bot_id, corpus, term, block) DO UPDATE SET packed = p.packed || excluded.packed",
            self.bot.uuid(),
            self.corpus,
            &each(&rows, |row| row.0),
            each(&rows, |row| row.1.as_str()) as _,
            each(&rows, |row| row.2.as_slice()) as _,
        )
        .execute(&mut **tx)
        .await?;
        self.grow(tx, size, 1).await
    }

    /// Takes out `sources`, which lie in `blocks`. `batch` is their text, indexed once more.
    pub async fn remove(
        &self,
        tx: &mut Tx,
        batch: &Batch,
        sources: &[i64],
        blocks: &[i32],
    ) -> Result<()> {
        let terms: Vec<&str> = batch.postings.keys().map(String::as_str).collect();
        for terms in terms.chunks(TERMS_AT_A_TIME) {
            // Rows are taken out and put back, because a join with them may be planned as a walk of the whole index.
            let rows = sqlx::query!(
                "DELETE FROM postings WHERE ctid = ANY(ARRAY(
                     SELECT p.ctid FROM unnest($3::text[]) AS t(term),
                     LATERAL (SELECT ctid FROM postings WHERE bot_id = $1 AND corpus = $2 AND term = t.term AND block = ANY($4) ORDER BY block) p
                 )) RETURNING term, block, packed",
                self.bot.uuid(),
                self.corpus,
                terms as _,
                blocks,
            )
            .fetch_all(&mut **tx)
            .await?;
            let kept = rows
                .into_iter()
                .map(|row| (row.term, row.block, postings::without(&row.packed, sources)));
            let (terms, blocks, packed): (Vec<String>, Vec<i32>, Vec<Vec<u8>>) = kept.collect();
            sqlx::query!(
                "INSERT INTO postings (bot_id, corpus, term, block, packed)
                 SELECT $1, $2, * FROM unnest($3::text[], $4::int[], $5::bytea[]) AS k(term, block, packed) WHERE packed <> ''",
                self.bot.uuid(),
                self.corpus,
                &terms,
                &blocks,
                &packed,
            )
            .execute(&mut **tx)
            .await?;
        }
        self.remove_embeddings(tx, sources).await?;
        self.grow(tx, batch.size, -1).await
    }

    async fn grow(&self, tx: &mut Tx, size: Size, sign: i64) -> Result<()> {
        sqlx::query!(
            "UPDATE search_indexes SET documents = documents + $3, words = words + $4, added = added + greatest($3, 0)
             WHERE bot_id = $1 AND corpus = $2",
            self.bot.uuid(),
            self.corpus,
            sign * size.documents,
            sign * size.words,
        )
        .execute(&mut **tx)
        .await
        .map(drop)
    }
}

pub async fn size(db: impl Executor<'_>, bot: BotId, corpus: Corpus) -> Result<Size> {
    let size = sqlx::query_as!(
        Size,
        "SELECT documents, words FROM search_indexes WHERE bot_id = $1 AND corpus = $2",
        bot.uuid(),
        corpus as i16
    );
    Ok(size.fetch_optional(db).await?.unwrap_or_default())
}

/// From all of the index.
pub async fn postings(
    db: impl Executor<'_>,
    bot: BotId,
    corpus: Corpus,
    terms: Vec<&str>,
) -> Result<Vec<List>> {
    // One lookup for each term, whatever the planner believes of a table that has just been filled.
    sqlx::query!(
        r#"SELECT t.term AS "term!", p.packed FROM unnest($3::text[]) AS t(term), LATERAL (
             SELECT packed FROM postings WHERE bot_id = $1 AND corpus = $2 AND term = t.term ORDER BY block
         ) p"#,
        bot.uuid(),
        corpus as i16,
        terms as _,
    )
    .map(|row| (row.term, row.packed))
    .fetch_all(db)
    .await
}
