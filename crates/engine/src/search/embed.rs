//! Making embeddings in the background: one server at a time, and a batch for each bot in turn.

use std::sync::Arc;
use std::time::Duration;

use soulkeep_core::ids::BotId;
use soulkeep_core::search::meaning::UNRELATED;
use soulkeep_core::search::passages::documents;
use soulkeep_core::search::{Corpus, Place, is_small_talk, part_of};
use soulkeep_core::selection::Selection;
use soulkeep_core::text::grouped;
use soulkeep_core::warning::Warning;
use soulkeep_models::{ModelError, TextKind};
use soulkeep_store::bots::Bot;
use soulkeep_store::search::Index;
use soulkeep_store::search::embeddings::{self, Document};
use tokio::time::sleep;

use super::meaning::{Adopted, Meaning};
use super::{Search, compute};
use crate::{Code, Error, Result, lookup};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const AFTER_A_FAILURE: Duration = Duration::from_secs(3);
const LEASE: Duration = Duration::from_secs(15);
/// A server that serves one request at a time makes a turn's query wait behind a batch.
const BATCH: usize = 16;

impl Search {
    pub(crate) async fn embed_in_background(self: Arc<Self>) -> Result<()> {
        let Some(meaning) = &self.meaning else { return std::future::pending().await };
        match self.embed_for_each_bot(meaning).await {
            Ok(true) => {}
            Ok(false) => sleep(LOOK_EVERY).await,
            Err(error) if error.code == Code::ModelFailed => sleep(AFTER_A_FAILURE).await,
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// What doctor says of a bot's embeddings, if anything.
    pub(crate) async fn examine_embeddings(&self, bot: &Bot) -> Result<Vec<Warning>> {
        let Some(meaning) = &self.meaning else { return Ok(Vec::new()) };
        let (model, failure) = {
            let state = meaning.state();
            (state.model.clone(), state.failure.clone())
        };
        let failing = failure.map(|(_, cause)| {
            let detail = format!("Search and recall go by words alone. Check the embeddings table's url, model and key. {cause}");
            Warning::new("embeddings_failing", detail)
        });
        let progress = match model {
            Some(model) => match embeddings::progress(&self.db, bot.id, &model.name).await? {
                Some((_, 0)) => None,
                Some((done, waiting)) => Some(format!(
                    "Messages and passages that can be found by meaning so far: {} of {}. The rest are found by words.",
                    grouped(done as usize),
                    grouped((done + waiting) as usize)
                )),
                None => Some("Another server has since changed the embedding model. Restart this one with the same.".to_owned()),
            },
            None => Some("Nothing is found by meaning until the embeddings server has answered.".to_owned()),
        };
        Ok(failing
            .into_iter()
            .chain(progress.map(|it| Warning::new("embeddings_indexing", it)))
            .collect())
    }

    /// Says whether it embedded anything.
    async fn embed_for_each_bot(&self, meaning: &Meaning) -> Result<bool> {
        let (model, mut after, mut has_worked) = (self.adopt(meaning).await?, BotId::MIN, false);
        while let Some(bot) = embeddings::next_bot(&self.db, after).await?
            && embeddings::claim(&self.db, &model.name, meaning.server_id, LEASE).await?
        {
            after = bot;
            match self.embed_some(meaning, &model, &lookup::bot(&self.db, bot).await?).await {
                Err(error) if error.code == Code::BudgetExhausted => {}
                done => has_worked |= done?,
            }
        }
        Ok(has_worked)
    }

    async fn adopt(&self, meaning: &Meaning) -> Result<Arc<Adopted>> {
        if let Some(model) = meaning.state().model.clone() {
            return Ok(model);
        }
        let embedded =
            meaning.gateway.embed(&meaning.embedder, None, TextKind::Passage, &UNRELATED);
        let unrelated = meaning.note(embedded.await?.map_err(Error::from))?;
        let dimensions = unrelated.first().map_or(0, |first| first.bytes().len());
        let name: Arc<str> = meaning.embedder.identity(dimensions).into();
        let mut tx = self.db.begin().await?;
        embeddings::adopt(&mut tx, &name).await?;
        tx.commit().await?;
        Ok(Arc::clone(meaning.state().model.insert(Arc::new(Adopted {
            name,
            dimensions,
            unrelated,
        }))))
    }

    async fn embed_some(&self, meaning: &Meaning, model: &Adopted, bot: &Bot) -> Result<bool> {
        if bot.deleted_at.is_some() {
            return Ok(false);
        }
        self.index_files(bot, &Selection::Everyone).await?;
        let mut messages = embeddings::next_messages(&self.db, bot.id, BATCH).await?;
        for Document { text, speaker, .. } in &mut messages {
            match speaker {
                _ if is_small_talk(text, &[]) => text.clear(),
                // A question about someone is then nearer to what they said than to what was said to them.
                Some(name) => text.insert_str(0, &format!("{name}: ")),
                None => {}
            }
        }
        let passages = self.next_passages(bot).await?;
        let has_work = !(messages.is_empty() && passages.is_empty());
        for (corpus, mut batch) in [(Corpus::Messages, messages), (Corpus::Files, passages)] {
            if batch.is_empty() {
                continue;
            }
            let mut wanted = Vec::from_iter(batch.iter_mut().filter(|it| !it.text.is_empty()));
            if !wanted.is_empty() {
                meaning.note(embed(meaning, model, bot, &mut wanted).await)?;
            }
            let mut tx = self.db.begin().await?;
            let index = Index::lock(&mut tx, bot.id, corpus).await?;
            index.add_embeddings(&mut tx, &model.name, &batch).await?;
            tx.commit().await?;
        }
        Ok(has_work)
    }

    async fn next_passages(&self, bot: &Bot) -> Result<Vec<Document>> {
        let mut batch = Vec::new();
        for (path, blob, first) in embeddings::next_files(&self.db, bot.id, BATCH).await? {
            let (room @ 1.., part) = (BATCH - batch.len(), part_of(&path)) else { break };
            let bytes = self.memory.object(bot.id, blob).await?;
            let texts = compute(bytes.len(), move || documents(&path, &bytes)).await?;
            let rest = (0..).zip(texts).skip(first.position as usize).take(room);
            batch.extend(rest.map(|(position, text)| Document {
                part: part.clone(),
                place: Place { position, ..first },
                blob: Some(blob),
                text,
                speaker: None,
                vector: None,
            }));
        }
        Ok(batch)
    }
}

/// Halves a batch that is refused. A text that is refused alone gets no embedding, and holds up no other.
async fn embed(
    meaning: &Meaning,
    model: &Adopted,
    bot: &Bot,
    batch: &mut [&mut Document],
) -> Result<()> {
    let Meaning { gateway, embedder, .. } = meaning;
    let texts = Vec::from_iter(batch.iter().map(|it| it.text.as_str()));
    match gateway.embed(embedder, Some(bot), TextKind::Passage, &texts).await? {
        Ok(vectors) => {
            meaning.check_dimensions(model, &vectors)?;
            batch.iter_mut().zip(vectors).for_each(|(it, vector)| it.vector = Some(vector));
            Ok(())
        }
        Err(ModelError::Rejected { .. }) => {
            // Unless the server refuses everything.
            gateway.embed(embedder, None, TextKind::Passage, &UNRELATED[..1]).await??;
            if let (first @ [_, ..], second) = batch.split_at_mut(batch.len() / 2) {
                Box::pin(embed(meaning, model, bot, first)).await?;
                Box::pin(embed(meaning, model, bot, second)).await?;
            }
            Ok(())
        }
        Err(error) => Err(error.into()),
    }
}
