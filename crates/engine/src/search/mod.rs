//! Search over memory files and past messages.

mod index;
mod tool;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use soulkeep_core::access::{Activity, MemoryScopeHistory, Rights, Scope};
use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::{MessageId, SessionId, TurnId};
use soulkeep_core::layout;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::pinned::readable;
use soulkeep_core::quota;
use soulkeep_core::scan::{Clearance, Screening, withheld_line};
use soulkeep_core::search::passages::{self, snippet};
use soulkeep_core::search::rank::{View, rank};
use soulkeep_core::search::{Corpus, Place, Query};
use soulkeep_core::selection::Selection;
use soulkeep_store::Db;
use soulkeep_store::bots::{self, Bot};
use soulkeep_store::messages::Role;
use soulkeep_store::search::{Source, files, messages};
use soulkeep_store::{screening, search};

use crate::Result;
use crate::conversation::Conversation;
use crate::gateway::Models;
use crate::memory::{Look, Memory, blocking};
use crate::page::{Page, Paging};

const DEFAULT_HITS: usize = 20;
/// How many files are in memory at once.
const FILES_AT_A_TIME: usize = 20;

#[derive(Debug)]
pub struct Hit {
    pub snippet: String,
    /// When the message was said, or the file last changed.
    pub time: DateTime<Utc>,
    pub place: HitPlace,
}

#[derive(Debug)]
pub enum HitPlace {
    File { path: MemoryPath, line: usize },
    Message { session_id: SessionId, message_id: MessageId, role: Role, name: Option<String> },
}

/// The rights that bound a search. Without one, it sees all that the bot holds.
pub(crate) struct Searcher<'a> {
    pub rights: &'a Rights,
    pub scope: &'a Scope,
    /// The turn that is searching, whose own question would be the best hit.
    pub turn: Option<TurnId>,
}

enum Candidate {
    File { path: MemoryPath, blob: ObjectId, passage: usize },
    Message(messages::Found),
}

pub struct Search {
    pub(crate) db: Db,
    pub(crate) memory: Arc<Memory>,
    pub(crate) models: Arc<Models>,
}

impl Search {
    pub async fn everything(
        &self,
        bot: &Bot,
        text: &str,
        corpus: Option<Corpus>,
        paging: &Paging,
    ) -> Result<Page<Hit>> {
        self.find(bot, None, text, corpus, paging).await
    }

    pub async fn as_session(
        &self,
        conversation: &Conversation,
        text: &str,
        corpus: Option<Corpus>,
        paging: &Paging,
    ) -> Result<Page<Hit>> {
        let rights = conversation.rights(Activity::Conversation);
        let searcher = Searcher { rights: &rights, scope: &conversation.session.scope, turn: None };
        self.find(&conversation.bot, Some(&searcher), text, corpus, paging).await
    }

    async fn find(
        &self,
        bot: &Bot,
        searcher: Option<&Searcher<'_>>,
        text: &str,
        corpus: Option<Corpus>,
        paging: &Paging,
    ) -> Result<Page<Hit>> {
        let query = Query::parse(text);
        let mut ranked = Vec::new();
        if corpus != Some(Corpus::Messages) {
            ranked.extend(self.rank_files(bot, searcher, &query).await?.into_iter().enumerate());
        }
        if corpus != Some(Corpus::Files) {
            ranked.extend(self.rank_messages(bot, searcher, &query).await?.into_iter().enumerate());
        }
        // The scores of two corpora are not comparable, so they take turns.
        ranked.sort_by_key(|(rank, _)| *rank);
        let Page { items, next_cursor } =
            paging.slice(ranked, DEFAULT_HITS)?.map(|(_, candidate)| candidate);
        let screening = match searcher {
            Some(_) => screening::load(&self.db, bot.id).await?,
            None => Screening::default(),
        };
        let (mut hits, mut items) = (Vec::new(), items.into_iter().peekable());
        while items.peek().is_some() {
            let some = items.by_ref().take(FILES_AT_A_TIME).collect();
            hits.extend(self.show(bot, some, query.clone(), screening.clone()).await?);
        }
        Ok(Page { items: hits, next_cursor })
    }

    async fn rank_files(
        &self,
        bot: &Bot,
        searcher: Option<&Searcher<'_>>,
        query: &Query,
    ) -> Result<Vec<Candidate>> {
        let (selection, on_disk, look) = match searcher.map(|searcher| searcher.rights.selection())
        {
            Some(selection) => (selection.clone(), selection, Look::Selected),
            None => (Selection::Everyone, Selection::NOBODY, Look::Whole),
        };
        self.memory.read(bot, on_disk, look).await?;
        self.index_files(bot, &selection).await?;
        let mut visible = files::indexed(&self.db, bot.id, &selection).await?;
        // In a session, project/ is the project's and hides any memory file there.
        visible.retain(|file| {
            searcher.is_none_or(|searcher| {
                searcher.rights.may_read(&file.path) && !layout::in_project(&file.path)
            })
        });
        let source = |file: &files::Indexed| Source {
            number: file.number,
            documents: file.passages,
            blocks: vec![file.block],
        };
        let sources = visible.iter().map(source).collect();
        let ranked = self.rank(bot, Corpus::Files, Some(sources), query).await?;
        let mut visible: HashMap<i64, files::Indexed> =
            visible.into_iter().map(|file| (file.number, file)).collect();
        let candidate = |(place, _): (Place, f32)| {
            let files::Indexed { path, blob, .. } = visible.remove(&place.source)?;
            Some(Candidate::File { path, blob, passage: place.position as usize })
        };
        Ok(ranked.into_iter().filter_map(candidate).collect())
    }

