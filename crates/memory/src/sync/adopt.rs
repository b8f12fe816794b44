//! Takes in what was done to `main` with the git command.

use std::collections::HashSet;

use soulkeep_core::history::{Cause, ObjectId};
use soulkeep_core::quota;

use super::capture::Draft;
use super::merge::{Edit, merge};
use crate::disk::{Found, Known};
use crate::error::Result;
use crate::root::Root;
use crate::warn;

impl Root {
    /// Adds the commits that the origin lacks to the draft, unless they are too large to store.
    pub(super) fn adopt(&self, main: ObjectId, draft: &mut Draft) -> Result<bool> {
        let head = draft.head;
        let mut left_out = Vec::new();
        if !self.repo.reaches(head, main)? {
            let commits = self.repo.commits(main, Some(head))?;
            let sizes = self.repo.objects_of(&commits)?.into_iter().map(|id| self.repo.size(id));
            if sizes.sum::<Result<u64>>()? > quota::ROOT_BYTES {
                return Ok(false);
            }
            for commit in commits {
                draft.commits.push(self.repo.hand_made_commit(commit)?);
            }
            left_out = self.join(main, draft)?;
        }
        if draft.base.tip != Some(main) {
            self.follow(main, &left_out, draft)?;
        }
        Ok(true)
    }

    /// Makes a head that descends from both the origin's and `main`. Returns the paths whose
    /// change it leaves out.
    fn join(&self, main: ObjectId, draft: &mut Draft) -> Result<Vec<String>> {
        let head = draft.head;
        let fork = self.repo.merge_base(head, main)?;
        let changes = self.repo.file_changes(fork, main)?;
        let mut edits = Vec::new();
        for (path, (old, new)) in changes.files {
            let content = new.map(|new| self.repo.read(new.id)).transpose()?.map(|blob| blob.data);
            let mode = new.map(|new| new.mode).filter(|&mode| old.is_none_or(|o| o.mode != mode));
            // A file that the last checkout passed over never held what its commit says it did.
            let lagged = draft.base.tip == fork
                && !draft.base.guessed
                && draft.base.behind.contains_key(path.as_str());
            let base = if lagged { draft.base.blob(path.as_str()) } else { old.map(|old| old.id) };
            edits.push(Edit { path, base, content, mode });
        }
        let merged = merge(&self.repo, head, edits, &draft.base, draft.limits)?;
        let tree = self.repo.edit_tree(Some(self.repo.tree_of(head)?), &merged.edits)?;
        draft.events.extend(merged.conflicts);

        let (parents, message) = if fork != Some(head) {
            (vec![head, main], "Merge commits made by hand")
        } else if tree != self.repo.tree_of(main)? {
            (vec![main], "Fit commits made by hand to the memory")
        } else {
            draft.head = main;
            return Ok(Vec::new());
        };
        draft.add(self.repo.write_commit(tree, &parents, &Cause::system(), message, draft.now)?);

        let skipped: Vec<_> = changes.refused.into_iter().chain(merged.skipped).collect();
        draft.events.extend(skipped.iter().map(|(path, skip)| skip.about(path)));
        Ok(skipped.into_iter().map(|(path, _)| path).collect())
    }

    /// Git changes the work files along with `main`, and that is no edit.
    fn follow(&self, main: ObjectId, left_out: &[String], draft: &mut Draft) -> Result<()> {
        let base = &mut draft.base;
        let forward = base.tip.map_or(Ok(true), |tip| self.repo.reaches(main, tip))?;
        if !forward {
            draft.events.push(warn::branch_reset(main));
        }
        let left_out: HashSet<_> = left_out.iter().map(String::as_str).collect();
        for (path, (_, new)) in self.repo.file_changes(base.tip, main)?.files {
            let path = path.as_str();
            let known = base.files.get(path);
            let (same, untouched) = match (self.disk.look(path, known), known) {
                (Found::File(found), Some(known)) => {
                    (found.blob == known.blob, known.stamp.is_some() && found.stamp == known.stamp)
                }
                (Found::Nothing | Found::Folder, None) => (true, false),
                _ => (false, false),
            };
            // A soft reset moves the branch alone. After a commit, though, a file that is back
            // where it started has been edited since.
            if left_out.contains(path) || (same && (untouched || !forward || base.guessed)) {
                continue;
            }
            let known = match new {
                Some(new) => {
                    Some(Known { blob: new.id, size: self.repo.size(new.id)?, stamp: None })
                }
                None => None,
            };
            base.set(path, known);
        }
        base.tip = Some(main);
        base.drifted = true;
        base.index_stale = true;
        Ok(())
    }
}
