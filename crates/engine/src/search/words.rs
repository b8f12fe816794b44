//! Ranking by words: the index's postings, together with those of what it does not have yet.

use std::sync::Arc;

use soulkeep_core::quota;
use soulkeep_core::search::postings::Unindexed;
use soulkeep_core::search::rank::{Ranked, View, rank};
use soulkeep_core::search::{Corpus, Place, Query};
use soulkeep_core::selection::Selection;
use soulkeep_store::search::parts::{self, Indexed, Read, Reading};
use soulkeep_store::search::{self as index};

use super::unindexed::{Messages, UnindexedFile, are_few};
use super::{Request, Search, Searcher, compute};
use crate::Result;

/// Bounds the time of a recall. It leaves out words that some thousands of messages have.
const RECALL_POSTING_BYTES: i32 = 20 << 10;
/// Among a few messages about one thing, its name would not look rare.
const RECALL_DOCUMENTS: i64 = 200;
/// Postings are ranked about this much faster than text is read.
const POSTINGS_ARE_FASTER: usize = 10;

#[derive(Default)]
pub struct ByWords {
    /// A source below zero is in `unindexed`, from -1 down.
    pub files: Vec<Ranked>,
    pub messages: Vec<Ranked>,
    pub unindexed: Vec<UnindexedFile>,
    /// The files that the index has in an earlier version.
    pub outdated: Vec<i64>,
    /// The first message of the session that its model has.
    pub known_from: Option<Place>,
    pub is_project_cut: bool,
}

impl Search {
    pub(super) async fn by_words(&self, request: Request<'_>) -> Result<ByWords> {
        match request.searcher {
            Some(searcher) => self.by_words_as(searcher, request).await,
            None => Ok(ByWords {
                files: self.rank_all(request, Corpus::Files).await?,
                messages: self.rank_all(request, Corpus::Messages).await?,
                ..ByWords::default()
            }),
        }
    }

    async fn rank_all(&self, request: Request<'_>, corpus: Corpus) -> Result<Vec<Ranked>> {
        let Request { bot, query, .. } = request;
        match corpus {
            _ if !request.covers(corpus) => return Ok(Vec::new()),
            Corpus::Files => self.index_files(bot, &Selection::Everyone).await?,
            Corpus::Messages => self.index_messages(bot.id).await?,
        }
        let lists = index::postings(&self.db, bot.id, corpus, query.terms().collect()).await?;
        let (whole, query) = (index::size(&self.db, bot.id, corpus).await?, Arc::clone(query));
        compute(usize::MAX, move || {
            let view = View { corpus, visible: &|_| i32::MAX, documents: whole.documents, whole };
            rank(&query, &lists, &view, quota::SEARCH_HITS)
        })
        .await
    }

    async fn by_words_as(&self, searcher: &Searcher<'_>, request: Request<'_>) -> Result<ByWords> {
        let (read, waiting) = self.read_index(searcher, request).await?;
        let Read { files, messages, known_from, waiting_sessions, waiting_files, .. } = read;
        let outdated = Vec::from_iter(waiting_files.iter().filter_map(|file| file.number));
        let mut unindexed = self.unindexed_files(request, waiting_files).await?;
        let mut is_project_cut = false;
        if let Some(project) = searcher.project.filter(|_| request.covers(Corpus::Files)) {
            is_project_cut = self.add_project(request.bot, project, &mut unindexed).await?;
        }
        let postings = files.lists.iter().chain(&messages.lists).map(|(_, bytes)| bytes.len());
        let documents = waiting.len() + unindexed.iter().map(|it| it.passages.len()).sum::<usize>();
        let work = postings.sum::<usize>() / POSTINGS_ARE_FASTER
            + documents * request.query.terms().count() / POSTINGS_ARE_FASTER;
        let (query, is_recall) = (Arc::clone(request.query), request.is_recall);
        compute(work, move || {
            let ranker = Ranker { query: &query, is_recall };
            let passages = (1..).zip(&unindexed).flat_map(|(source, file): (i64, _)| {
                let place = move |position| Place { source: -source, position };
                (0..).map(place).zip(file.passages.iter())
            });
            let is_current = |source| source < 0 || !outdated.contains(&source);
            let files = ranker.rank(Corpus::Files, files, passages, &|source, is_indexed| {
                if (source < 0 || is_indexed) && is_current(source) { i32::MAX } else { 0 }
            });
            let mut waits = Vec::from_iter(waiting_sessions.iter().map(|session| session.number));
            waits.sort_unstable();
            let waiting = waiting.iter().map(|(place, document)| (*place, &**document));
            let messages =
                ranker.rank(Corpus::Messages, messages, waiting, &|source, is_indexed| {
                    match known_from.filter(|own| own.source == source) {
                        Some(own) => own.position,
                        None if is_indexed || waits.binary_search(&source).is_ok() => i32::MAX,
                        None => 0,
                    }
                });
            ByWords { files, messages, unindexed, outdated, known_from, is_project_cut }
        })
        .await
    }

    /// Takes no lock, unless so much is new that it must be indexed first, as after an import.
    async fn read_index(
        &self,
        searcher: &Searcher<'_>,
        request: Request<'_>,
    ) -> Result<(Read, Messages)> {
        let (Request { bot, query, in_context, .. }, Searcher { rights, scope, .. }) =
            (request, searcher);
        let file_parts =
            &if request.covers(Corpus::Files) { rights.file_parts() } else { Vec::new() };
        let (selection, mut has_indexed) = (&rights.selection(), false);
        loop {
            let at_hand = self.caches.messages_of(bot.id, scope);
            let reading = Reading {
                bot: bot.id,
                terms: query.terms().collect(),
                scope: request.covers(Corpus::Messages).then_some(scope),
                file_parts,
                selection,
                in_context,
                at_hand: &at_hand.ends(),
                posting_bytes: if request.is_recall { RECALL_POSTING_BYTES } else { i32::MAX },
            };
            let mut read = parts::read(&self.db, reading).await?;
            let (waiting, is_whole) = self.caches.update(bot.id, scope, at_hand, &mut read).await?;
            if has_indexed || is_whole && are_few(&read.waiting_files) {
                return Ok((read, waiting));
            }
            if !is_whole {
                self.index_messages(bot.id).await?;
            }
            if !are_few(&read.waiting_files) {
                self.index_files(bot, selection).await?;
            }
            has_indexed = true;
        }
    }
}

struct Ranker<'a> {
    query: &'a Query,
    is_recall: bool,
}

impl Ranker<'_> {
    /// `visible` is told whether a source is one of the visible ones in the index.
    fn rank<'a>(
        &self,
        corpus: Corpus,
        Indexed { mut lists, sources, documents, mut whole }: Indexed,
        unindexed: impl Iterator<Item = (Place, &'a Unindexed)>,
        visible: &dyn Fn(i64, bool) -> i32,
    ) -> Vec<Ranked> {
        let (more, size) = Unindexed::postings(self.query, unindexed);
        lists.extend(more);
        whole += size;
        let least = if self.is_recall { RECALL_DOCUMENTS } else { 0 };
        let visible = &|source: i64| visible(source, sources.binary_search(&source).is_ok());
        let view =
            View { corpus, visible, documents: (documents + size.documents).max(least), whole };
        rank(self.query, &lists, &view, quota::SEARCH_HITS)
    }
}