    async fn rank_messages(
        &self,
        bot: &Bot,
        searcher: Option<&Searcher<'_>>,
        query: &Query,
    ) -> Result<Vec<Candidate>> {
        self.index_messages(bot.id).await?;
        let sources = match searcher {
            Some(searcher) => Some(messages::sources(&self.db, bot.id, searcher.scope).await?),
            None => None,
        };
        let (places, scores): (Vec<Place>, Vec<f32>) =
            self.rank(bot, Corpus::Messages, sources, query).await?.into_iter().collect();
        let asking = searcher.and_then(|searcher| searcher.turn);
        let closed = self.closed_to(bot, searcher).await?;
        let boosted = |found: messages::Found| {
            let date = bot.settings.time_zone.local(found.time).date_naive();
            Some((
                scores.get(found.rank as usize)? * query.boost(found.name.as_deref(), date),
                found,
            ))
        };
        let found = messages::at(&self.db, &places).await?.into_iter();
        let mut found: Vec<_> = found
            .filter(|found| asking.is_none() || found.turn_id != asking)
            .filter(|found| !(searcher.is_some() && found.refused))
            .filter(|found| {
                !closed.was_personal(found.turn_id.map_or(found.id.uuid(), TurnId::uuid))
            })
            .filter_map(boosted)
            .collect();
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(found.into_iter().map(|(_, found)| Candidate::Message(found)).collect())
    }

    /// Work that files what it finds for everyone must not find what was said in private.
    async fn closed_to(
        &self,
        bot: &Bot,
        searcher: Option<&Searcher<'_>>,
    ) -> Result<MemoryScopeHistory> {
        match searcher.is_some_and(|searcher| searcher.rights.shares_unasked()) {
            true => Ok(bots::memory_scope_history(&self.db, bot.id).await?),
            false => Ok(MemoryScopeHistory::default()),
        }
    }

    /// `sources` are the visible ones, unless all are.
    async fn rank(
        &self,
        bot: &Bot,
        corpus: Corpus,
        sources: Option<Vec<Source>>,
        query: &Query,
    ) -> Result<Vec<(Place, f32)>> {
        let blocks =
            sources.as_ref().map(|all| all.iter().flat_map(|it| &it.blocks).copied().collect());
        let lists =
            search::postings(&self.db, bot.id, corpus, query.terms().collect(), blocks).await?;
        let (whole, query) = (search::size(&self.db, bot.id, corpus).await?, query.clone());
        blocking(move || {
            let documents = sources.as_ref().map_or(whole.documents, |sources| {
                sources.iter().map(|source| i64::from(source.documents)).sum()
            });
            let sources: Option<HashSet<i64>> =
                sources.map(|sources| sources.into_iter().map(|source| source.number).collect());
            rank(
                &query,
                &lists,
                &View { corpus, sources: sources.as_ref(), documents, whole },
                quota::SEARCH_HITS,
            )
        })
        .await
    }

    async fn show(
        &self,
        bot: &Bot,
        candidates: Vec<Candidate>,
        query: Query,
        screening: Screening,
    ) -> Result<Vec<Hit>> {
        let (mut paths, mut blobs, mut ids) = (Vec::new(), Vec::new(), Vec::new());
        for candidate in &candidates {
            match candidate {
                Candidate::File { path, blob, .. } => {
                    paths.push(path.as_str());
                    blobs.push(*blob);
                }
                Candidate::Message(found) => ids.push(found.id),
            }
        }
        let texts: HashMap<MessageId, String> =
            messages::texts(&self.db, &ids).await?.into_iter().collect();
        let (mut times, mut contents) = (HashMap::new(), HashMap::new());
        if !blobs.is_empty() {
            times.extend(files::times(&self.db, bot.id, paths).await?);
            contents = self.memory.blobs(bot.id, blobs).await?;
        }
        let hit = move |candidate: Candidate| match candidate {
            Candidate::Message(messages::Found { id, session_id, role, name, time, .. }) => {
                Some(Hit {
                    snippet: snippet(&query, texts.get(&id)?).0,
                    time,
                    place: HitPlace::Message { session_id, message_id: id, role, name },
                })
            }
            Candidate::File { path, blob, passage } => {
                let bytes = contents.get(&blob)?;
                let passage = passages::split(bytes).into_iter().nth(passage)?;
                let (mut snippet, lines_before) = snippet(&query, &passage.text);
                if !screening.imported.is_empty()
                    && let Clearance::Withheld(finding) =
                        screening.clear(&readable(&path, bytes).0, false)
                {
                    snippet = withheld_line(&path, &finding);
                }
                Some(Hit {
                    snippet,
                    time: *times.get(&path)?,
                    place: HitPlace::File { path, line: passage.line + lines_before },
                })
            }
        };
        blocking(move || candidates.into_iter().filter_map(hit).collect()).await
    }
}
