//! What the index does not have yet is searched in memory, so that a turn need not wait to index it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use soulkeep_core::access::Scope;
use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::BotId;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::search::Place;
use soulkeep_core::search::passages::documents;
use soulkeep_core::search::postings::Unindexed;
use soulkeep_store::search::parts::{MOST_FILES, Read, WaitingFile};

use super::candidates::File;
use super::{Request, Search, compute};
use crate::Result;
use crate::cache::Cache;

const MESSAGE_CACHE_BYTES: usize = 8 << 20;
/// Room for the largest project that is searched.
const FILE_CACHE_BYTES: usize = 32 << 20;
const MOST_FILE_BYTES: i64 = 256 << 10;

pub struct Caches {
    messages: Cache<(BotId, String), Messages>,
    files: Cache<(ObjectId, MemoryPath), Arc<[Unindexed]>>,
}

/// Invariant: a session's messages in it have no gap between them.
#[derive(Clone, Default)]
pub struct Messages(Arc<BTreeMap<Place, Arc<Unindexed>>>);

pub struct UnindexedFile {
    pub file: File,
    pub passages: Arc<[Unindexed]>,
}

impl std::ops::Deref for Messages {
    type Target = BTreeMap<Place, Arc<Unindexed>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Messages {
    /// For each session, the place after its last message.
    pub fn ends(&self) -> Vec<Place> {
        let places = Vec::from_iter(self.keys().copied());
        let lasts = places.chunk_by(|a, b| a.source == b.source).filter_map(<[_]>::last);
        lasts.map(|last| Place { position: last.position + 1, ..*last }).collect()
    }
}

pub fn are_few(files: &[WaitingFile]) -> bool {
    files.len() <= MOST_FILES && files.iter().map(|file| file.bytes).sum::<i64>() <= MOST_FILE_BYTES
}

impl Caches {
    pub fn new() -> Self {
        Self { messages: Cache::new(MESSAGE_CACHE_BYTES), files: Cache::new(FILE_CACHE_BYTES) }
    }

    pub(super) fn messages_of(&self, bot: BotId, scope: &Scope) -> Messages {
        self.messages.get(&(bot, scope.to_string())).unwrap_or_default()
    }

    /// The messages that wait as of `read`, and whether those are all of them.
    pub(super) async fn update(
        &self,
        bot: BotId,
        scope: &Scope,
        mut waiting: Messages,
        read: &mut Read,
    ) -> Result<(Messages, bool)> {
        let firsts = read.waiting_sessions.iter().map(|it| (it.number, it.positions.start));
        let (firsts, new) =
            (HashMap::<_, _>::from_iter(firsts), std::mem::take(&mut read.waiting_messages));
        let waits = move |place: &Place| {
            firsts.get(&place.source).is_some_and(|first| place.position >= *first)
        };
        if !new.is_empty() || !waiting.keys().all(&waits) {
            waiting = compute(new.iter().map(|(_, text)| text.len()).sum(), move || {
                let kept = waiting
                    .iter()
                    .filter(|(place, _)| waits(place))
                    .map(|(place, it)| (*place, Arc::clone(it)));
                let new = new.iter().map(|(place, text)| (*place, Arc::new(Unindexed::of(text))));
                Messages(Arc::new(kept.chain(new).collect()))
            })
            .await?;
            let bytes = 500 + waiting.values().map(|it| it.bytes()).sum::<usize>();
            self.messages.put((bot, scope.to_string()), waiting.clone(), bytes);
        }
        let is_whole = read.waiting_sessions.iter().all(|session| {
            let last = session.positions.clone().next_back();
            last.is_none_or(|position| {
                waiting.contains_key(&Place { source: session.number, position })
            })
        });
        Ok((waiting, is_whole))
    }
}

impl Search {
    pub(super) async fn unindexed_files(
        &self,
        request: Request<'_>,
        waiting: Vec<WaitingFile>,
    ) -> Result<Vec<UnindexedFile>> {
        let mut files = Vec::new();
        for WaitingFile { path, blob, .. } in waiting {
            if let Some(blob) = blob.filter(|_| request.may_read(&path)) {
                files.push(self.read_terms(request.bot.id, File::stored(path, blob)).await?);
            }
        }
        Ok(files)
    }

    pub(super) async fn read_terms(&self, bot: BotId, file: File) -> Result<UnindexedFile> {
        let key = (file.blob, file.path.clone());
        if let Some(passages) = self.caches.files.get(&key) {
            return Ok(UnindexedFile { file, passages });
        }
        let (path, bytes) = match &file.bytes {
            Some(bytes) => (file.path.clone(), Arc::clone(bytes)),
            None => (file.path.clone(), self.memory.object(bot, file.blob).await?),
        };
        let passages: Arc<[_]> = compute(bytes.len(), move || {
            documents(&path, &bytes).iter().map(|text| Unindexed::of(text)).collect()
        })
        .await?;
        let bytes = 300 + passages.iter().map(Unindexed::bytes).sum::<usize>();
        self.caches.files.put(key, Arc::clone(&passages), bytes);
        Ok(UnindexedFile { file, passages })
    }
}
