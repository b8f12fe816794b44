//! Memory: Postgres is the origin, and each bot's folder on this server is a clone of it.

mod cached;
mod clone;
mod files;
mod history;
mod locked;
mod replay;
mod review;
mod sizes;
mod sweep;
mod undo;
mod watcher;

use std::path::PathBuf;
use std::sync::Arc;

use clone::{LockedClone, Roots};
pub use files::{
    FileContent, FileInfo, FileList, FileWrite, Files, Precondition, Versions, Written,
};
pub use history::{BlameLine, Commit, CommitDetail, CommitQuery, Diff, History};
pub(crate) use locked::{LockedMemory, Staged, retrying};
pub(crate) use replay::FilePatch;
pub(crate) use review::Proposed;
pub use review::{Proposal, ProposalStatus, Proposals};
pub use sizes::SizeStep;
use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::BotId;
use soulkeep_core::tree::{RootLimits, Tree};
use soulkeep_store::Db;
use soulkeep_store::bots::Bot;
pub use undo::{Restore, Undone};
pub(crate) use watcher::Recent;
pub use watcher::WatchMode;

use crate::cache::Cache;
use crate::{Error, Result};

const TREE_CACHE_BYTES: usize = 8 << 20;
const BLOB_CACHE_BYTES: usize = 8 << 20;

pub struct Memory {
    db: Db,
    roots: Roots,
    limits: RootLimits,
    recent: Arc<Recent>,
    /// With the commit that each is of.
    tree_cache: Cache<BotId, (ObjectId, Arc<Tree>)>,
    blob_cache: Cache<(BotId, ObjectId), Arc<[u8]>>,
}

impl Memory {
    pub(crate) fn new(db: Db, dir: PathBuf, limits: RootLimits, recent: Arc<Recent>) -> Self {
        let (tree_cache, blob_cache) = (Cache::new(TREE_CACHE_BYTES), Cache::new(BLOB_CACHE_BYTES));
        Self { db, roots: Roots::new(dir), limits, recent, tree_cache, blob_cache }
    }

    /// The bot's folder on this server.
    pub fn path(&self, bot: &Bot) -> PathBuf {
        self.roots.dir(&bot.folder)
    }

    pub(crate) fn limits(&self) -> RootLimits {
        self.limits
    }

    /// Notes a use of the bot, so that its folder is watched for hand edits.
    pub(crate) fn touch(&self, bot: &Bot) {
        self.recent.touch(bot);
    }

    /// For a bot that has no origin yet.
    pub(crate) async fn open_clone(&self, bot: &Bot) -> LockedClone {
        self.roots.open(bot).await
    }

    pub(crate) async fn erase(&self, bot: BotId, folder: &str) -> Result<()> {
        self.recent.forget(folder);
        self.tree_cache.remove(&bot);
        self.roots.erase(bot, folder).await
    }
}

/// For work that reads the disk or takes more than an instant.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}
