//! The one path to a bot's memory: lock it, pick up what is on disk, then read or commit.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use chrono::Utc;
use soulkeep_core::access::{Operation, Rights, Verdict};
use soulkeep_core::defaults;
use soulkeep_core::history::{ActorKind, Cause, Change, ObjectId, ObjectKind, Origin};
use soulkeep_core::ids::BotId;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::scan::Screening;
use soulkeep_core::tree::Tree;
use soulkeep_core::warning::Warning;
use soulkeep_memory::{MemoryError, Root};
use soulkeep_store::Tx;
use soulkeep_store::bots::Bot;
use soulkeep_store::origin::{self, Download, PendingPush};

use super::clone::{LockedClone, Writing, pending};
use super::{Memory, blocking};
use crate::{Code, Error, Result};

/// Invariant: `tree` is the origin's head, with every hand edit found so far in it.
pub struct LockedMemory {
    pub(super) memory: Arc<Memory>,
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
            true => Error::new(Code::MemoryBusy, format!("{error}; try again")),
            false => error,
        }
    })
}

impl Memory {
    pub(crate) async fn lock(self: &Arc<Self>, bot: &Bot) -> Result<LockedMemory> {
        let locked = self.sync(bot).await?;
        self.recent.touch(bot);
        Ok(locked)
    }

    /// As [`Self::lock`], without counting as a use of the bot.
    pub(super) async fn sync(self: &Arc<Self>, bot: &Bot) -> Result<LockedMemory> {
        retrying(|| async {
            let clone = self.roots.open(bot).await;
            let (origin, tree, screening) = self.head(bot.id).await?;
            let (memory, bot) = (self.clone(), bot.clone());
            let mut locked = LockedMemory {
                memory,
                bot,
                clone,
                origin,
                tree,
                screening,
                warnings: Vec::new(),
                found_hand_edits: false,
            };
            while let Some(have) = locked.adopt_hand_edits().await? {
                locked.catch_up(have).await?;
            }
            locked.keep_up().await?;
            Ok(locked)
        })
        .await
    }
}

impl LockedMemory {
    pub fn head(&self) -> ObjectId {
        self.origin.head
    }

    pub fn version(&self) -> i64 {
        self.origin.version
    }

    /// Supplies the tree with the contents of whichever of `paths` exist.
    pub async fn load(&mut self, paths: &[MemoryPath]) -> Result<()> {
        self.memory.supply(self.bot.id, &mut self.tree, paths).await
    }

    /// Applies rules to the tree off the async threads, since files can be large.
    pub async fn run_blocking<T: Send + 'static>(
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

    /// Every commit is made here, but a bot's first and its hand edits. `rights` are those of a model
    /// that made the changes.
    pub async fn stage(
        &mut self,
        changes: Vec<Change>,
        cause: Cause,
        message: String,
        rights: Option<&Rights>,
    ) -> Result<Staged> {
        // Files may have been renamed, and settings changed, since the tools judged these changes.
        let is_denied = |change: &Change| {
            rights.is_some_and(|it| it.decide(Operation::Write, &change.path) != Verdict::Allow)
        };
        if changes.iter().any(is_denied) {
            let detail = "a file was moved or a setting changed meanwhile, so that this run may no longer make its changes; nothing was saved, and the next run starts over";
            return Err(Error::new(Code::RightsChanged, detail));
        }
        // A root that is full still gets its Soul back.
        if cause.actor.kind != ActorKind::System {
            self.tree.admit(&changes, self.memory.limits)?;
        }
        let (pending, writing) =
            self.clone.commit(Some(self.origin.head), changes, cause, message).await?.unzip();
        Ok(Staged { writing, ..self.staged(pending) })
    }

    /// After the transaction that stored `staged` has committed.
    pub async fn publish(&mut self, staged: Staged) {
        let Some(PendingPush { push, .. }) = staged.pending else { return };
        self.origin = Origin { head: push.head, version: staged.onto + 1 };
        for blob in push.objects.iter().filter(|object| object.kind == ObjectKind::Blob) {
            self.memory.cache_blob(self.bot.id, blob.id, &blob.data);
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
        let staged = self.stage(changes, cause, message, None).await?;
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
        let mut tx = self.memory.db.begin().await?;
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
            let objects = download.next_page(&self.memory.db, self.bot.id).await?;
            let complete = objects.is_empty();
            self.git(move |root| root.receive(&objects, complete.then_some(want))).await?;
            if complete {
                return Ok(());
            }
        }
    }

    /// If the clone is not at the origin's version, it only says which one the clone has.
    async fn adopt_hand_edits(&mut self) -> Result<Option<i64>> {
        let (origin, limits) = (self.origin, self.memory.limits);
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
