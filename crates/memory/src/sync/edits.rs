//! Finds how the work files differ from their base.

use std::collections::{BTreeMap, HashSet};

use soulkeep_core::capacity::{Resize, RootLimits, Usage};
use soulkeep_core::path::MemoryPath;

use super::clone_state::Base;
use super::merge::Edit;
use crate::disk::scan::{Listing, Tracked};
use crate::disk::{Found, Known};
use crate::error::{At, Result};
use crate::root::Root;
use crate::warn::Skip;

#[derive(Default)]
pub struct Survey {
    pub edits: Vec<Edit>,
    /// For each edit, the base that the file has once the edit is stored.
    pub bases: BTreeMap<String, Option<Known>>,
    pub skipped: BTreeMap<String, Skip>,
    /// Some files were lost rather than edited, and the next checkout brings them back.
    pub restored: bool,
}

impl Root {
    /// Updates `base` for the changes that are no edits.
    pub(super) fn survey(&self, base: &mut Base, limits: RootLimits) -> Result<Survey> {
        let mut listing = self.disk.scan(base, None).at(self.repo.dir())?;
        self.compose_names(&mut listing, base);

        let mut survey = Survey::default();
        let mut changed = BTreeMap::new();
        let missing = |path: &&String| !listing.files.contains_key(*path) && !listing.hides(path);
        changed.extend(base.files.keys().filter(missing).map(|path| (path.clone(), None)));

        // However much was dropped into the root, no more is read than it has room for.
        let mut usage = Usage::default();
        if listing.files.keys().any(|path| !base.has_file(path)) {
            let tracked = listing.files.iter().filter(|(path, _)| base.has_file(path));
            usage = Usage::of(tracked.map(|(path, stamp)| (path.as_str(), stamp.size)));
        }
        for (path, stamp) in listing.files {
            let known = base.files.get(&path).copied();
            let last = known.and_then(|known| known.stamp);
            if last == Some(stamp) {
                continue;
            }
            let added = Resize { path: &path, from: None, to: Some(stamp.size) };
            if !base.has_file(&path) && usage.apply(limits, [added]).is_err() {
                listing.skipped.insert(path, Skip::RootFull);
                continue;
            }
            match self.disk.read(&path) {
                Err(skip) => drop(listing.skipped.insert(path, skip)),
                Ok((found, _)) if base.blob(&path) == Some(found.blob) => {
                    base.set(&path, Some(found))
                }
                Ok((found, _))
                    if found.size == 0 && last.is_some_and(|last| stamp.is_torn(last)) =>
                {
                    survey.restored = true;
                    base.set(&path, Some(found));
                }
                Ok(read) => drop(changed.insert(path, Some(read))),
            }
        }

        let wiped = is_wiped(base, &changed);
        for (path, read) in changed {
            let (found, content) = read.unzip();
            if wiped && base.files.contains_key(&path) && found.is_none_or(|found| found.size == 0)
            {
                survey.restored = true;
                base.set(&path, found);
            } else if let Ok(parsed) = MemoryPath::parse(&path) {
                survey.edits.push(Edit {
                    path: parsed,
                    base: base.blob(&path),
                    content,
                    mode: None,
                });
                survey.bases.insert(path, found);
            }
        }
        survey.skipped = listing.skipped;
        Ok(survey)
    }

    /// Renames files saved under decomposed names, so that git and the server agree on each name.
    pub(super) fn compose_names(&self, listing: &mut Listing, base: &Base) {
        for (spelled, path, stamp) in std::mem::take(&mut listing.decomposed) {
            let free = match self.disk.look(&path, None) {
                Found::Nothing => true,
                // A new save of a stored file; or one file under both names, as on macOS.
                Found::File(twin) => {
                    base.blob(&path) == Some(twin.blob)
                        || self.disk.read(&spelled).is_ok_and(|(own, _)| own.blob == twin.blob)
                }
                Found::Folder | Found::Skipped => false,
            };
            let free = free && !listing.hides(&path);
            if free && self.disk.rename(&spelled, &path).is_ok() {
                listing.files.insert(path, stamp);
            } else {
                let why = "it cannot take the composed (NFC) spelling of its name";
                listing.skipped.insert(spelled, Skip::BadName(why.into()));
                listing.unseen.insert(path);
            }
        }
    }
}

/// Whether every file is gone or empty, as after `rm -r *` or a copy that failed.
fn is_wiped(base: &Base, changed: &BTreeMap<String, Option<(Known, Vec<u8>)>>) -> bool {
    if changed.is_empty() {
        return false;
    }
    let moved: HashSet<_> = changed.values().flatten().map(|(found, _)| found.blob).collect();
    let (mut gone, mut emptied) = (0, 0);
    // A shell's `*` passes over names that start with a dot.
    for (path, known) in base.files.iter().filter(|(path, _)| !path.starts_with('.')) {
        match changed.get(path) {
            None if known.size == 0 => {}
            Some(None) if known.size == 0 || !moved.contains(&known.blob) => gone += 1,
            Some(Some((found, _))) if found.size == 0 => emptied += 1,
            _ => return false,
        }
    }
    gone > 0 || emptied > 1
}
