//! Finds a base for work files that have none: a new clone, a lost `.git`, a restored database.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use soulkeep_core::history::ObjectId;

use super::clone_state::Base;
use crate::disk::{Found, Known};
use crate::error::{At, Result};
use crate::git::text::shared_bytes;
use crate::root::Root;

/// A file that is not explained by then is taken as a conflict, which loses nothing.
const LONGEST_SEARCH: Duration = Duration::from_secs(30);
const MOST_COMPARED: usize = 20;

impl Root {
    /// A file that equals any version in history is only old. A missing or empty one is no edit.
    pub(super) fn guess_base(&self, head: ObjectId) -> Result<Base> {
        let tip = match self.repo.main()? {
            Some(main) => self.repo.merge_base(head, main)?,
            None => None,
        };
        let stored = self.repo.files(head)?;
        let at_tip = tip.map(|tip| self.repo.files(tip)).transpose()?.unwrap_or_default();
        let mut base = Base {
            vouched_by: head,
            tip,
            files: BTreeMap::new(),
            behind: stored.keys().chain(at_tip.keys()).map(|path| (path.clone(), None)).collect(),
            drifted: true,
            index_stale: true,
            guessed: true,
        };

        let mut listing = self.disk.scan(&base, None).at(self.repo.dir())?;
        self.compose_names(&mut listing, &base);
        let mut unexplained = BTreeMap::new();
        for path in listing.files.into_keys() {
            match self.disk.look(&path, None) {
                Found::File(found) if stored.get(&path).is_some_and(|l| l.id == found.blob) => {
                    base.files.insert(path, found);
                }
                Found::File(found) => drop(unexplained.insert(path, found)),
                _ => {}
            }
        }

        let (versions, is_whole) = self.versions(head, &unexplained)?;
        for (path, versions) in versions {
            let Some(&found) = unexplained.get(&path) else { continue };
            if found.size == 0 || versions.contains(&found.blob) {
                base.files.insert(path, found);
                continue;
            }
            // An edit. Where its source is in doubt it gets no base, so that it conflicts rather
            // than undo what it never saw.
            let source = match (at_tip.get(&path), versions.first()) {
                (Some(leaf), _) => Some(leaf.id),
                (None, Some(&only))
                    if is_whole && versions.len() == 1 && self.stems_from(&path, only)? =>
                {
                    Some(only)
                }
                _ => self.extended(&path, versions)?,
            };
            if let Some(blob) = source {
                base.files.insert(path, Known { blob, size: self.repo.size(blob)?, stamp: None });
            }
        }
        Ok(base)
    }

    /// The longest of `versions` that the work file has only added to, at its end.
    pub(super) fn extended(
        &self,
        path: &str,
        versions: impl IntoIterator<Item = ObjectId>,
    ) -> Result<Option<ObjectId>> {
        let Ok((found, bytes)) = self.disk.read(path) else { return Ok(None) };
        let sized = versions.into_iter().map(|blob| Ok((self.repo.size(blob)?, blob)));
        let mut sized = sized.collect::<Result<Vec<_>>>()?;
        sized.retain(|(size, _)| (1..found.size).contains(size));
        sized.sort_unstable_by_key(|(size, _)| std::cmp::Reverse(*size));
        for (_, blob) in sized.into_iter().take(MOST_COMPARED) {
            if bytes.starts_with(&self.repo.read(blob)?.data) {
                return Ok(Some(blob));
            }
        }
        Ok(None)
    }

    /// Whether the work file still has at least half of the blob's text.
    fn stems_from(&self, path: &str, blob: ObjectId) -> Result<bool> {
        let old = self.repo.read(blob)?.data;
        Ok(self.disk.read(path).is_ok_and(|(_, new)| shared_bytes(&old, &new) * 2 >= old.len()))
    }

    /// The contents that these paths have had, newest first, and whether there was time for all.
    fn versions(
        &self,
        head: ObjectId,
        paths: &BTreeMap<String, Known>,
    ) -> Result<(BTreeMap<String, BTreeSet<ObjectId>>, bool)> {
        let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
        if paths.is_empty() {
            return Ok((versions, true));
        }
        let began = Instant::now();
        for commit in self.repo.commits(head, None)?.into_iter().rev() {
            if began.elapsed() > LONGEST_SEARCH {
                return Ok((versions, false));
            }
            let parent = self.repo.parents(commit)?.first().copied();
            let before = parent.map(|parent| self.repo.tree_of(parent)).transpose()?;
            for delta in self.repo.diff(before, Some(self.repo.tree_of(commit)?))? {
                if let (Ok(path), Some(leaf)) = (String::from_utf8(delta.path), delta.new)
                    && leaf.is_file()
                    && paths.contains_key(&path)
                {
                    versions.entry(path).or_default().insert(leaf.id);
                }
            }
        }
        Ok((versions, true))
    }
}
