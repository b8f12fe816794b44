//! A bot's files, as an admin reads and writes them.

use std::collections::HashMap;
use std::sync::Arc;

use soulkeep_core::findings;
use soulkeep_core::history::{Change, FileEntry, ObjectId, Revision};
use soulkeep_core::layout::Pinned;
use soulkeep_core::limits::Limits;
use soulkeep_core::names::CommitMessage;
use soulkeep_core::path::{MemoryPath, fold};
use soulkeep_core::pinned::PinnedText;
use soulkeep_core::text::Document;
use soulkeep_core::tree::Tree;
use soulkeep_core::warning::Warning;
use soulkeep_store::Db;
use soulkeep_store::bots::Bot;
use soulkeep_store::origin;

use super::Memory;
use super::retrying;
use crate::access::Caller;
use crate::page::{Page, Paging};
use crate::{Code, Error, Result};

#[derive(Debug, Clone)]
pub struct FileInfo {
    pub path: MemoryPath,
    pub bytes: u64,
    /// The file's `ETag`, without its quotes.
    pub blob: ObjectId,
    pub pinned: bool,
    pub warnings: Vec<Warning>,
    pub chars: Option<usize>,
    pub limit: Option<usize>,
    pub over_limit: Option<bool>,
}

#[derive(Debug)]
pub struct FileList {
    /// Pinned files first.
    pub items: Vec<FileInfo>,
    pub next_cursor: Option<String>,
    pub commit: ObjectId,
    /// About the root, about files on disk that were skipped, and about the last week's mishaps.
    pub warnings: Vec<Warning>,
}

pub struct FileContent {
    pub entry: FileEntry,
    pub bytes: Vec<u8>,
}

/// What a file must be for a write to go ahead.
#[derive(Debug, Clone, Default)]
pub struct Precondition {
    pub is: Option<Versions>,
    pub is_not: Option<Versions>,
}

#[derive(Debug, Clone)]
pub enum Versions {
    Any,
    OneOf(Vec<ObjectId>),
}

pub struct FileWrite {
    pub path: MemoryPath,
    /// `None` deletes the file.
    pub content: Option<Vec<u8>>,
    pub message: Option<CommitMessage>,
    pub precondition: Precondition,
}

#[derive(Debug)]
pub struct Written {
    /// The new commit, or the head if the file already had this content.
    pub commit: ObjectId,
    pub changed: bool,
    pub created: bool,
    /// Null after a deletion.
    pub file: Option<FileInfo>,
}

pub struct Files {
    pub(crate) db: Db,
    pub(crate) memory: Arc<Memory>,
}

impl Files {
    pub async fn list(
        &self,
        bot: &Bot,
        revision: Option<&Revision>,
        paging: &Paging,
    ) -> Result<FileList> {
        let (commit, mut tree, mut warnings) = self.at(bot, revision).await?;
        let mut entries: Vec<FileEntry> = tree.entries().cloned().collect();
        entries.sort_by_cached_key(|entry| {
            tree.pinned_kind(&entry.path).map_or(usize::MAX, |kind| kind as usize)
        });
        let page = paging.slice(entries, usize::MAX)?;
        let pinned = page
            .items
            .iter()
            .map(|entry| entry.path.clone())
            .filter(|path| Pinned::at(path).is_some());
        self.memory.supply(bot.id, &mut tree, &pinned.collect::<Vec<_>>()).await?;

        warnings.extend(findings::of_names(&tree).into_iter().map(|(_, warning)| warning));
        if revision.is_none() {
            warnings.extend(origin::file_warnings(&self.db, bot.id).await?);
        }
        let mut by_path = HashMap::<String, Vec<Warning>>::new();
        for warning in &warnings {
            by_path
                .entry(fold(warning.path.as_deref().unwrap_or_default()))
                .or_default()
                .push(warning.clone());
        }
        if revision.is_none() {
            warnings.extend(origin::recent_events(&self.db, bot.id).await?);
        }
        let Page { items, next_cursor } = page.map(|entry| {
            describe(
                &tree,
                &entry,
                &bot.limits,
                by_path.get(&entry.path.folded()).map_or(&[], Vec::as_slice),
            )
        });
        Ok(FileList { items, next_cursor, commit, warnings })
    }

    /// Those of the pinned files `paths` that exist, without listing the rest.
    pub async fn describe_pinned(&self, bot: &Bot, paths: &[MemoryPath]) -> Result<Vec<FileInfo>> {
        let (_, mut tree, _) = self.at(bot, None).await?;
        let paths: Vec<_> = paths.iter().map(|path| tree.addressed(path)).collect();
        self.memory.supply(bot.id, &mut tree, &paths).await?;
        let entries = paths.iter().filter_map(|path| tree.exact(path));
        Ok(entries.map(|entry| describe(&tree, entry, &bot.limits, &[])).collect())
    }

