//! This server's clones: one lock per bot in use, and all git work off the async threads.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use chrono::Utc;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use soulkeep_core::history::{Cause, Change, ObjectId, Origin, Push};
use soulkeep_core::ids::BotId;
use soulkeep_core::text::Document;

use soulkeep_memory::{MemoryError, Root};
use soulkeep_store::bots::Bot;
use soulkeep_store::origin::PendingPush;
use tokio::sync::{OwnedMutexGuard, oneshot};

use crate::{Error, Result};

/// How many pushes pass between looks at whether a clone wants packing.
const PACK_EVERY: i64 = 64;
/// Enough for a change to one file.
const FEW_OBJECTS: usize = 8;

pub struct Roots {
    base: PathBuf,

    locks: Mutex<HashMap<BotId, Weak<tokio::sync::Mutex<()>>>>,
}

impl Roots {
    pub fn new(base: PathBuf) -> Self {
        Self { base, locks: Mutex::default() }
    }

    pub fn dir(&self, folder: &str) -> PathBuf {
        self.base.join(folder)
    }

    /// Locks the bot. Its folder is not touched until the first use.
    pub async fn open(&self, bot: &Bot) -> LockedClone {
        let held = Held {
            dir: self.dir(&bot.folder),
            root: Mutex::default(),
            _lock: self.lock(bot.id).await,
        };
        LockedClone(Arc::new(held))
    }

    pub async fn erase(&self, bot: BotId, folder: &str) -> Result<()> {
        let _lock = self.lock(bot).await;
        match tokio::fs::remove_dir_all(self.dir(folder)).await {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(Error::internal(format!("cannot erase the folder {folder}: {error}")))
            }
            _ => Ok(()),
        }
    }

    async fn lock(&self, bot: BotId) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.locks.lock().unwrap_or_else(PoisonError::into_inner);
            locks.get(&bot).and_then(Weak::upgrade).unwrap_or_else(|| {
                locks.retain(|_, lock| lock.strong_count() > 0);
                let lock = Arc::default();
                locks.insert(bot, Arc::downgrade(&lock));
                lock
            })
        };
        lock.lock_owned().await
    }
}

struct Held {
    dir: PathBuf,
    root: Mutex<Option<Root>>,
    _lock: OwnedMutexGuard<()>,
}

/// Ends once the clone holds the objects of a commit.
pub type Writing = Shared<BoxFuture<'static, Result<()>>>;

/// Blocking work shares the lock, so that dropping a future cannot release it early.
pub struct LockedClone(Arc<Held>);

impl LockedClone {
    /// Starts `work` at once. A damaged clone is emptied. For that and for a deleted one, the error
    /// asks the caller to start again.
    pub fn git<T: Send + 'static, W>(
        &mut self,
        work: W,
    ) -> impl Future<Output = Result<T>> + use<T, W>
    where
        W: FnOnce(&mut Root) -> Result<T, MemoryError> + Send + 'static,
    {
        let held = Arc::clone(&self.0);
        let task = tokio::task::spawn_blocking(move || {
            let mut slot = held.root.lock().unwrap_or_else(PoisonError::into_inner);
            let result = match &mut *slot {
                Some(root) => work(root),
                None => Root::open(&held.dir).and_then(|root| work(slot.insert(root))),
            };
            match result {
                Err(error) if error.is_damage() => {
                    tracing::warn!("rebuilding {}: {error}", held.dir.display());
                    *slot = None;
                    Root::rebuild(&held.dir)?;
                    Err(Error::contended("the bot's clone was damaged and is being rebuilt"))
                }
                Err(_) if slot.is_some() && !held.dir.join(".git/HEAD").exists() => {
                    *slot = None;
                    Err(Error::contended("the bot's clone was deleted while in use"))
                }
                result => Ok(result?),
            }
        });
        async { task.await.map_err(Error::internal)? }
    }

    /// For a clone that is ahead of its origin, as after a database was restored.
    pub async fn rebuild(&mut self) -> Result<()> {
        let dir = self.0.dir.clone();
        self.git(move |root| Root::rebuild(&dir).map(|rebuilt| *root = rebuilt)).await
    }

    /// Gives a commit as soon as it is built, so that it can go to Postgres while the clone is still
    /// writing its objects. `None` if it changes nothing.
    pub async fn commit(
        &mut self,
        parent: Option<ObjectId>,
        changes: Vec<Change>,
        cause: Cause,
        message: String,
    ) -> Result<Option<(PendingPush, Writing)>> {
        let (built, is_built) = oneshot::channel();
        let writing = self.git(move |root| {
            let Some(push) = root.commit(parent, &changes, &cause, &message, Utc::now())? else {
                return Ok(());
            };
            // A transaction will wait for what is written later, so that must not take long.
            let later = match push.objects.len() <= FEW_OBJECTS {
                true => push.objects.clone(),
                false => root.receive(&push.objects, None).map(|()| Vec::new())?,
            };
            built.send(pending(root, push)?).ok();
            root.receive(&later, None)
        });
        match is_built.await {
            Ok(pending) => Ok(Some((pending, writing.boxed().shared()))),
            Err(_) => writing.await.map(|()| None),
        }
    }

    pub async fn first_commit(&mut self, files: Vec<Change>, cause: Cause) -> Result<PendingPush> {
        let commit = self.commit(None, files, cause, "Create the bot".into()).await?;
        let (pending, writing) =
            commit.ok_or_else(|| Error::internal("a first commit was empty"))?;
        writing.await.map(|()| pending)
    }

    /// Brings the work tree up to a stored commit. If that fails, the next use catches up.
    pub async fn show(&mut self, origin: Origin) {
        let shown = self.git(move |root| {
            root.checkout(origin)?;
            if origin.version % PACK_EVERY == 0 { root.pack().map(drop) } else { Ok(()) }
        });
        if let Err(error) = shown.await {
            tracing::warn!("{} is behind its origin: {error}", self.0.dir.display());
        }
    }
}

/// Reads the files that `push` writes, once, so that no listing has to.
pub fn pending(root: &Root, push: Push) -> Result<PendingPush, MemoryError> {
    let at_hand: HashMap<_, _> =
        push.objects.iter().map(|object| (object.id, &object.data)).collect();
    let mut warnings = Vec::new();
    for file in &push.written {
        let document = match at_hand.get(&file.blob) {
            Some(bytes) => Document::decode(bytes),
            None => Document::decode(&root.blob(file.blob)?),
        };
        warnings.push(document.and_then(|document| document.warning(&file.path)));
    }
    Ok(PendingPush { push, warnings })
}
