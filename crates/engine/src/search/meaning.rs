//! Ranking by meaning. Whatever goes wrong here, words alone serve.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use soulkeep_core::ids::BotId;
use soulkeep_core::search::meaning::{Vector, nearest};
use soulkeep_core::search::{Corpus, Place};
use soulkeep_models::{Embedder, TextKind};
use soulkeep_store::search::embeddings::{self, Embedding};
use tokio::time::timeout;
use uuid::Uuid;

use super::{Request, Search, compute};
use crate::cache::Cache;
use crate::gateway::Gateway;
use crate::{Code, Error, Result};

const RECALL_PATIENCE: Duration = Duration::from_secs(1);
const SEARCH_PATIENCE: Duration = Duration::from_secs(5);
/// After a failure, no turn waits for the server again this soon.
const REST: Duration = Duration::from_secs(5);
/// Of one part's embeddings, the newest that fit in this are searched.
const PART_BYTES: usize = 48 << 20;
const CACHE_BYTES: usize = 128 << 20;
const OVERHEAD: usize = 100;

/// Newest first.
type Embeddings = Arc<Vec<Arc<Embedding>>>;

pub struct Meaning {
    pub(super) gateway: Arc<Gateway>,
    pub(super) embedder: Embedder,
    pub(super) server_id: Uuid,
    state: Mutex<State>,
    cache: Cache<(Arc<str>, BotId, Corpus, Option<String>), Embeddings>,
}

#[derive(Default)]
pub(super) struct State {
    /// Once the server has answered.
    pub model: Option<Arc<Adopted>>,
    /// Until it answers again.
    pub failure: Option<(Instant, String)>,
}

pub(super) struct Adopted {
    pub name: Arc<str>,
    pub dimensions: usize,
    pub unrelated: Vec<Vector>,
}

impl Meaning {
    pub fn new(gateway: Arc<Gateway>, embedder: Embedder, server_id: Uuid) -> Self {
        Self {
            gateway,
            embedder,
            server_id,
            state: Mutex::default(),
            cache: Cache::new(CACHE_BYTES),
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For doctor, and so that turns leave a failing server alone.
    pub(super) fn note<T>(&self, result: Result<T>) -> Result<T> {
        match &result {
            Ok(_) => self.state().failure = None,
            Err(error) if error.code == Code::ModelFailed => {
                if self.state().failure.replace((Instant::now(), error.detail.clone())).is_none() {
                    tracing::warn!("search goes by words alone: {error}");
                }
            }
            Err(_) => {}
        }
        result
    }

    /// A server may put another model behind the same name.
    pub(super) fn check_dimensions(&self, model: &Adopted, vectors: &[Vector]) -> Result<()> {
        if vectors.iter().all(|vector| vector.bytes().len() == model.dimensions) {
            return Ok(());
        }
        self.state().model = None;
        Err(Error::new(
            Code::ModelFailed,
            "the embedding model has changed, so all is embedded again",
        ))
    }
}

impl Search {
    /// The nearest files, and the nearest messages.
    pub(super) async fn by_meaning(&self, request: Request<'_>) -> Option<[Vec<(Place, f32)>; 2]> {
        let meaning = self.meaning.as_ref().filter(|_| !request.query.text().trim().is_empty())?;
        let model = {
            let State { model, failure } = &*meaning.state();
            let is_resting = failure.as_ref().is_some_and(|(at, _)| at.elapsed() < REST);
            model.clone().filter(|_| !(is_resting && request.is_recall))?
        };
        Box::pin(self.nearest(meaning, model, request)).await.ok()
    }

    async fn nearest(
        &self,
        meaning: &Meaning,
        model: Arc<Adopted>,
        request: Request<'_>,
    ) -> Result<[Vec<(Place, f32)>; 2]> {
        let patience = if request.is_recall { RECALL_PATIENCE } else { SEARCH_PATIENCE };
        let embed = async {
            let text = [request.query.text()];
            let embed =
                meaning.gateway.embed(&meaning.embedder, Some(request.bot), TextKind::Query, &text);
            let Ok(embedded) = timeout(patience, embed).await else {
                let detail =
                    format!("The embedding model took over {} s for one query", patience.as_secs());
                return meaning.note(Err(Error::new(Code::ModelFailed, detail)));
            };
            meaning.note(embedded?.map_err(Error::from))
        };
        let (query, files, messages) = tokio::try_join!(
            embed,
            self.embeddings(meaning, &model, request, Corpus::Files),
            self.embeddings(meaning, &model, request, Corpus::Messages),
        )?;
        meaning.check_dimensions(&model, &query)?;
        let count: usize = files.iter().chain(&messages).map(|part| part.len()).sum();
        compute(count * model.dimensions / 100, move || {
            let near = |parts: &[Embeddings]| {
                let all =
                    parts.iter().flat_map(|part| part.iter()).map(|it| (it.place, &it.vector));
                query.first().map_or_else(Vec::new, |query| nearest(query, &model.unrelated, all))
            };
            [near(&files), near(&messages)]
        })
        .await
    }

    /// Of each part that the request may see. Only those that this server lacks are read.
    async fn embeddings(
        &self,
        meaning: &Meaning,
        model: &Adopted,
        request: Request<'_>,
        corpus: Corpus,
    ) -> Result<Vec<Embeddings>> {
        let parts = match (request.searcher, corpus) {
            _ if !request.covers(corpus) => Vec::new(),
            (None, _) => vec![None],
            (Some(it), Corpus::Files) => it.rights.file_parts().into_iter().map(Some).collect(),
            (Some(it), Corpus::Messages) => vec![Some(it.scope.to_string())],
        };
        let (bot, each, mut all) = (request.bot.id, model.dimensions + OVERHEAD, Vec::new());
        for part in parts {
            let key = (Arc::clone(&model.name), bot, corpus, part);
            let mut known = meaning.cache.get(&key).unwrap_or_default();
            let (after, most) = (known.first().map_or(0, |newest| newest.id), PART_BYTES / each);
            let new = embeddings::newest(
                &self.db,
                (bot, corpus, key.3.as_deref()),
                &model.name,
                after,
                most,
            );
            let new = new.await?;
            if !new.is_empty() {
                let replaced: HashSet<Place> = new.iter().map(|it| it.place).collect();
                known = compute(known.len(), move || {
                    let kept = known.iter().filter(|it| !replaced.contains(&it.place)).cloned();
                    Arc::new(new.into_iter().map(Arc::new).chain(kept).take(most).collect())
                })
                .await?;
                meaning.cache.put(key, Arc::clone(&known), (known.len() + 1) * each);
            }
            all.push(known);
        }
        Ok(all)
    }
}
