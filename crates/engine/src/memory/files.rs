//! A bot's files, as an admin reads and writes them.

use std::sync::Arc;

use soulkeep_core::findings;
use soulkeep_core::history::{Change, FileEntry, ObjectId, Revision};
use soulkeep_core::layout::Pinned;
use soulkeep_core::limits::Limits;
use soulkeep_core::names::CommitMessage;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::pinned::PinnedText;
use soulkeep_core::selection::Selection;
use soulkeep_core::text::Document;
use soulkeep_core::tree::Tree;
use soulkeep_core::warning::Warning;
use soulkeep_memory::merge_lines;
use soulkeep_store::bots::Bot;
use soulkeep_store::{Db, files};

use super::{FilePatch, Look, Memory, blocking, retrying};
use crate::access::Caller;
use crate::{Code, Conflict, Error, Result};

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
    /// If the file has changed since the version in `precondition`, keep both changes.
    pub merge: bool,
}

#[derive(Debug)]
pub struct Written {
    /// The new commit, or the head if the file already had this content.
    pub commit: ObjectId,
    pub changed: bool,
    pub created: bool,
    /// The file also has changes that were made meanwhile.
    pub merged: bool,
    /// Null after a deletion.
    pub file: Option<FileInfo>,
}

pub struct Files {
    pub(crate) db: Db,
    pub(crate) memory: Arc<Memory>,
}

impl Files {
    /// Those of the pinned files `paths` that exist, without listing the rest.
    pub async fn describe_pinned(&self, bot: &Bot, paths: &[MemoryPath]) -> Result<Vec<FileInfo>> {
        let mut tree = self.memory.read(bot, Selection::of_paths(paths), Look::Whole).await?.tree;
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
        let view = self.memory.read(bot, Selection::of_paths([path]), Look::Whole).await?;
        let tree = match revision {
            Some(revision) => view.at(revision).await?.1,
            None => view.tree,
        };
        let entry = tree.exact(&tree.addressed(path)).cloned().ok_or_else(|| no_file(path))?;
        let bytes = self
            .memory
            .blobs(bot.id, vec![entry.blob])
            .await?
            .remove(&entry.blob)
            .ok_or_else(|| no_file(path))?;
        Ok(FileContent { entry, bytes })
    }

    /// Fails if no file could be written at `path`.
    pub async fn check_writable(&self, bot: &Bot, path: &MemoryPath) -> Result<()> {
        let view = self.memory.read(bot, Selection::of_paths([path]), Look::Selected).await?;
        let empty = Change { path: view.tree.resolve(path), content: Some(Vec::new()) };
        Ok(view.tree.admit(&[empty], self.memory.limits().for_admins())?)
    }

    pub async fn write(&self, caller: &Caller, bot: &Bot, write: &FileWrite) -> Result<Written> {
        retrying(|| async {
            let locked =
                self.memory.lock(bot, Selection::of_paths([&write.path]), Look::Whole).await?;
            let path = locked.view.tree.addressed(&write.path);
            let current = locked.view.tree.exact(&path).map(|entry| entry.blob);
            let content = match write.precondition.check(&path, current) {
                Ok(()) => write.content.clone(),
                Err(changed) => Some(self.merged(bot, &path, write, current, changed).await?),
            };
            let merged = content != write.content;
            let verb = match (&write.content, current) {
                (None, None) => return Err(no_file(&path)),
                (None, Some(_)) => "Delete",
                (Some(_), None) => "Create",
                (Some(_), Some(_)) => "Update",
            };
            let changes = vec![Change { path: path.clone(), content: content.clone() }];

            let message = write
                .message
                .as_ref()
                .map_or_else(|| format!("{verb} {path}"), CommitMessage::to_string);
            let (changed, mut view) = locked.commit(changes, caller.cause(), message).await?;
            let (commit, created, entry) =
                (view.head(), current.is_none(), view.tree.exact(&path).cloned());
            // The write is done. Upkeep that fails here happens at the bot's next use.
            if let Ok(Some(_)) = view.upkeep().await
                && let Ok(kept_up) =
                    self.memory.read(bot, view.selection.clone(), Look::Selected).await
            {
                view = kept_up;
            }
            let file = entry.zip(content).map(|(entry, content)| {
                view.tree.supply(entry.blob, content);
                let findings = findings::of_names(&view.tree).into_iter();
                let own = findings.filter(|(about, _)| **about == path).map(|(_, warning)| warning);
                describe(&view.tree, &entry, &bot.limits, &own.collect::<Vec<_>>())
            });
            Ok(Written { commit, changed, created, merged, file })
        })
        .await
    }

    /// Fails with `changed`, and the clash if there is one, unless `write` may be merged.
    async fn merged(
        &self,
        bot: &Bot,
        path: &MemoryPath,
        write: &FileWrite,
        current: Option<ObjectId>,
        changed: Error,
    ) -> Result<Vec<u8>> {
        let (true, Some(Versions::OneOf(read)), Some(wanted), Some(current)) =
            (write.merge, &write.precondition.is, write.content.clone(), current)
        else {
            return Err(changed);
        };
        let &[base] = &read[..] else { return Err(changed) };
        let mut blobs = self.memory.blobs(bot.id, vec![base, current]).await?;
        let Some((base, now)) = blobs.remove(&base).zip(blobs.remove(&current)) else {
            return Err(changed);
        };
        let path = path.clone();
        blocking(move || {
            merge_lines(Some(&base), &now, &wanted).ok_or_else(|| {
                let from = Some((path.clone(), base));
                let diff =
                    |to| FilePatch { from: from.clone(), to: Some((path.clone(), to)) }.diff();
                let (wanted, since) = (diff(wanted), diff(now));
                Error { conflicts: vec![Conflict { path, wanted, since }], ..changed }
            })
        })
        .await?
    }

    /// The first `most` profiles that are over their limit, among the largest.
    pub async fn profiles_over_limit(&self, bot: &Bot, most: usize) -> Result<Vec<FileInfo>> {
        let limit = bot.limits.of(Pinned::Profile).get() as i64;
        let mut over = Vec::new();
        // A character has at least one byte.
        for paths in files::large_profiles(&self.db, bot.id, limit, 5_000).await?.chunks(250) {
            let described = self.describe_pinned(bot, paths).await?.into_iter();
            over.extend(described.filter(|file| file.over_limit == Some(true)));
            if over.len() >= most {
                break;
            }
        }
        over.truncate(most);
        Ok(over)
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
    pub(crate) fn check(&self, path: &MemoryPath, current: Option<ObjectId>) -> Result<()> {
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

pub(super) fn describe(
    tree: &Tree,
    entry: &FileEntry,
    limits: &Limits,
    findings: &[Warning],
) -> FileInfo {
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

pub(super) fn no_file(path: &MemoryPath) -> Error {
    Error::new(
        Code::FileNotFound,
        format!("there is no file {path}; list the bot's files to see what exists"),
    )
}
