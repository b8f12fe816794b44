//! Going back by going forward: a restore or a revert is a new commit.

use serde::Deserialize;
use soulkeep_core::history::{Change, Difference, FileEntry, Revision};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::selection::Selection;
use soulkeep_store::bots::Bot;
use soulkeep_store::commits::Commit;
use soulkeep_store::dreams;
use utoipa::ToSchema;

use super::replay::{FilePatch, Follow};
use super::{History, LockedMemory, Look, retrying};
use crate::access::Caller;
use crate::{Code, Error, Result};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Restore {
    #[schema(value_type = String)]
    pub rev: Revision,
    /// A file or a folder. Without it, the whole root.
    pub path: Option<MemoryPath>,
}

#[derive(Debug)]
pub struct Undone {
    /// The new commit, or the head if there was nothing to change.
    pub commit: Commit,
    pub changed: bool,
}

impl History {
    pub async fn restore(
        &self,
        caller: &Caller,
        bot: &Bot,
        Restore { rev, path }: &Restore,
    ) -> Result<Undone> {
        retrying(|| async {
            let view = self.memory.read(bot, Selection::NOBODY, Look::Whole).await?;
            let (target, then) = view.at(rev).await?;
            let path = path.as_ref().map(|path| then.addressed(path));
            if let Some(path) =
                path.as_ref().filter(|path| !then.entries().any(|entry| entry.path.is_within(path)))
            {
                return Err(Error::new(
                    Code::FileNotFound,
                    format!("{rev} has no {path}; choose a revision that has it"),
                ));
            }
            let selection =
                path.as_ref().map_or(Selection::Everyone, |it| Selection::of_paths([it]));
            let locked = self.memory.lock(bot, selection, Look::Selected).await?;
            let mut differences = locked.view.differences(Some(locked.view.head()), target).await?;
            differences
                .retain(|difference| path.as_ref().is_none_or(|path| difference.touches(path)));
            let contents = self
                .memory
                .blobs(
                    bot.id,
                    differences
                        .iter()
                        .filter_map(|difference| Some(difference.new.as_ref()?.blob))
                        .collect(),
                )
                .await?;
            let change = |Difference { old, new }: Difference| {
                let content = new.as_ref().and_then(|file| contents.get(&file.blob).cloned());
                Some(Change { path: new.or(old)?.path, content })
            };
            let changes: Vec<Change> = differences.into_iter().filter_map(change).collect();

            let message = format!(
                "Restore {} to {}",
                path.as_ref().map_or("all files", MemoryPath::as_str),
                target.short()
            );
            let (changed, view) = locked.commit(changes, caller.cause(), message).await?;
            Ok(Undone { commit: view.resolve(&Revision::HEAD).await?, changed })
        })
        .await
    }

    /// Takes back one commit's changes, and keeps those made since.
    pub async fn revert(&self, caller: &Caller, bot: &Bot, revision: &Revision) -> Result<Undone> {
        retrying(|| async {
            let mut locked = self.memory.lock(bot, Selection::NOBODY, Look::Whole).await?;
            let reverted = locked.view.resolve(revision).await?.id;
            let (changes, message) = locked.reversal(&reverted.into()).await?;
            let staged = locked.stage(changes, caller.cause(), message, None).await?;
            let mut tx = self.db.begin().await?;
            let commit = staged.store(&mut tx).await?;
            if let Some(commit) = commit {
                dreams::note_revert(&mut tx, bot.id, reverted, commit).await?;
            }
            tx.commit().await?;
            let head = locked.publish(staged).await.resolve(&Revision::HEAD).await?;
            Ok(Undone { commit: head, changed: commit.is_some() })
        })
        .await
    }
}

impl LockedMemory {
    /// The changes that revert a commit, and a message for them.
    pub(crate) async fn reversal(&mut self, revision: &Revision) -> Result<(Vec<Change>, String)> {
        let commit = self.view.resolve(revision).await?;
        let differences = self.view.made_by(&commit).await?;
        let contents = self
            .view
            .memory
            .blobs(self.view.bot.id, differences.iter().flat_map(Difference::blobs).collect())
            .await?;
        let whole = |file: Option<FileEntry>| {
            file.and_then(|file| Some((file.path, contents.get(&file.blob)?.clone())))
        };
        let steps = differences
            .into_iter()
            .map(|Difference { old, new }| FilePatch { from: whole(new), to: whole(old) })
            .collect();
        let subject = commit.message.lines().next().unwrap_or_default();
        Ok((
            self.replay_following(steps, commit.seq, Follow::Anywhere).await?,
            format!("Revert \"{subject}\"\n\nThis reverts commit {}.", commit.id),
        ))
    }
}
