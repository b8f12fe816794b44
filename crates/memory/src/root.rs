//! The operations that the engine runs on a memory root.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::{DateTime, Utc};
use soulkeep_core::history::{
    Cause, Change, Difference, FileEntry, GitObject, ObjectId, ObjectKind, Origin, Push,
};
use soulkeep_core::quota;
use soulkeep_core::warning::Warning;

use crate::disk::WorkTree;
use crate::error::{At, MemoryError, Result};
use crate::git::tree::{Blob, Edits, Leaf};
use crate::git::{Repo, layout, salvage};
use crate::sync::clone_state::CloneState;
use crate::warn;

/// One bot's clone. The process may die at any point of any method.
pub struct Root {
    pub(crate) repo: Repo,
    pub(crate) disk: WorkTree,
    pub(crate) state: CloneState,
}

/// What was found on disk.
#[derive(Debug, Default)]
pub struct Capture {
    pub push: Option<Push>,
    /// True of the disk right now. Replaces the last set.
    pub standing: Vec<Warning>,
    /// Happened just now. If `push` is not stored, the next capture raises them again.
    pub events: Vec<Warning>,
}

impl Root {
    /// Creates a missing clone and rebuilds an unusable one. Work files are never discarded.
    pub fn open(dir: &Path) -> Result<Self> {
        let git_dir = dir.join(".git");
        if layout::is_whole(&git_dir)
            && !salvage::is_unfinished(&git_dir)
            && let Ok(repo) = Repo::open(&git_dir)
            && let Some(state) = CloneState::load(&git_dir)?
        {
            return Ok(Self { repo, disk: WorkTree::open(dir).at(dir)?, state });
        }
        Self::rebuild(dir)
    }

    /// Starts again from version 0, keeping the work files and all that git can still read.
    pub fn rebuild(dir: &Path) -> Result<Self> {
        std::fs::create_dir_all(dir).at(dir)?;
        let was_in_use = std::fs::read_dir(dir).at(dir)?.next().is_some();
        let git_dir = dir.join(".git");
        layout::repair(&git_dir)?;

        // Saved first, so that a crash never leaves a version whose objects are gone.
        let mut state = CloneState::load(&git_dir)?.unwrap_or_default();
        state.version = 0;
        state.rebuilt = true;
        if was_in_use {
            state.note(warn::rebuilt());
        }
        state.save(&git_dir)?;

        let repo = salvage::run(&git_dir)?;
        Ok(Self { repo, disk: WorkTree::open(dir).at(dir)?, state })
    }

    /// The origin version whose objects the clone holds; 0 when it has nothing.
    pub fn version(&self) -> i64 {
        self.state.version
    }

    /// Stores a page of the origin's objects. The last page says which version it completes.
    pub fn receive(&mut self, objects: &[GitObject], complete_to: Option<i64>) -> Result<()> {
        self.repo.receive(objects)?;
        if let Some(version) = complete_to {
            self.state.version = version;
            self.save()?;
        }
        Ok(())
    }

    /// Builds a commit on the origin's head, or a bot's first one. It writes nothing: the clone
    /// must [receive](Self::receive) its objects. `None` when the tree would not change.
    pub fn commit(
        &self,
        parent: Option<ObjectId>,
        changes: &[Change],
        cause: &Cause,
        message: &str,
        now: DateTime<Utc>,
    ) -> Result<Option<Push>> {
        let repo = self.repo.scratch()?;
        let before = parent.map(|parent| repo.tree_of(parent)).transpose()?;
        let last: BTreeMap<_, _> = changes.iter().map(|c| (&c.path, &c.content)).collect();
        let mut edits = Edits::new();
        for (path, content) in last {
            let blob = match content {
                Some(bytes) if bytes.len() > quota::FILE_BYTES => {
                    return Err(MemoryError::TooLarge { path: path.clone(), bytes: bytes.len() });
                }
                Some(bytes) => Some(Blob::new(repo.write(ObjectKind::Blob, bytes)?)),
                None => None,
            };
            edits.insert(path.clone(), blob);
        }
        let tree = repo.edit_tree(before, &edits)?;
        if Some(tree) == before {
            return Ok(None);
        }
        let commit = repo.write_commit(tree, parent.as_slice(), cause, message, now)?;
        repo.push(parent, commit.id, vec![commit]).map(Some)
    }

    pub fn blob(&self, id: ObjectId) -> Result<Vec<u8>> {
        Ok(self.repo.read(id)?.data)
    }

    /// The commit that lies `steps` first parents before `commit`.
    pub fn ancestor(&self, commit: ObjectId, steps: usize) -> Result<Option<ObjectId>> {
        let mut at = commit;
        for _ in 0..steps {
            let Some(parent) = self.repo.parents(at)?.first().copied() else { return Ok(None) };
            at = parent;
        }
        Ok(Some(at))
    }

    /// How the files of `to` differ from those of `from`, or from nothing. Renames are not paired.
    pub fn differences(&self, from: Option<ObjectId>, to: ObjectId) -> Result<Vec<Difference>> {
        let mut differences = Vec::new();
        for (path, (old, new)) in self.repo.file_changes(from, to)?.files {
            let entry = |leaf: Leaf| -> Result<FileEntry> {
                Ok(FileEntry { path: path.clone(), blob: leaf.id, bytes: self.repo.size(leaf.id)? })
            };
            let (old, new) = (old.map(entry).transpose()?, new.map(entry).transpose()?);
            differences.extend((old != new).then_some(Difference { old, new }));
        }
        Ok(differences)
    }

    /// Packs loose objects when there are many, and says whether it did. The check is cheap.
    pub fn pack(&mut self) -> Result<bool> {
        self.repo.pack()
    }

    /// Reads the whole of history. A sync only notices damage in the objects that it needs.
    pub fn verify(&self, origin: Origin) -> Result<()> {
        self.repo.verify(origin.head)
    }

    pub(crate) fn save(&self) -> Result<()> {
        self.state.save(self.repo.dir())
    }
}
