//! The one path to a bot's memory: lock it, pick up what is on disk, then read or commit.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use chrono::Utc;
use soulkeep_core::defaults;
use soulkeep_core::history::{Cause, Change, ObjectId, ObjectKind, Origin};
use soulkeep_core::ids::BotId;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::scan::Screening;
use soulkeep_core::tree::Tree;
use soulkeep_core::warning::Warning;
use soulkeep_memory::{MemoryError, Root};
use soulkeep_store::Tx;
use soulkeep_store::bots::Bot;
use soulkeep_store::origin::{self, Download, Head, PendingPush};

use super::blocking;
use super::clone::{LockedClone, Writing, pending};
use crate::{Engine, Error, Kind, Result};

/// Invariant: `tree` is the origin's head, with every hand edit found so far in it.
pub struct Desk {
    pub(super) engine: Engine,
    pub(super) bot: Bot,
    clone: LockedClone,
    origin: Origin,
    pub tree: Tree,
    pub screening: Screening,
    /// What is amiss on this server's disk right now.
    pub warnings: Vec<Warning>,
    pub found_hand_edits: bool,
}

/// A commit that exists only in the clone until it is stored and published. It is empty if its
/// changes changed nothing.
pub struct Staged {
    bot: BotId,
    onto: i64,
    pending: Option<PendingPush>,
    writing: Option<Writing>,
}

/// Runs `attempt` again whenever another replica moved the head first.
pub async fn retrying<T, F: Future<Output = Result<T>>>(attempt: impl FnMut() -> F) -> Result<T> {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(1))
        .with_max_delay(Duration::from_millis(30))
        .with_max_times(100)
        .with_jitter();
    attempt.retry(backoff).when(Error::is_contended).await.map_err(|error| {
        match error.is_contended() {
            true => Error::new(Kind::Unavailable, "memory_busy", format!("{error}; try again")),
            false => error,
        }
    })
}

impl Engine {
    pub(crate) async fn desk(&self, bot: &Bot) -> Result<Desk> {
        let desk = self.sync(bot).await?;
        self.roots.recent.touch(bot);
        Ok(desk)
    }

    /// As [`Self::desk`], without counting as a use of the bot.
    pub(super) async fn sync(&self, bot: &Bot) -> Result<Desk> {
        retrying(|| async {
            let clone = self.roots.open(bot).await;
            let Head { origin, files, screening } =
                origin::head(&self.db, bot.id).await?.ok_or_else(|| Error::not_found("bot"))?;
            let (engine, bot, tree) = (self.clone(), bot.clone(), Tree::new(files));
            let mut desk = Desk {
                engine,
                bot,
                clone,
                origin,
                tree,
                screening,
                warnings: Vec::new(),
                found_hand_edits: false,
            };
            while let Some(have) = desk.adopt_hand_edits().await? {
                desk.catch_up(have).await?;
            }
            desk.keep_up().await?;
            Ok(desk)
        })
        .await
    }
}

impl Desk {
    pub fn head(&self) -> ObjectId {
        self.origin.head
    }

    pub fn version(&self) -> i64 {
        self.origin.version
    }

    /// Supplies the tree with the contents of whichever of `paths` exist.
    pub async fn load(&mut self, paths: &[MemoryPath]) -> Result<()> {
        self.engine.supply(self.bot.id, &mut self.tree, paths).await
    }

