//! Lays changes made on disk over the origin's files, within the limits and losing no text.

use std::collections::{BTreeMap, HashMap};

use soulkeep_core::capacity::{Resize, RootLimits, Usage};
use soulkeep_core::history::{ObjectId, ObjectKind};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::quota;
use soulkeep_core::warning::Warning;

use super::clone_state::Base;
use crate::disk::{folders_of, has_inside};
use crate::error::Result;
use crate::git::text::{has_conflict_markers, merge_bytes};
use crate::git::tree::{Blob, Edits};
use crate::git::{Repo, blob_id};
use crate::lines::merge_addition;
use crate::warn::{self, Skip};

/// One file's change on disk, or in hand-made commits.
pub struct Edit {
    pub path: MemoryPath,
    pub base: Option<ObjectId>,
    /// `None` when the file was deleted.
    pub content: Option<Vec<u8>>,
    pub mode: Option<u32>,
}

#[derive(Default)]
pub struct Merged {
    pub edits: Edits,
    pub conflicts: Vec<Warning>,
    /// The edits that were not taken, by path.
    pub skipped: BTreeMap<String, Skip>,
}

pub fn merge(
    repo: &Repo,
    onto: ObjectId,
    mut edits: Vec<Edit>,
    base: &Base,
    limits: RootLimits,
) -> Result<Merged> {
    let sizes: HashMap<_, _> = base.files.values().map(|known| (known.blob, known.size)).collect();
    let mut files = BTreeMap::new();
    for (path, leaf) in repo.files(onto)? {
        let size = sizes.get(&leaf.id).map_or_else(|| repo.size(leaf.id), |size| Ok(*size))?;
        files.insert(path, (leaf.id, size));
    }
    let usage = Usage::of(files.iter().map(|(path, (_, size))| (path.as_str(), *size)));
    let is_base_known = !base.guessed;
    let mut merge = Merge { repo, limits, files, usage, is_base_known, merged: Merged::default() };

    // Deletions make room, and the files already in the memory come before new ones.
    edits.sort_by_key(|edit| (edit.content.is_some(), edit.base.is_none()));
    for edit in edits {
        if let Some(skip) = merge.apply(&edit)? {
            merge.merged.skipped.insert(edit.path.to_string(), skip);
        }
    }
    Ok(merge.merged)
}

struct Merge<'a> {
    repo: &'a Repo,
    limits: RootLimits,
    /// Each file's blob and size, as they stand.
    files: BTreeMap<String, (ObjectId, u64)>,
    usage: Usage,
    is_base_known: bool,
    merged: Merged,
}

impl Merge<'_> {
    fn apply(&mut self, edit: &Edit) -> Result<Option<Skip>> {
        let path = edit.path.as_str();
        let stored = self.files.get(path).map(|(blob, _)| *blob);
        let Some(theirs) = edit.content.as_deref() else {
            if stored == edit.base {
                let from = self.files.remove(path).map(|(_, size)| size);
                self.usage.apply(self.limits, [Resize { path, from, to: None }]).ok();
                self.merged.edits.insert(edit.path.clone(), None);
            } else if stored.is_some() {
                self.merged.conflicts.push(warn::deletion_conflict(path));
            }
            return Ok(None);
        };
        let new = Some(blob_id(theirs));
        if stored == new {
            return self.put(&edit.path, theirs, edit.mode);
        }
        if edit.base == new {
            return Ok(None);
        }

        let read = |blob: Option<_>| blob.map(|id| self.repo.read(id).map(|o| o.data)).transpose();
        // A base that was merged is in no commit, so git may have pruned it.
        let base = read(edit.base.filter(|&blob| self.repo.has(blob)))?;
        if has_conflict_markers(theirs) && !base.as_deref().is_some_and(has_conflict_markers) {
            return Ok(Some(Skip::Markers));
        }
        if self.is_blocked(path) {
            return self.keep_both(&edit.path, theirs);
        }
        if stored == edit.base {
            return self.put(&edit.path, theirs, edit.mode);
        }
        // This is the base of the file's next edit, should that come before the checkout.
        self.repo.write(ObjectKind::Blob, theirs)?;
        let base = base.as_deref();
        let merge = |ours: Vec<u8>| {
            merge_bytes(base, &ours, theirs)
                .or_else(|| merge_addition(base.filter(|_| self.is_base_known)?, &ours, theirs))
        };
        match read(stored)?.and_then(merge) {
            Some(both) if both.len() <= quota::FILE_BYTES => self.put(&edit.path, &both, edit.mode),
            _ => self.keep_both(&edit.path, theirs),
        }
    }

    fn put(&mut self, path: &MemoryPath, bytes: &[u8], mode: Option<u32>) -> Result<Option<Skip>> {
        let (old, size) = (self.files.get(path.as_str()).map(|file| file.1), bytes.len() as u64);
        let resize = Resize { path: path.as_str(), from: old, to: Some(size) };
        if self.usage.apply(self.limits, [resize]).is_err() {
            return Ok(Some(Skip::RootFull));
        }
        let id = self.repo.write(ObjectKind::Blob, bytes)?;
        self.files.insert(path.to_string(), (id, size));
        self.merged.edits.insert(path.clone(), Some(Blob { id, mode }));
        Ok(None)
    }

    fn keep_both(&mut self, path: &MemoryPath, theirs: &[u8]) -> Result<Option<Skip>> {
        let (blob, path) = (blob_id(theirs), path.as_str());
        // When a stored file stands where a folder should, it is the folder that moves aside.
        let renamed = folders_of(path).find(|folder| self.files.contains_key(*folder));
        let (renamed, rest) = path.split_at(renamed.map_or(path.len(), str::len));
        let hex = blob.to_string();
        let mut names = (0..=32).map(|at| conflict_name(renamed, &hex[at..at + 8]) + rest);
        let free = names.find(|name| {
            !self.is_blocked(name) && self.files.get(name).is_none_or(|file| file.0 == blob)
        });
        let Some(copy) = free.and_then(|name| MemoryPath::parse(&name).ok()) else {
            return Ok(Some(Skip::BadName(
                "it conflicts, and its path leaves no room for a copy".into(),
            )));
        };
        let skip = self.put(&copy, theirs, None)?;
        if skip.is_none() {
            self.merged.conflicts.push(warn::conflict(path, copy.as_str()));
        }
        Ok(skip)
    }

    /// Whether `path` is a folder, or lies beneath a file.
    fn is_blocked(&self, path: &str) -> bool {
        has_inside(&self.files, path) || folders_of(path).any(|f| self.files.contains_key(f))
    }
}

fn conflict_name(path: &str, tag: &str) -> String {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |at| at + 1));
    let (stem, extension) =
        name.split_at(name.rfind('.').filter(|&at| at > 0).unwrap_or(name.len()));
    let ending = format!(".conflict-{tag}{extension}");
    let room = quota::NAME_BYTES.min(quota::PATH_BYTES.saturating_sub(folder.len()));
    let stem = &stem[..stem.floor_char_boundary(room.saturating_sub(ending.len()))];
    format!("{folder}{stem}{ending}")
}
