//! From the rankings by words and by meaning to one list of files and one of messages.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use soulkeep_core::access::MemoryScopeHistory;
use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::TurnId;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::recall;
use soulkeep_core::search::meaning::fuse;
use soulkeep_core::search::rank::Ranked;
use soulkeep_core::search::{Corpus, Place};
use soulkeep_store::bots::{self, Bot};
use soulkeep_store::search::messages::{self, Found};
use soulkeep_store::search::{Hit, HitPlace, files};

use super::words::ByWords;
use super::{Request, Search, Searcher};
use crate::Result;

pub enum Candidate {
    File(File),
    Message(Found),
}

#[derive(Clone)]
pub struct File {
    pub path: MemoryPath,
    pub blob: ObjectId,
    pub passage: usize,
    /// Once it is loaded.
    pub bytes: Option<Arc<[u8]>>,
    /// Only of a project's file.
    pub changed: Option<DateTime<Utc>>,
}

/// Each best first, with its score.
pub struct Candidates {
    pub files: Vec<(f32, Candidate)>,
    pub messages: Vec<(f32, Candidate)>,
    pub is_project_cut: bool,
}

impl File {
    pub fn stored(path: MemoryPath, blob: ObjectId) -> Self {
        Self { path, blob, passage: 0, bytes: None, changed: None }
    }
}

pub fn message_hit(snippet: String, Found { id, session_id, role, name, time, .. }: Found) -> Hit {
    Hit { snippet, time, place: HitPlace::Message { session_id, message_id: id, role, name } }
}

impl Search {
    pub(super) async fn candidates(&self, request: Request<'_>) -> Result<Candidates> {
        let (words, meaning) = tokio::join!(self.by_words(request), self.by_meaning(request));
        let mut words = words?;
        if let Some([mut files, messages]) = meaning {
            files.retain(|(place, _)| !words.outdated.contains(&place.source));
            fuse(request.query, Corpus::Files, &mut words.files, &files);
            fuse(request.query, Corpus::Messages, &mut words.messages, &messages);
            let is_known = |place: Place| {
                words.known_from.is_some_and(|own| place.source == own.source && place >= own)
            };
            words.messages.retain(|hit| !is_known(hit.place));
        }
        if request.is_recall {
            [&mut words.files, &mut words.messages].into_iter().for_each(recall::keep_relevant);
        }
        let (files, messages) =
            tokio::try_join!(self.files(request, &words), self.messages(request, &words.messages))?;
        Ok(Candidates { files, messages, is_project_cut: words.is_project_cut })
    }

    async fn files(&self, request: Request<'_>, words: &ByWords) -> Result<Vec<(f32, Candidate)>> {
        let sources = words.files.iter().map(|hit| hit.place.source);
        let indexed: HashMap<_, _> = match &Vec::from_iter(sources.filter(|it| *it >= 0))[..] {
            [] => HashMap::new(),
            numbers => files::with_numbers(&self.db, numbers).await?.into_iter().collect(),
        };
        let resolve = |Ranked { place, score, .. }: &Ranked| {
            let file = match usize::try_from(-1 - place.source) {
                Ok(unindexed) => words.unindexed.get(unindexed)?.file.clone(),
                Err(_) => {
                    let (path, blob) = indexed.get(&place.source)?;
                    request.may_read(path).then(|| File::stored(path.clone(), *blob))?
                }
            };
            let file = File { passage: place.position as usize, ..file };
            Some((*score, Candidate::File(file)))
        };
        Ok(words.files.iter().filter_map(resolve).collect())
    }

    async fn messages(
        &self,
        request: Request<'_>,
        ranked: &[Ranked],
    ) -> Result<Vec<(f32, Candidate)>> {
        let Request { bot, searcher, query, .. } = request;
        let places = Vec::from_iter(ranked.iter().map(|hit| hit.place));
        if places.is_empty() {
            return Ok(Vec::new());
        }
        let asking = searcher.and_then(|searcher| searcher.turn);
        let closed = self.closed_to(bot, searcher).await?;
        let boosted = |found: Found| {
            let date = bot.settings.time_zone.local(found.time).date_naive();
            let score =
                ranked.get(found.rank as usize)?.score * query.boost(found.name.as_deref(), date);
            Some((score, found))
        };
        let found = messages::at(&self.db, &places).await?.into_iter();
        let found = found
            .filter(|found| asking.is_none() || found.turn_id != asking)
            .filter(|found| !(searcher.is_some() && found.refused))
            .filter(|found| {
                !closed.was_personal(found.turn_id.map_or(found.id.uuid(), TurnId::uuid))
            });
        let mut found = Vec::from_iter(found.filter_map(boosted));
        found.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.rank.cmp(&b.1.rank)));
        Ok(found.into_iter().map(|(score, found)| (score, Candidate::Message(found))).collect())
    }

    /// Work that files what it finds for everyone must not find what was said in private.
    pub(super) async fn closed_to(
        &self,
        bot: &Bot,
        searcher: Option<&Searcher<'_>>,
    ) -> Result<MemoryScopeHistory> {
        match searcher.is_some_and(|searcher| searcher.rights.shares_unasked()) {
            true => Ok(bots::memory_scope_history(&self.db, bot.id).await?),
            false => Ok(MemoryScopeHistory::default()),
        }
    }

    /// Gives files their bytes, and long messages their text.
    pub(super) async fn load<'a>(
        &self,
        bot: &Bot,
        candidates: impl Iterator<Item = &'a mut Candidate>,
    ) -> Result<()> {
        let mut long = Vec::new();
        for candidate in Vec::from_iter(candidates) {
            match candidate {
                Candidate::File(File { blob, bytes: bytes @ None, .. }) => {
                    *bytes = Some(self.memory.object(bot.id, *blob).await?);
                }
                Candidate::Message(found) if found.text.is_none() => long.push(found),
                _ => {}
            }
        }
        if !long.is_empty() {
            let ids = Vec::from_iter(long.iter().map(|found| found.id));
            let mut texts: HashMap<_, _> =
                messages::texts(&self.db, &ids).await?.into_iter().collect();
            long.into_iter().for_each(|found| found.text = texts.remove(&found.id));
        }
        Ok(())
    }

    /// When each memory file last changed.
    pub(super) async fn times(
        &self,
        bot: &Bot,
        paths: impl Iterator<Item = &MemoryPath>,
    ) -> Result<HashMap<MemoryPath, DateTime<Utc>>> {
        let paths = Vec::from_iter(paths.map(MemoryPath::as_str));
        if paths.is_empty() {
            return Ok(HashMap::new());
        }
        Ok(files::times(&self.db, bot.id, paths).await?.into_iter().collect())
    }
}