    /// Applies rules to the tree off the async threads, since files can be large.
    pub async fn ponder<T: Send + 'static>(
        &mut self,
        rules: impl FnOnce(&Tree) -> T + Send + 'static,
    ) -> Result<T> {
        let tree = std::mem::take(&mut self.tree);
        let (result, tree) = blocking(move || (rules(&tree), tree)).await?;
        self.tree = tree;
        Ok(result)
    }

    pub async fn tree_at(&mut self, commit: ObjectId) -> Result<Tree> {
        Ok(Tree::new(
            self.differences(None, commit)
                .await?
                .into_iter()
                .filter_map(|difference| difference.new),
        ))
    }

    pub async fn stage(
        &mut self,
        changes: Vec<Change>,
        cause: Cause,
        message: String,
    ) -> Result<Staged> {
        let (pending, writing) =
            self.clone.commit(Some(self.origin.head), changes, cause, message).await?.unzip();
        Ok(Staged { writing, ..self.staged(pending) })
    }

    /// After the transaction that stored `staged` has committed.
    pub async fn publish(&mut self, staged: Staged) {
        let Some(PendingPush { push, .. }) = staged.pending else { return };
        self.origin = Origin { head: push.head, version: staged.onto + 1 };
        for blob in push.objects.iter().filter(|object| object.kind == ObjectKind::Blob) {
            self.engine.cache_blob(self.bot.id, blob.id, &blob.data);
        }
        push.removed.iter().for_each(|path| self.tree.remove(path));
        push.written.into_iter().for_each(|file| self.tree.insert(file));
        self.clone.show(self.origin).await;
    }

    /// Stages, stores and publishes a commit that shares its transaction with nothing.
    pub async fn commit(
        &mut self,
        changes: Vec<Change>,
        cause: Cause,
        message: String,
    ) -> Result<Option<ObjectId>> {
        let staged = self.stage(changes, cause, message).await?;
        self.store_with_events(staged, &[]).await
    }

    pub(super) async fn git<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Root) -> Result<T, MemoryError> + Send + 'static,
    ) -> Result<T> {
        self.clone.git(work).await
    }

    /// Makes the `system` commits that are due, such as seeding a missing Soul.
    pub(super) async fn keep_up(&mut self) -> Result<()> {
        self.load(&defaults::upkeep_needs()).await?;
        if let Some(upkeep) = defaults::upkeep(&self.tree, self.bot.settings.language) {
            self.commit(upkeep.changes, Cause::system(), upkeep.message.to_owned()).await?;
        }
        Ok(())
    }

    fn staged(&self, pending: Option<PendingPush>) -> Staged {
        Staged { bot: self.bot.id, onto: self.origin.version, pending, writing: None }
    }

    async fn store_with_events(
        &mut self,
        staged: Staged,
        events: &[Warning],
    ) -> Result<Option<ObjectId>> {
        if staged.pending.is_none() && events.is_empty() {
            return Ok(None);
        }
        let mut tx = self.engine.db.begin().await?;
        let commit = staged.store(&mut tx).await?;
        origin::record_events(&mut tx, self.bot.id, events).await?;
        tx.commit().await?;
        self.publish(staged).await;
        Ok(commit)
    }

    async fn catch_up(&mut self, mut have: i64) -> Result<()> {
        let want = self.origin.version;
        if have > want {
            self.clone.rebuild().await?;
            have = 0;
        }
        let mut download = Download::between(have, want);
        loop {
            let objects = download.next_page(&self.engine.db, self.bot.id).await?;
            let complete = objects.is_empty();
            self.git(move |root| root.receive(&objects, complete.then_some(want))).await?;
            if complete {
                return Ok(());
            }
        }
    }

    /// If the clone is not at the origin's version, it only says which one the clone has.
    async fn adopt_hand_edits(&mut self) -> Result<Option<i64>> {
        let (origin, limits) = (self.origin, self.engine.roots.capacity);
        let capture = self.git(move |root| {
            if root.version() != origin.version {
                return Ok(Err(root.version()));
            }
            let mut capture = root.capture(origin, limits, Utc::now())?;
            match capture.push.take() {
                Some(push) => Ok(Ok((Some(pending(root, push)?), capture))),
                None => root.checkout(origin).map(|()| Ok((None, capture))),
            }
        });
        let (pending, capture) = match capture.await? {
            Ok(captured) => captured,
            Err(have) => return Ok(Some(have)),
        };
        self.warnings = capture.standing;
        self.found_hand_edits =
            self.store_with_events(self.staged(pending), &capture.events).await?.is_some();
        Ok(None)
    }
}

impl Engine {
    pub(crate) async fn supply(
        &self,
        bot: BotId,
        tree: &mut Tree,
        paths: &[MemoryPath],
    ) -> Result<()> {
        let mut missing = Vec::new();
        for blob in tree.missing(paths) {
            match self.blob_cache.get(&(bot, blob)) {
                Some(content) => tree.supply(blob, content),
                None => missing.push(blob),
            }
        }
        if !missing.is_empty() {
            for (blob, content) in self.blobs(bot, missing).await? {
                tree.supply(blob, self.cache_blob(bot, blob, &content));
            }
        }
        Ok(())
    }

    fn cache_blob(&self, bot: BotId, blob: ObjectId, content: &[u8]) -> Arc<[u8]> {
        const OVERHEAD: usize = 128;
        let content = Arc::from(content);
        self.blob_cache.put((bot, blob), Arc::clone(&content), OVERHEAD + <[u8]>::len(&content));
        content
    }
}

impl Staged {
    pub fn commit(&self) -> Option<ObjectId> {
        self.pending.as_ref().map(|pending| pending.push.head)
    }

    /// Returns the commit, if there is one.
    pub async fn store(&self, tx: &mut Tx) -> Result<Option<ObjectId>> {
        let Some(pending) = &self.pending else { return Ok(None) };
        let moved = origin::push(tx, self.bot, self.onto, pending).await?;
        // A commit that the clone cannot hold is refused, so that the memory stays readable.
        if let Some(writing) = self.writing.clone() {
            writing.await?;
        }
        Ok(Some(
            moved
                .ok_or_else(|| Error::contended("other servers keep changing this bot's memory"))?
                .head,
        ))
    }
}