    pub async fn read(
        &self,
        bot: &Bot,
        path: &MemoryPath,
        revision: Option<&Revision>,
    ) -> Result<FileContent> {
        let (_, tree, _) = self.at(bot, revision).await?;
        let entry = tree.exact(&tree.addressed(path)).cloned().ok_or_else(|| no_file(path))?;
        let bytes = self
            .memory
            .blobs(bot.id, vec![entry.blob])
            .await?
            .remove(&entry.blob)
            .ok_or_else(|| no_file(path))?;
        Ok(FileContent { entry, bytes })
    }

    /// A revision's commit and files; for the present, also what is amiss on disk.
    async fn at(
        &self,
        bot: &Bot,
        revision: Option<&Revision>,
    ) -> Result<(ObjectId, Tree, Vec<Warning>)> {
        retrying(|| async {
            let mut locked = self.memory.lock(bot).await?;
            let Some(revision) = revision else {
                return Ok((locked.head(), locked.tree, locked.warnings));
            };
            let commit = locked.resolve(revision).await?.id;
            Ok((commit, locked.tree_at(commit).await?, Vec::new()))
        })
        .await
    }

    pub async fn write(&self, caller: &Caller, bot: &Bot, write: &FileWrite) -> Result<Written> {
        retrying(|| async {
            let mut locked = self.memory.lock(bot).await?;
            let path = locked.tree.addressed(&write.path);
            let current = locked.tree.exact(&path).map(|entry| entry.blob);
            write.precondition.check(&path, current)?;
            let verb = match (&write.content, current) {
                (None, None) => return Err(no_file(&path)),
                (None, Some(_)) => "Delete",
                (Some(_), None) => "Create",
                (Some(_), Some(_)) => "Update",
            };
            let changes = vec![Change { path: path.clone(), content: write.content.clone() }];

            let message = write
                .message
                .as_ref()
                .map_or_else(|| format!("{verb} {path}"), CommitMessage::to_string);
            let changed = locked.commit(changes, caller.cause(), message).await?.is_some();
            let (commit, created, entry) =
                (locked.head(), current.is_none(), locked.tree.exact(&path).cloned());
            // The write is done. Upkeep that fails here happens at the bot's next use.
            locked.keep_up().await.ok();
            let file = entry.zip(write.content.clone()).map(|(entry, content)| {
                locked.tree.supply(entry.blob, content);
                let findings = findings::of_names(&locked.tree)
                    .into_iter()
                    .filter(|(about, _)| **about == path);
                describe(
                    &locked.tree,
                    &entry,
                    &bot.limits,
                    &findings.map(|(_, warning)| warning).collect::<Vec<_>>(),
                )
            });
            Ok(Written { commit, changed, created, file })
        })
        .await
    }
}

impl Versions {
    pub fn include(&self, blob: ObjectId) -> bool {
        match self {
            Self::Any => true,
            Self::OneOf(blobs) => blobs.contains(&blob),
        }
    }
}

impl Precondition {
    fn check(&self, path: &MemoryPath, current: Option<ObjectId>) -> Result<()> {
        let detail = match (&self.is, &self.is_not, current) {
            (Some(_), _, None) => {
                format!("{path} does not exist; send the write without If-Match to create it")
            }
            (_, Some(unwanted), Some(blob)) if unwanted.include(blob) => {
                format!("{path} already exists; read it and send its ETag in If-Match")
            }
            (Some(expected), _, Some(blob)) if !expected.include(blob) => {
                format!(
                    "{path} has changed since it was read; read it again and send its new ETag in If-Match"
                )
            }
            _ => return Ok(()),
        };
        Err(Error::new(Code::FileChanged, detail))
    }
}

fn describe(tree: &Tree, entry: &FileEntry, limits: &Limits, findings: &[Warning]) -> FileInfo {
    let FileEntry { path, blob, bytes } = entry.clone();
    let content = tree.content(&path);
    let pinned = tree
        .pinned_kind(&path)
        .map(|kind| PinnedText::read(&path, content.unwrap_or_default(), limits.of(kind)));
    let decoding = || {
        Vec::from_iter(
            content.and_then(Document::decode).and_then(|document| document.warning(&path)),
        )
    };
    let mut warnings = pinned.as_ref().map_or_else(decoding, |pinned| pinned.warnings.clone());
    warnings.extend(
        findings.iter().filter(|finding| !warnings.contains(finding)).cloned().collect::<Vec<_>>(),
    );
    FileInfo {
        bytes,
        blob,
        pinned: pinned.is_some(),
        chars: pinned.as_ref().map(|pinned| pinned.chars),
        limit: pinned.as_ref().map(|pinned| pinned.limit.get()),
        over_limit: pinned.as_ref().map(PinnedText::is_over),
        warnings,
        path,
    }
}

fn no_file(path: &MemoryPath) -> Error {
    Error::new(
        Code::FileNotFound,
        format!("there is no file {path}; list the bot's files to see what exists"),
    )
}
