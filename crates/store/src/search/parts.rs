//! The parts of an index, and the one statement that gives all that a session's search ranks.

use soulkeep_core::access::Scope;
use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::{BotId, SessionId};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::search::postings::{List, Size};
use soulkeep_core::search::{Corpus, Place};
use soulkeep_core::selection::Selection;

use super::{Index, SHARDS};
use crate::columns::{checked, checked_nullable, each};
use crate::files::ranges;
use crate::{Executor, Result, Tx};

/// Past these, what is not in the index is not handed out, and must be indexed first.
const MOST_MESSAGES: i64 = 2_000;
const MOST_BYTES: i64 = 1 << 20;
pub const MOST_FILES: usize = 32;

impl Index {
    /// Works out again what the index holds of `parts`.
    pub async fn refresh(&self, tx: &mut Tx, parts: &[String]) -> Result<()> {
        sqlx::query!(
            "WITH fresh AS (
                 SELECT part, sources, documents, ARRAY(SELECT DISTINCT unnest(blocks)) AS blocks
                 FROM (SELECT DISTINCT unnest($3::text[]) AS part) p, LATERAL (
                     SELECT array_agg(number ORDER BY number) FILTER (WHERE is_first) AS sources,
                         sum(documents) FILTER (WHERE is_first) AS documents, array_agg(block) AS blocks
                     FROM (
                         SELECT number, indexed AS documents, block, n = 1 AS is_first
                         FROM sessions, unnest(blocks) WITH ORDINALITY AS b(block, n)
                         WHERE $2::smallint = 2 AND bot_id = $1 AND circle = p.part
                         UNION ALL
                         SELECT number, passages, block, true FROM indexed_files WHERE $2 = 1 AND bot_id = $1 AND part = p.part
                     ) held
                 ) summed
             ), emptied AS (
                 DELETE FROM search_parts WHERE bot_id = $1 AND corpus = $2 AND part = ANY(ARRAY(SELECT part FROM fresh WHERE sources IS NULL))
             )
             INSERT INTO search_parts (bot_id, corpus, part, sources, documents, blocks) SELECT $1, $2, * FROM fresh WHERE sources IS NOT NULL
             ON CONFLICT (bot_id, corpus, part) DO UPDATE SET sources = excluded.sources, documents = excluded.documents, blocks = excluded.blocks",
            self.bot.uuid(),
            self.corpus,
            parts,
        )
        .execute(&mut **tx)
        .await
        .map(drop)
    }
}

pub struct Reading<'a> {
    pub bot: BotId,
    pub terms: Vec<&'a str>,
    /// `None` for no messages.
    pub scope: Option<&'a Scope>,
    /// Empty for no files.
    pub file_parts: &'a [String],
    pub selection: &'a Selection,
    /// A session whose model has its transcript from this seq on.
    pub in_context: Option<(SessionId, i64)>,
    /// For some sessions, the first message whose text the caller lacks.
    pub at_hand: &'a [Place],
    /// The commonest terms are left out once the others have this many bytes of postings, and
    /// more on a large bot, where a block holds other scopes' too.
    pub posting_bytes: i32,
}

/// As of one moment.
pub struct Read {
    pub files: Indexed,
    pub messages: Indexed,
    /// The first message of the session `in_context` that its model has.
    pub known_from: Option<Place>,
    pub waiting_sessions: Vec<WaitingSession>,
    /// Those of their messages that are not `at_hand`, unless they are too many.
    pub waiting_messages: Vec<(Place, String)>,
    /// Over [`MOST_FILES`] if there are more.
    pub waiting_files: Vec<WaitingFile>,
}

#[derive(Default)]
pub struct Indexed {
    pub lists: Vec<List>,
    /// The visible ones, sorted.
    pub sources: Vec<i64>,
    pub documents: i64,
    pub whole: Size,
}

pub struct WaitingSession {
    pub number: i64,
    /// The messages that the index lacks, less those that the model has.
    pub positions: std::ops::Range<i32>,
}

pub struct WaitingFile {
    pub path: MemoryPath,
    /// `None` if it is gone.
    pub blob: Option<ObjectId>,
    pub bytes: i64,
    /// Under which the index has an earlier version.
    pub number: Option<i64>,
}

type FileRow = (String, Option<String>, Option<i64>, Option<i64>);

