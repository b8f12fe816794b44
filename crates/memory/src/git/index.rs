//! Git's index. The server keeps it current for `git status`, and decides nothing by its entries.

use std::fs;
use std::path::{Path, PathBuf};

use git2::{IndexEntry, IndexTime};

use super::tree::Leaf;
use super::{Repo, layout, oid};
use crate::disk::Stamp;
use crate::error::{At, Result, if_present};

/// A private copy of the index, which [`Draft::publish`] puts in its place.
pub struct Draft<'a> {
    git_dir: &'a Path,
    index: git2::Index,
}

impl Repo {
    pub fn has_index(&self) -> bool {
        self.dir.join("index").metadata().is_ok_and(|found| found.len() > 0)
    }

    /// Also true after `git stash pop` and the like, which leave no other sign of a conflict.
    pub fn has_unmerged_files(&self) -> bool {
        git2::Index::open(&self.dir.join("index")).is_ok_and(|index| index.has_conflicts())
    }

    /// `None` when the index is missing or unreadable.
    pub fn draft_index(&self) -> Result<Option<Draft<'_>>> {
        let (real, copy) = (self.dir.join("index"), self.clear_draft()?);
        if fs::hard_link(&real, &copy).is_err() && fs::copy(&real, &copy).is_err() {
            return Ok(None);
        }
        let index = git2::Index::open(&copy);
        fs::remove_file(&copy).at(&copy)?;
        Ok(index.ok().map(|index| Draft { git_dir: &self.dir, index }))
    }

    pub fn empty_index(&self) -> Result<Draft<'_>> {
        Ok(Draft { git_dir: &self.dir, index: git2::Index::open(&self.clear_draft()?)? })
    }

    fn clear_draft(&self) -> Result<PathBuf> {
        let [copy, lock] = ["index", "index.lock"].map(|name| layout::own(&self.dir, name));
        for path in [&copy, &lock] {
            if_present(fs::remove_file(path)).at(path)?;
        }
        Ok(copy)
    }
}

impl Draft<'_> {
    pub fn has_unmerged_files(&self) -> bool {
        self.index.has_conflicts()
    }

    pub fn remove(&mut self, path: &str) -> Result<()> {
        Ok(self.index.remove_path(Path::new(path))?)
    }

    /// Without a stamp, git compares the file's content.
    pub fn add(&mut self, path: &str, leaf: Leaf, stamp: Option<Stamp>) -> Result<()> {
        const NANOS: i64 = 1_000_000_000;
        let time = |at: i64| IndexTime::new((at / NANOS) as i32, at.rem_euclid(NANOS) as u32);
        let stamp = stamp.unwrap_or_default();
        Ok(self.index.add(&IndexEntry {
            ctime: time(stamp.changed),
            mtime: time(stamp.modified),
            dev: 0,
            ino: stamp.inode as u32,
            mode: leaf.mode,
            uid: rustix::process::geteuid().as_raw(),
            gid: rustix::process::getegid().as_raw(),
            file_size: stamp.size as u32,
            id: oid(leaf.id)?,
            flags: 0,
            flags_extended: 0,
            path: path.into(),
        })?)
    }

    /// The caller holds the [`Locks`](super::lock::Locks).
    pub fn publish(mut self) -> Result<()> {
        self.index.write()?;
        let real = self.git_dir.join("index");
        layout::swap_in(&layout::own(self.git_dir, "index"), &real).at(&real)
    }
}
