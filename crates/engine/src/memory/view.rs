//! Reading a bot's memory: a selection of its files as of one commit, with no lock.

use std::sync::Arc;

use soulkeep_core::defaults;
use soulkeep_core::history::{Difference, ObjectId, Origin};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::scan::Screening;
use soulkeep_core::selection::Selection;
use soulkeep_core::tree::Tree;
use soulkeep_memory::{MemoryError, Root};
use soulkeep_store::bots::Bot;

use super::sync::{Disk, Look, overtaken};
use super::{Memory, blocking, retrying};
use crate::Result;

/// Invariant: `tree` has the `selection` of the files of `origin`.
pub struct MemoryView {
    pub(super) memory: Arc<Memory>,
    pub(super) bot: Bot,
    pub(super) origin: Origin,
    pub selection: Selection,
    pub tree: Tree,
    pub screening: Screening,
    pub disk: Disk,
}

impl Memory {
    /// The head, with every hand edit to `selection` in it.
    pub(crate) async fn read(
        self: &Arc<Self>,
        bot: &Bot,
        selection: Selection,
        look: Look,
    ) -> Result<MemoryView> {
        let view = self.view(bot, selection, look).await?;
        self.recent.touch(bot);
        Ok(view)
    }

    /// As [`Self::read`], without counting as a use of the bot.
    pub(super) async fn view(
        self: &Arc<Self>,
        bot: &Bot,
        selection: Selection,
        look: Look,
    ) -> Result<MemoryView> {
        let disk = self.pick_up_edits(bot, &selection, look).await?;
        let mut view = self.head(bot, selection, disk).await?;
        if view.disk.tip.is_some_and(|tip| tip != view.head()) {
            match view.disk.has_many_people {
                true => self.catch_up_later(bot),
                false => Box::pin(self.catch_up(bot)).await,
            }
        }
        if view.upkeep().await?.is_none() {
            return Ok(view);
        }
        let MemoryView { selection, disk, .. } = view;
        let attempt = || async {
            let disk = Disk { has_many_people: disk.has_many_people, ..Disk::default() };
            Ok(self.lock_as_seen(bot, selection.clone(), disk).await?.view)
        };
        let kept_up = Box::pin(retrying(attempt)).await?;
        Ok(MemoryView { disk, ..kept_up })
    }
}

impl MemoryView {
    pub fn head(&self) -> ObjectId {
        self.origin.head
    }

    pub fn origin(&self) -> Origin {
        self.origin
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

    /// All the files of an earlier commit.
    pub async fn tree_at(&self, commit: ObjectId) -> Result<Tree> {
        let files = self.differences(None, commit).await?.into_iter();
        blocking(|| Tree::new(files.filter_map(|difference| difference.new))).await
    }

    /// Adds the files that `paths` need. The head must not have moved.
    pub(super) async fn widen(&mut self, wanted: Selection) -> Result<()> {
        let Some(more) = wanted.beyond(&self.selection) else { return Ok(()) };
        let other = self.memory.head(&self.bot, more, Disk::default()).await?;
        if other.origin != self.origin {
            return Err(overtaken());
        }
        other.tree.entries().for_each(|entry| self.tree.insert(entry.clone()));
        self.selection.extend(other.selection);
        Ok(())
    }

    /// The `system` commit that is due, such as seeding a missing Soul.
    pub(super) async fn upkeep(&mut self) -> Result<Option<defaults::Upkeep>> {
        self.load(&defaults::upkeep_needs()).await?;
        Ok(defaults::upkeep(&self.tree, self.bot.settings.language))
    }

    pub(super) async fn differences(
        &self,
        from: Option<ObjectId>,
        to: ObjectId,
    ) -> Result<Vec<Difference>> {
        self.git(move |root| root.differences(from, to)).await
    }

    /// For what only git's objects can tell. The clone first gets those that it lacks.
    pub(super) async fn git<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Root) -> Result<T, MemoryError> + Send + 'static,
    ) -> Result<T> {
        let mut clone = self.memory.roots.open(&self.bot).await;
        clone.fetch(&self.memory.db).await?;
        clone.git(work).await
    }
}