pub async fn read(db: impl Executor<'_>, reading: Reading<'_>) -> Result<Read> {
    let (firsts, lasts) = ranges(reading.selection);
    let row = sqlx::query!(
        r#"WITH parts AS MATERIALIZED (
             SELECT p.* FROM (SELECT 2::smallint AS corpus, $3::text AS part UNION ALL SELECT 1::smallint, unnest($4::text[])) wanted,
             LATERAL (SELECT corpus, sources, blocks, documents FROM search_parts WHERE bot_id = $1 AND corpus = wanted.corpus AND part = wanted.part LIMIT 1) p
         ), lists AS (
             SELECT corpus, t.term, packed, room, sum(octet_length(packed)) OVER (PARTITION BY corpus, t.term) AS size FROM (
                 SELECT corpus, array_agg(DISTINCT block) AS blocks,
                     $11::int + (SELECT documents * 100 / $12::int FROM search_indexes WHERE bot_id = $1 AND corpus = parts.corpus) AS room
                 FROM parts, unnest(blocks) AS block GROUP BY corpus
             ) b, unnest($2::text[]) AS t(term),
             LATERAL (SELECT packed FROM postings WHERE bot_id = $1 AND corpus = b.corpus AND term = t.term AND block = ANY(b.blocks) OFFSET 0) p
         ), own AS MATERIALIZED (
             SELECT number, greatest((SELECT -min(seq)::int FROM messages WHERE session_id = $7), coalesce(
                 (SELECT ordinal FROM messages WHERE session_id = $7 AND seq >= $8 AND ordinal + 1 > 0 ORDER BY seq LIMIT 1),
                 (SELECT min(ordinal + 0) FROM messages WHERE session_id = $7 AND seq IS NULL), said)) AS known_from
             FROM sessions WHERE id = $7
         ), waiting AS MATERIALIZED (
             SELECT id, number, indexed, least(said, (SELECT known_from FROM own WHERE number = s.number)) AS upto
             FROM sessions s WHERE bot_id = $1 AND circle COLLATE "C" = $3 AND unindexed LIMIT $13
         ), unseen AS MATERIALIZED (
             SELECT number, ordinal, text FROM waiting w, greatest(indexed, ($10::int[])[array_position($9::bigint[], number)]) AS first,
             LATERAL (SELECT ordinal, text FROM messages WHERE first < upto AND session_id = w.id AND ordinal < upto AND ordinal >= first OFFSET 0) m
             LIMIT $13
         )
         SELECT ARRAY(
                 SELECT (corpus, term, packed) FROM (
                     SELECT *, sum(octet_length(packed)) OVER (PARTITION BY corpus ORDER BY size, term) AS upto FROM lists
                 ) ranked WHERE upto <= room OR upto = size
             ) AS "lists!: Vec<(i16, String, Vec<u8>)>",
             ARRAY(SELECT unnest(sources) FROM parts WHERE corpus = 1) AS "file_sources!",
             (SELECT sources FROM parts WHERE corpus = 2) AS message_sources,
             ARRAY(
                 SELECT (corpus, (SELECT sum(documents)::bigint FROM parts WHERE corpus = i.corpus), documents, words) FROM search_indexes i WHERE bot_id = $1
             ) AS "sizes!: Vec<(i16, Option<i64>, i64, i64)>",
             ARRAY(SELECT (number, known_from) FROM own) AS "own!: Vec<(i64, i32)>",
             ARRAY(SELECT (number, indexed, upto) FROM waiting) AS "sessions!: Vec<(i64, i32, i32)>",
             ARRAY(
                 SELECT (number, ordinal, text) FROM unseen WHERE (SELECT count(*) < $13 AND sum(octet_length(text)) <= $14 FROM unseen)
             ) AS "messages!: Vec<(i64, i32, String)>",
             ARRAY(
                 SELECT (u.path, blob, bytes::bigint, (SELECT number FROM indexed_files WHERE bot_id = $1 AND path = u.path))
                 FROM unnest($5::text[], $6::text[]) AS r(first, last)
                 CROSS JOIN LATERAL (SELECT person, path FROM unindexed_files WHERE bot_id = $1 AND person BETWEEN first AND last LIMIT $15) u
                 LEFT JOIN LATERAL (SELECT blob, bytes FROM files WHERE bot_id = $1 AND person = u.person AND path = u.path LIMIT 1) f ON true
                 WHERE cardinality($4) > 0
             ) AS "files!: Vec<FileRow>""#,
        reading.bot.uuid(),
        reading.terms as _,
        reading.scope.map(Scope::to_string),
        reading.file_parts,
        firsts as _,
        lasts as _,
        reading.in_context.map(|(session, _)| session.uuid()),
        reading.in_context.map(|(_, seq)| seq),
        &each(reading.at_hand, |place| place.source),
        &each(reading.at_hand, |place| place.position),
        reading.posting_bytes,
        SHARDS,
        MOST_MESSAGES,
        MOST_BYTES,
        MOST_FILES as i64 + 1,
    )
    .fetch_one(db)
    .await?;

    let of = |sources: Vec<i64>| Indexed { sources, ..Indexed::default() };
    let (mut files, mut messages) =
        (of(row.file_sources), of(row.message_sources.unwrap_or_default()));
    files.sources.sort_unstable();
    for (corpus, term, packed) in row.lists {
        let indexed = if corpus == Corpus::Files as i16 { &mut files } else { &mut messages };
        indexed.lists.push((term, packed));
    }
    for (corpus, visible, documents, words) in row.sizes {
        let indexed = if corpus == Corpus::Files as i16 { &mut files } else { &mut messages };
        (indexed.documents, indexed.whole) = (visible.unwrap_or(0), Size { documents, words });
    }
    let place = |(source, position)| Place { source, position };
    let session = |(number, from, upto)| WaitingSession { number, positions: from..upto };
    let message = |(source, position, text)| (Place { source, position }, text);
    let file = |(path, blob, bytes, number): FileRow| {
        let (path, blob) = (checked(path)?, checked_nullable(blob)?);
        Ok(WaitingFile { path, blob, bytes: bytes.unwrap_or(0), number })
    };
    Ok(Read {
        files,
        messages,
        known_from: row.own.first().copied().map(place),
        waiting_sessions: row.sessions.into_iter().map(session).collect(),
        waiting_messages: row.messages.into_iter().map(message).collect(),
        waiting_files: row.files.into_iter().map(file).collect::<Result<_>>()?,
    })
}
