//! The search index: for each term, packed postings in a few rows.
//!
//! A row holds one block of documents, so that adding some rewrites only the last, and a common
//! term is read in a few rows however many documents hold it.

pub mod files;
pub mod messages;

use std::collections::BTreeSet;

use soulkeep_core::ids::BotId;
use soulkeep_core::search::Corpus;
use soulkeep_core::search::postings::{self, Batch, Size};

use crate::columns::each;
use crate::{Executor, Result, Tx};

/// A person's search reads only the blocks that hold something of theirs. Their files are few,
/// while their messages may be most of the bot's.
const BLOCK_PASSAGES: i64 = 256;
const BLOCK_MESSAGES: i64 = 4_096;
const TERMS_AT_A_TIME: usize = 2_000;

/// One bot's index of one corpus, locked until the transaction ends. Lock it before any session.
pub struct Index {
    bot: BotId,
    corpus: i16,
    /// Where the next batch goes.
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
        let size = if corpus == Corpus::Files { BLOCK_PASSAGES } else { BLOCK_MESSAGES };
        Ok(Self { bot, corpus: corpus as i16, block: (added / size) as i32 })
    }

    pub async fn add(&self, tx: &mut Tx, batch: &Batch) -> Result<()> {
        sqlx::query!(
            "INSERT INTO postings AS p (bot_id, corpus, block, term, packed) SELECT $1, $2, $3, * FROM unnest($4::text[], $5::bytea[])
             ON CONFLICT (bot_id, corpus, term, block) DO UPDATE SET packed = p.packed || excluded.packed",
            self.bot.uuid(),
            self.corpus,
            self.block,
            batch.postings.keys().map(String::as_str).collect::<Vec<_>>() as _,
            batch.postings.values().map(Vec::as_slice).collect::<Vec<_>>() as _,
        )
        .execute(&mut **tx)
        .await?;
        self.grow(tx, batch.size, 1).await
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

/// From `blocks`, or else from all.
pub async fn postings(
    db: impl Executor<'_>,
    bot: BotId,
    corpus: Corpus,
    terms: Vec<&str>,
    blocks: Option<BTreeSet<i32>>,
) -> Result<Vec<(String, Vec<u8>)>> {
    let mut runs: Vec<(i32, i32)> = Vec::from_iter(blocks.is_none().then_some((0, i32::MAX)));
    for block in blocks.into_iter().flatten() {
        match runs.last_mut().filter(|(_, last)| *last + 1 == block) {
            Some((_, last)) => *last = block,
            None => runs.push((block, block)),
        }
    }
    // One lookup for each term, whatever the planner believes of a table that has just been filled.
    sqlx::query!(
        r#"SELECT t.term AS "term!", p.packed FROM unnest($3::text[]) AS t(term), unnest($4::int[], $5::int[]) AS r(first, last), LATERAL (
             SELECT packed FROM postings WHERE bot_id = $1 AND corpus = $2 AND term = t.term AND block BETWEEN first AND last ORDER BY block
         ) p"#,
        bot.uuid(),
        corpus as i16,
        terms as _,
        &each(&runs, |run| run.0),
        &each(&runs, |run| run.1),
    )
    .map(|row| (row.term, row.packed))
    .fetch_all(db)
    .await
}

/// A session or a file that a search may see.
#[derive(Debug, Clone)]
pub struct Source {
    pub number: i64,
    pub documents: i32,
    pub blocks: Vec<i32>,
}
