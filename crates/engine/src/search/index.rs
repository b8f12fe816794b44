//! Keeping the index current. A write only counts its messages; they are indexed in batches.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::BotId;
use soulkeep_core::search::postings::Batch;
use soulkeep_core::search::{Corpus, Place, part_of};
use soulkeep_core::selection::Selection;
use soulkeep_store::bots::Bot;
use soulkeep_store::search::{Index, files, messages};
use soulkeep_store::sessions::Session;
use soulkeep_store::{Tx, origin};

use super::Search;
use crate::Result;
use crate::memory::blocking;

const LOOK_EVERY: Duration = Duration::from_secs(5);
const BATCH_BYTES: i64 = 600_000;

impl Search {
    /// Keeps the share of a search small.
    pub(crate) async fn index_in_background(self: Arc<Self>) -> Result<()> {
        let behind = messages::bots_behind(&self.db).await?;
        for bot in &behind {
            self.index_messages(*bot).await?;
        }
        if behind.len() < 100 {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Ok(())
    }

    /// Returns once everything that was stored before the call is in the index.
    pub(super) async fn index_messages(&self, bot: BotId) -> Result<()> {
        let mut more = messages::is_behind(&self.db, bot).await?;
        while more {
            let mut tx = self.db.begin().await?;
            let index = Index::lock(&mut tx, bot, Corpus::Messages).await?;
            let (waiting, full) = messages::unindexed(&mut tx, bot).await?;
            let (waiting, batches) = blocking(move || {
                let mut batches = BTreeMap::<i32, Batch>::new();
                waiting
                    .iter()
                    .for_each(|it| batches.entry(it.block).or_default().add(it.place, &it.text));
                (waiting, batches)
            })
            .await?;
            index.add(&mut tx, &batches).await?;
            let scopes = messages::mark_indexed(&mut tx, &waiting).await?;
            index.refresh(&mut tx, &scopes).await?;
            tx.commit().await?;
            more = full;
        }
        Ok(())
    }

    /// Returns once all that was stored in `selection` before the call is in the index.
    pub(super) async fn index_files(&self, bot: &Bot, selection: &Selection) -> Result<()> {
        let mut more = files::is_behind(&self.db, bot.id, selection).await?;
        while more {
            let mut tx = self.db.begin().await?;
            let index = Index::lock(&mut tx, bot.id, Corpus::Files).await?;
            let changed;
            (changed, more) = files::changed(&mut tx, bot.id, selection).await?;
            let blobs: Vec<ObjectId> =
                changed.iter().flat_map(|file| [file.indexed, file.current]).flatten().collect();
            let contents: std::collections::HashMap<_, _> =
                origin::blobs(&mut *tx, bot.id, &blobs).await?.into_iter().collect();
            let (changed, old, new, passages) = blocking(move || {
                let (mut old, mut new) = (Batch::default(), Batch::default());
                let add = |batch: &mut Batch, file: &files::Changed, blob: Option<ObjectId>| {
                    blob.and_then(|blob| contents.get(&blob))
                        .map_or(0, |bytes| batch.add_file(file.number, &file.path, bytes))
                };
                changed.iter().for_each(|file| _ = add(&mut old, file, file.indexed));
                let passages: Vec<i32> =
                    changed.iter().map(|file| add(&mut new, file, file.current)).collect();
                (changed, old, new, passages)
            })
            .await?;
            let (sources, blocks): (Vec<i64>, Vec<i32>) =
                changed.iter().filter_map(|file| Some((file.number, file.block?))).collect();
            index.remove(&mut tx, &old, &sources, &blocks).await?;
            index.add(&mut tx, &[(index.block, new)].into()).await?;
            files::mark_indexed(&mut tx, bot.id, &changed, &passages, index.block).await?;
            index
                .refresh(&mut tx, &Vec::from_iter(changed.iter().map(|it| part_of(&it.path))))
                .await?;
            tx.commit().await?;
        }
        Ok(())
    }

    /// Begins a transaction in which the session's words have left the index.
    pub(crate) async fn unindex(&self, session: &Session) -> Result<Tx> {
        let mut tx = self.db.begin().await?;
        let index = Index::lock(&mut tx, session.bot_id, Corpus::Messages).await?;
        let Some((source, indexed, blocks)) = messages::indexed(&mut tx, session.id).await? else {
            return Ok(tx);
        };
        let (mut batch, mut next) = (Batch::default(), 0);
        loop {
            let said = messages::documents(&mut tx, session.id, next..indexed, BATCH_BYTES).await?;
            let Some((last, _)) = said.last() else { break };
            next = last + 1;
            let documents =
                said.into_iter().map(|(position, text)| (Place { source, position }, text));
            batch = with(batch, documents.collect()).await?;
        }
        index.remove(&mut tx, &batch, &[source], &blocks).await?;
        messages::mark_unindexed(&mut tx, session.id).await?;
        index.refresh(&mut tx, &[session.scope.to_string()]).await?;
        Ok(tx)
    }
}

async fn with(mut batch: Batch, documents: Vec<(Place, String)>) -> Result<Batch> {
    blocking(move || {
        documents.iter().for_each(|(place, text)| batch.add(*place, text));
        batch
    })
    .await
}
