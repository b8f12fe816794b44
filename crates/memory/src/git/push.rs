//! Works out what the origin needs to know about new commits.
//!
//! Everything follows from comparing a commit with its parents. That an object is in the clone says
//! nothing about the origin, as a push that was never stored leaves its objects here too.

use std::collections::HashSet;

use soulkeep_core::history::{FileEntry, NewCommit, ObjectId, PathChange, Push};

use super::{Repo, renames};
use crate::error::Result;

impl Repo {
    pub fn push(
        &self,
        from: Option<ObjectId>,
        head: ObjectId,
        commits: Vec<NewCommit>,
    ) -> Result<Push> {
        let ids: Vec<_> = commits.iter().map(|commit| commit.id).collect();
        let objects = self.objects_of(&ids)?.into_iter().map(|id| self.read(id));
        let objects = objects.collect::<Result<_>>()?;
        let (mut written, mut removed) = (Vec::new(), Vec::new());
        for (path, (old, new)) in self.file_changes(from, head)?.files {
            match new {
                None => removed.push(path),
                Some(new) if old.is_some_and(|old| old.id == new.id) => {}
                Some(new) => {
                    written.push(FileEntry { path, blob: new.id, bytes: self.size(new.id)? });
                }
            }
        }
        Ok(Push { head, objects, commits, written, removed })
    }

    /// The commits, and the trees and blobs that no parent has in the same place. Parents come
    /// first in `commits`.
    pub fn objects_of(&self, commits: &[ObjectId]) -> Result<Vec<ObjectId>> {
        let mut objects = Vec::new();
        let mut seen = HashSet::new();
        for &commit in commits {
            let parents = self.parents(commit)?.into_iter().map(|parent| self.tree_of(parent));
            let mut trees = vec![(self.tree_of(commit)?, parents.collect::<Result<Vec<_>>>()?)];
            while let Some((tree, earlier)) = trees.pop() {
                if earlier.contains(&tree) || !seen.insert(tree) {
                    continue;
                }
                objects.push(tree);
                let earlier = earlier.into_iter().map(|tree| self.entries(Some(tree)));
                let earlier = earlier.collect::<Result<Vec<_>>>()?;
                for (name, leaf) in self.entries(Some(tree))? {
                    let mut before = earlier.iter().filter_map(|entries| entries.get(&name));
                    if leaf.is_folder() {
                        let folders = before.filter(|old| old.is_folder()).map(|old| old.id);
                        trees.push((leaf.id, folders.collect()));
                    } else if !leaf.is_submodule()
                        && !before.any(|old| *old == leaf)
                        && seen.insert(leaf.id)
                    {
                        objects.push(leaf.id);
                    }
                }
            }
            objects.push(commit);
        }
        Ok(objects)
    }

    pub fn verify(&self, head: ObjectId) -> Result<()> {
        let objects = self.objects_of(&self.commits(head, None)?)?;
        objects.into_iter().try_for_each(|object| self.read(object).map(drop))
    }

    /// The files whose content differs from that in every parent.
    pub(super) fn changes(&self, commit: ObjectId) -> Result<Vec<PathChange>> {
        let parents = self.parents(commit)?;
        let first = self.file_changes(parents.first().copied(), commit)?;
        let others = parents.iter().skip(1).map(|&parent| self.file_changes(Some(parent), commit));
        let others = others.collect::<Result<Vec<_>>>()?;

        let mut changes = Vec::new();
        for (path, (_, new)) in &first.files {
            let blob = new.map(|new| new.id);
            let before = std::iter::once(&first)
                .chain(&others)
                .map(|side| side.files.get(path).map_or(blob, |(old, _)| old.map(|old| old.id)));
            let before: Vec<_> = before.collect();
            if !before.contains(&blob) {
                changes.push(PathChange {
                    path: path.clone(),
                    renamed_from: None,
                    blob,
                    bytes: blob.map(|blob| self.size(blob)).transpose()?.unwrap_or(0),
                    earlier: before.into_iter().flatten().collect(),
                });
            }
        }
        renames::find(&mut changes, |blob| Ok(self.read(blob)?.data))?;
        Ok(changes)
    }
}
