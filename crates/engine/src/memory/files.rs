//! A bot's files, as an admin reads and writes them.

use serde::Serialize;
use soulkeep_core::history::{Change, FileEntry, ObjectId};
use soulkeep_core::layout::Pinned;
use soulkeep_core::limits::Limits;
use soulkeep_core::names::CommitMessage;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::pinned::PinnedText;
use soulkeep_core::text::Document;
use soulkeep_core::tree::Tree;
use soulkeep_core::warning::Warning;
use soulkeep_store::bots::Bot;
use soulkeep_store::origin;
use utoipa::ToSchema;

use super::retrying;
use crate::keys::Caller;
use crate::page::Paging;
use crate::{Engine, Error, Kind, Result};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct FileInfo {
    pub path: MemoryPath,
    pub bytes: u64,
    /// The file's `ETag`, without its quotes.
    pub blob: ObjectId,
    pub pinned: bool,
    pub warnings: Vec<Warning>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chars: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub over_limit: Option<bool>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct FileList {
    /// Pinned files first.
    pub items: Vec<FileInfo>,
    pub next_cursor: Option<String>,
    pub commit: ObjectId,
    /// About the memory root itself, and about files on disk that were skipped.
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

#[derive(Debug, Serialize, ToSchema)]
pub struct Written {
    /// The new commit, or the head if the file already had this content.
    pub commit: ObjectId,
    pub changed: bool,
    #[serde(skip)]
    pub created: bool,
    /// Null after a deletion.
    pub file: Option<FileInfo>,
}

impl Engine {
    pub async fn list_files(&self, bot: &Bot, paging: &Paging) -> Result<FileList> {
        let mut desk = self.desk(bot).await?;
        let mut entries: Vec<FileEntry> = desk.tree.entries().cloned().collect();
        entries.sort_by_cached_key(|entry| {
            pinned_kind(&desk.tree, &entry.path).map_or(usize::MAX, |kind| kind as usize)
        });
        // Unlike other lists, this one is whole unless a limit is asked for.
        let start = paging.position::<usize>()?.unwrap_or(0).min(entries.len());
        let end = if paging.limit.is_some() {
            entries.len().min(start + paging.size()?)
        } else {
            entries.len()
        };
        let page = &entries[start..end];

        let pinned =
            page.iter().map(|entry| entry.path.clone()).filter(|path| Pinned::at(path).is_some());
        desk.load(&pinned.collect::<Vec<_>>()).await?;
        let mut warnings = std::mem::take(&mut desk.warnings);
        warnings.extend(origin::recent_events(&self.db, bot.id).await?);
        let describe = |entry: &FileEntry| {
            let mut info = describe(&desk.tree, entry, &bot.limits);
            info.warnings.extend(
                warnings
                    .iter()
                    .filter(|warning| warning.path.as_deref() == Some(entry.path.as_str()))
                    .cloned(),
            );
            info
        };
        let items = page.iter().map(describe).collect();
        Ok(FileList {
            items,
            next_cursor: (end < entries.len()).then(|| end.to_string()),
            commit: desk.head(),
            warnings,
        })
    }

    pub async fn read_file(&self, bot: &Bot, path: &MemoryPath) -> Result<FileContent> {
        let mut desk = self.desk(bot).await?;
        let entry =
            desk.tree.exact(&addressed(&desk.tree, path)).cloned().ok_or_else(|| no_file(path))?;
        desk.load(std::slice::from_ref(&entry.path)).await?;
        let bytes = desk.tree.content(&entry.path).ok_or_else(|| no_file(path))?.to_vec();
        Ok(FileContent { entry, bytes })
    }

    pub async fn write_file(
        &self,
        caller: &Caller,
        bot: &Bot,
        write: &FileWrite,
    ) -> Result<Written> {
        retrying(|| async {
            let mut desk = self.desk(bot).await?;
            let path = addressed(&desk.tree, &write.path);
            let current = desk.tree.exact(&path).map(|entry| entry.blob);
            write.precondition.check(&path, current)?;
            let verb = match (&write.content, current) {
                (None, None) => return Err(no_file(&path)),
                (None, Some(_)) => "Delete",
                (Some(_), None) => "Create",
                (Some(_), Some(_)) => "Update",
            };
            let changes = vec![Change { path: path.clone(), content: write.content.clone() }];
            desk.tree.admit(&changes, self.roots.capacity)?;
            let message = write
                .message
                .as_ref()
                .map_or_else(|| format!("{verb} {path}"), CommitMessage::to_string);
            let changed = desk.commit(changes, caller.cause(), message).await?.is_some();
            desk.load(std::slice::from_ref(&path)).await?;
            let file = desk.tree.exact(&path).map(|entry| describe(&desk.tree, entry, &bot.limits));
            Ok(Written { commit: desk.head(), changed, created: current.is_none(), file })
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
        Err(Error::new(Kind::PreconditionFailed, "file_changed", detail))
    }
}

/// A pinned file answers to any spelling; other files only to their own.
fn addressed(tree: &Tree, path: &MemoryPath) -> MemoryPath {
    if Pinned::at(path).is_some() { tree.resolve(path) } else { path.clone() }
}

/// Of two spellings of a pinned file, only the first is pinned.
fn pinned_kind(tree: &Tree, path: &MemoryPath) -> Option<Pinned> {
    Pinned::at(path).filter(|_| tree.spellings(path).first() == Some(path))
}

fn describe(tree: &Tree, entry: &FileEntry, limits: &Limits) -> FileInfo {
    let FileEntry { path, blob, bytes } = entry.clone();
    let content = tree.content(&path);
    let pinned = pinned_kind(tree, &path)
        .map(|kind| PinnedText::read(&path, content.unwrap_or_default(), limits.of(kind)));
    let decoding = || {
        Vec::from_iter(
            content.and_then(Document::decode).and_then(|document| document.warning(&path)),
        )
    };
    FileInfo {
        bytes,
        blob,
        pinned: pinned.is_some(),
        chars: pinned.as_ref().map(|pinned| pinned.chars),
        limit: pinned.as_ref().map(|pinned| pinned.limit.get()),
        over_limit: pinned.as_ref().map(PinnedText::is_over),
        warnings: pinned.map_or_else(decoding, |pinned| pinned.warnings),
        path,
    }
}

fn no_file(path: &MemoryPath) -> Error {
    Error::new(
        Kind::NotFound,
        "file_not_found",
        format!("there is no file {path}; the files route lists what exists"),
    )
}
