//! The files of a memory root.

use serde::{Deserialize, Serialize};
use soulkeep_core::history::ObjectId;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::warning::Warning;
use soulkeep_engine::memory;
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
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

impl From<memory::FileInfo> for FileInfo {
    fn from(file: memory::FileInfo) -> Self {
        Self {
            path: file.path,
            bytes: file.bytes,
            blob: file.blob,
            pinned: file.pinned,
            warnings: file.warnings,
            chars: file.chars,
            limit: file.limit,
            over_limit: file.over_limit,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct FileList {
    /// Pinned files first.
    pub items: Vec<FileInfo>,
    pub next_cursor: Option<String>,
    pub commit: ObjectId,
    /// About the root, about files on disk that were skipped, and about the last week's mishaps.
    pub warnings: Vec<Warning>,
}

impl From<memory::FileList> for FileList {
    fn from(list: memory::FileList) -> Self {
        Self {
            items: list.items.into_iter().map(Into::into).collect(),
            next_cursor: list.next_cursor,
            commit: list.commit,
            warnings: list.warnings,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Written {
    /// The new commit, or the head if the file already had this content.
    pub commit: ObjectId,
    pub changed: bool,
    /// The file also has changes that were made meanwhile.
    #[serde(default)]
    #[schema(required = true)]
    pub merged: bool,
    /// Null after a deletion.
    pub file: Option<FileInfo>,
}

impl From<memory::Written> for Written {
    fn from(written: memory::Written) -> Self {
        Self {
            commit: written.commit,
            changed: written.changed,
            merged: written.merged,
            file: written.file.map(Into::into),
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct FilesMoved {
    /// The new commit, or the head if `to` is `from`.
    pub commit: ObjectId,
    pub changed: bool,
    /// Where the files are now.
    pub paths: Vec<MemoryPath>,
    /// `SOUL.md` was moved away, and the default Soul takes its place.
    pub resets_soul: bool,
}

impl From<memory::FilesMoved> for FilesMoved {
    fn from(moved: memory::FilesMoved) -> Self {
        let memory::FilesMoved { commit, changed, paths, resets_soul } = moved;
        Self { commit, changed, paths, resets_soul }
    }
}
