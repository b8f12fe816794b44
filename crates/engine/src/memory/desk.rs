//! The one path to a bot's memory: lock it, pick up what is on disk, then read or commit.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use chrono::Utc;
use soulkeep_core::defaults;
use soulkeep_core::history::{Cause, Change, ObjectId, Origin, Push};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::tree::Tree;
use soulkeep_core::warning::Warning;
use soulkeep_memory::RootLimits;
use soulkeep_store::Tx;
use soulkeep_store::bots::Bot;
use soulkeep_store::origin::{self, Download};
use uuid::Uuid;

use super::clone::LockedClone;
use crate::{Engine, Error, Kind, Result};

/// Invariant: `tree` is the origin's head, with every hand edit found so far in it.
pub struct Desk {
    engine: Engine,
    bot: Uuid,
    clone: LockedClone,
    origin: Origin,
    pub tree: Tree,
    /// What is amiss on this server's disk right now.
    pub warnings: Vec<Warning>,
}

/// A commit that exists only in the clone until it is stored and published.
pub struct Staged {
    bot: Uuid,
    onto: i64,
    push: Push,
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
        retrying(|| async {
            let clone = self.roots.open(bot).await;
            let (origin, files) =
                origin::head(&self.db, bot.id).await?.ok_or_else(|| Error::not_found("bot"))?;
            let mut desk = Desk {
                engine: self.clone(),
                bot: bot.id,
                clone,
                origin,
                tree: Tree::new(files),
                warnings: Vec::new(),
            };
            desk.catch_up().await?;
            desk.adopt_hand_edits().await?;
            desk.load(&defaults::upkeep_needs()).await?;
            if let Some(upkeep) = defaults::upkeep(&desk.tree, bot.settings.language) {
                desk.commit(upkeep.changes, Cause::system(), upkeep.message.to_owned()).await?;
            }
            Ok(desk)
        })
        .await
    }
}

impl Desk {
    pub fn head(&self) -> ObjectId {
        self.origin.head
    }

    /// Supplies the tree with the contents of whichever of `paths` exist.
    pub async fn load(&mut self, paths: &[MemoryPath]) -> Result<()> {
        let missing = self.tree.missing(paths);
        if !missing.is_empty() {
            for (blob, content) in origin::blobs(&self.engine.db, self.bot, &missing).await? {
                self.tree.supply(blob, content);
            }
        }
        Ok(())
    }

    /// `None` if `changes` change nothing.
    pub async fn stage(
        &mut self,
        changes: Vec<Change>,
        cause: Cause,
        message: String,
    ) -> Result<Option<Staged>> {
        let head = self.origin.head;
        let push = self
            .clone
            .git(move |root| root.commit(Some(head), &changes, &cause, &message, Utc::now()))
            .await?;
        Ok(push.map(|push| self.staged(push)))
    }

    /// After the transaction that stored `staged` has committed.
    pub async fn publish(&mut self, staged: Staged) {
        self.origin = Origin { head: staged.push.head, version: staged.onto + 1 };
        staged.push.removed.iter().for_each(|path| self.tree.remove(path));
        for object in staged.push.objects {
            if staged.push.written.iter().any(|file| file.blob == object.id) {
                self.tree.supply(object.id, object.data);
            }
        }
        staged.push.written.into_iter().for_each(|file| self.tree.insert(file));
        self.clone.show(self.origin).await;
    }

    /// Stages, stores and publishes a commit that shares its transaction with nothing.
    pub async fn commit(
        &mut self,
        changes: Vec<Change>,
        cause: Cause,
        message: String,
    ) -> Result<Option<ObjectId>> {
        let Some(staged) = self.stage(changes, cause, message).await? else { return Ok(None) };
        let mut tx = self.engine.db.begin().await?;
        staged.store(&mut tx).await?;
        tx.commit().await?;
        self.publish(staged).await;
        Ok(Some(self.head()))
    }

    fn staged(&self, push: Push) -> Staged {
        Staged { bot: self.bot, onto: self.origin.version, push }
    }

    async fn catch_up(&mut self) -> Result<()> {
        let want = self.origin.version;
        let mut have = self.clone.git(|root| Ok(root.version())).await?;
        if have == want {
            return Ok(());
        }
        if have > want {
            self.clone.rebuild().await?;
            have = 0;
        }
        let mut download = Download::between(have, want);
        loop {
            let objects = download.next_page(&self.engine.db, self.bot).await?;
            let complete = objects.is_empty();
            self.clone.git(move |root| root.receive(&objects, complete.then_some(want))).await?;
            if complete {
                return Ok(());
            }
        }
    }

    async fn adopt_hand_edits(&mut self) -> Result<()> {
        let (origin, capacity) = (self.origin, self.engine.roots.capacity);
        let limits = RootLimits { files: capacity.files, bytes: capacity.bytes };
        let capture = self.clone.git(move |root| {
            let capture = root.capture(origin, limits, Utc::now())?;
            if capture.push.is_none() {
                root.checkout(origin)?;
            }
            Ok(capture)
        });
        let capture = capture.await?;
        self.warnings = capture.standing;
        if capture.push.is_none() && capture.events.is_empty() {
            return Ok(());
        }
        let staged = capture.push.map(|push| self.staged(push));
        let mut tx = self.engine.db.begin().await?;
        if let Some(staged) = &staged {
            staged.store(&mut tx).await?;
        }
        origin::record_events(&mut tx, self.bot, &capture.events).await?;
        tx.commit().await?;
        if let Some(staged) = staged {
            self.publish(staged).await;
        }
        Ok(())
    }
}

impl Staged {
    pub fn id(&self) -> ObjectId {
        self.push.head
    }

    pub async fn store(&self, tx: &mut Tx) -> Result<()> {
        let moved = origin::push(tx, self.bot, self.onto, &self.push).await?;
        moved
            .map(drop)
            .ok_or_else(|| Error::contended("other servers keep changing this bot's memory"))
    }
}
