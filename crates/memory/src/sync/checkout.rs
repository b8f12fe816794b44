//! Brings the work files, the index and `main` up to the origin's head.

use std::collections::BTreeMap;

use soulkeep_core::history::{ObjectId, Origin};

use super::clone_state::{Base, Unfinished};
use crate::disk::{Found, Known};
use crate::error::Result;
use crate::git::index::Draft;
use crate::git::layout;
use crate::git::lock::Locks;
use crate::git::refs::{self, Head};
use crate::git::tree::{Leaf, parse_name};
use crate::root::Root;

/// What each path should hold; `None` for nothing.
type Wanted = BTreeMap<String, Option<Leaf>>;

impl Root {
    /// Updates the folder as far as that overwrites nobody's work; the rest waits for a later sync.
    /// Also records the origin's version, so the clone must hold all its objects.
    pub fn checkout(&mut self, origin: Origin) -> Result<()> {
        let reported = std::mem::take(&mut self.state.reported);
        self.state.notices.drain(..reported);
        let updated = !self.is_at(origin.head)? && self.update(origin.head)?;
        if updated || reported > 0 || self.state.is_unsaved || self.state.version != origin.version
        {
            self.state.version = origin.version;
            self.save()?;
        }
        if updated { Unfinished::end(self.repo.dir()) } else { Ok(()) }
    }

    fn is_at(&self, head: ObjectId) -> Result<bool> {
        let settled = |base: &Base| base.tip == Some(head) && !base.drifted && !base.index_stale;
        Ok(self.state.base.as_ref().is_some_and(settled)
            && !self.state.rebuilt
            && self.repo.main()? == Some(head)
            && self.repo.has_index())
    }

    /// Says whether it went ahead.
    fn update(&mut self, head: ObjectId) -> Result<bool> {
        // No version is recorded for a head that has not been received.
        self.repo.tree_of(head)?;
        if self.pause(head)?.is_some() {
            return Ok(false);
        }
        let mut base = self.settle(head)?;
        let Some(_locks) = Locks::take(self.repo.dir())? else { return Ok(false) };
        let main = self.repo.main()?;
        // Whatever was done with git since the capture needs a capture of its own.
        if main.is_some_and(|main| base.tip != Some(main))
            || refs::head(self.repo.dir())? != Head::Main
        {
            return Ok(false);
        }
        let index = self.repo.draft_index()?;
        if index.as_ref().is_some_and(Draft::has_unmerged_files) {
            return Ok(false);
        }

        let moved = self.moved(base.tip, head)?;
        let index = index.filter(|_| !base.index_stale && !self.state.rebuilt);
        let everything = if base.drifted || index.is_none() {
            let gone = base.files.keys().map(|path| (path.clone(), None));
            let files = self.repo.files(head)?.into_iter().map(|(path, leaf)| (path, Some(leaf)));
            Some(gone.chain(files).collect())
        } else {
            None
        };
        let wanted = everything.as_ref().unwrap_or(&moved);

        Unfinished::begin(self.repo.dir(), head)?;
        self.update_files(&mut base, wanted)?;
        match index {
            Some(_) if moved.is_empty() => {}
            Some(index) => update_index(index, &moved, &base)?,
            None => update_index(self.repo.empty_index()?, wanted, &base)?,
        }
        if main != Some(head) {
            self.repo.set_main(head)?;
        }

        let drifted = !base.behind.is_empty();
        let (tip, index_stale, guessed) = (Some(head), false, false);
        let base = Base { vouched_by: head, tip, drifted, index_stale, guessed, ..base };
        self.state.base = Some(base);
        self.state.rebuilt = false;
        Ok(true)
    }

    fn moved(&self, from: Option<ObjectId>, to: ObjectId) -> Result<Wanted> {
        let from = from.map(|commit| self.repo.tree_of(commit)).transpose()?;
        let deltas = self.repo.diff(from, Some(self.repo.tree_of(to)?))?.into_iter();
        let named = deltas.filter_map(|delta| {
            Some((String::from_utf8(delta.path).ok()?, delta.new.filter(|leaf| leaf.is_file())))
        });
        Ok(named.collect())
    }

    fn update_files(&self, base: &mut Base, wanted: &Wanted) -> Result<()> {
        base.behind.clear();
        // Removals first, so that a folder can give way to a file and a file to a folder.
        let (removals, writes): (Vec<_>, Vec<_>) = wanted.iter().partition(|w| w.1.is_none());
        for (path, leaf) in removals.into_iter().chain(writes) {
            if base.blob(path) == leaf.map(|leaf| leaf.id) {
                continue;
            }
            match self.update_file(path, base.files.get(path), *leaf)? {
                Outcome::Done(known) => base.set(path, known),
                Outcome::Edited => drop(base.behind.insert(path.clone(), None)),
                Outcome::Failed(why) => drop(base.behind.insert(path.clone(), Some(why))),
            }
        }
        Ok(())
    }

    fn update_file(
        &self,
        path: &str,
        known: Option<&Known>,
        leaf: Option<Leaf>,
    ) -> Result<Outcome> {
        if !parse_name(path.as_bytes()).is_ok_and(|parsed| parsed.as_str() == path) {
            return Ok(Outcome::Failed("its name is not a memory path".into()));
        }
        let scratch = layout::own(self.repo.dir(), "file");
        let mut staged = None;
        if let Some(leaf) = leaf {
            let bytes = self.repo.read(leaf.id)?.data;
            match self.disk.stage(&scratch, &bytes, leaf.is_executable()) {
                Ok(file) => staged = Some((file, leaf.id, bytes.len() as u64)),
                Err(error) => return Ok(Outcome::Failed(error.to_string())),
            }
        }

        // The last look comes after all the slow work, just before the file is replaced.
        let found = match self.disk.look(path, known) {
            Found::File(found) => Some(found),
            Found::Nothing | Found::Folder => None,
            Found::Skipped => return Ok(Outcome::Edited),
        };
        let blob = found.map(|found| found.blob);
        if blob == leaf.map(|leaf| leaf.id) {
            return Ok(Outcome::Done(found));
        }
        if blob != known.map(|known| known.blob) {
            return Ok(Outcome::Edited);
        }
        let done = match staged {
            Some((file, blob, size)) => {
                self.disk.place(file, path).map(|stamp| Some(Known { blob, size, stamp }))
            }
            None => self.disk.remove(path).map(|()| None),
        };
        Ok(done.map_or_else(|error| Outcome::Failed(error.to_string()), Outcome::Done))
    }
}

enum Outcome {
    Done(Option<Known>),
    /// The file holds work that has not been captured.
    Edited,
    Failed(String),
}

fn update_index(mut index: Draft<'_>, wanted: &Wanted, base: &Base) -> Result<()> {
    for (path, _) in wanted.iter().filter(|(_, leaf)| leaf.is_none()) {
        index.remove(path)?;
    }
    for (path, leaf) in wanted {
        let Some(leaf) = *leaf else { continue };
        let known = base.files.get(path).filter(|known| known.blob == leaf.id);
        // libgit2 refuses a few names that a memory may hold, which must not stop the rest.
        if let Err(error) = index.add(path, leaf, known.and_then(|known| known.stamp)) {
            tracing::warn!(%error, path, "cannot add a file to git's index");
        }
    }
    index.publish()
}
