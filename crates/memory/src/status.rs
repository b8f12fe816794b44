//! Whether a sync would find anything in a selection of the work files. This takes no lock, writes
//! nothing, and costs the same however many other people the bot knows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::Path;

use soulkeep_core::history::ObjectId;
use soulkeep_core::layout::{PRIVATE, person_folder};
use soulkeep_core::path::fold;
use soulkeep_core::selection::Selection;
use soulkeep_core::warning::Warning;

use crate::disk::scan::{People, Tracked};
use crate::disk::{Found, Known, WorkTree, has_inside};
use crate::git::refs::{self, Head};
use crate::git::{Repo, lock};
use crate::sync::clone_state::Unfinished;
use crate::sync::ledger::Ledger;

/// Up to this many, a sync of the whole root is cheap, and each folder can be watched.
pub const FEW_PEOPLE: usize = 200;

/// Each fingerprint is `None` if its side is as the last sync left it, and else stays the same for
/// as long as the difference does.
#[derive(Debug)]
pub struct Status {
    pub has_many_people: bool,
    /// The commit that the work files were last brought up to.
    pub tip: Option<ObjectId>,
    pub git: Option<u64>,
    pub files: Option<u64>,
    /// What the last sync found amiss.
    pub standing: Vec<Warning>,
}

impl Status {
    /// `None` if only a sync can tell, as for a clone that is missing or damaged.
    pub fn of(root: &Path, selection: &Selection) -> Option<Self> {
        let git_dir = root.join(".git");
        let mut ledger = Ledger::open(&git_dir)?;
        let (tip, has_many_people) = (ledger.summary.tip, ledger.summary.has_many_people());
        let work = (refs::head(&git_dir).ok()?, refs::operation(&git_dir));
        let (git, files) = if work == (Head::Main, None) {
            let main = match refs::loose_main(&git_dir).ok()? {
                Some(main) => Some(main),
                None => Repo::open(&git_dir).ok()?.main().ok()?,
            };
            let state = (
                (main != tip).then_some(main),
                ledger.summary.is_settled,
                git_dir.join("index").exists() && Unfinished::find(&git_dir).ok()?.is_none(),
            );
            let known = ledger.files(selection).ok()?;
            let files = differences(root, &known, selection, has_many_people).ok()?;
            // A sync passes over what it finds while git holds a lock, and must come again after.
            let marked = |of: u64| fingerprint((of, lock::any_exists(&git_dir)));
            ((state != (None, true, true)).then(|| marked(fingerprint(state))), files.map(marked))
        } else {
            // The files are not the memory's meanwhile.
            (Some(fingerprint(work)), None)
        };
        Some(Self { has_many_people, tip, git, files, standing: ledger.summary.standing })
    }
}

impl Tracked for BTreeMap<String, Known> {
    fn has_file(&self, path: &str) -> bool {
        self.contains_key(path)
    }

    fn has_folder(&self, path: &str) -> bool {
        has_inside(self, path)
    }
}

fn differences(
    root: &Path,
    known: &BTreeMap<String, Known>,
    selection: &Selection,
    has_many_people: bool,
) -> io::Result<Option<u64>> {
    let names = match selection {
        Selection::Only(folders) if has_many_people => {
            let private = known.keys().filter(|path| person_folder(path).is_some());
            let spelled = private.filter_map(|path| path.split('/').nth(1));
            Some(spelled.chain(folders.iter().map(String::as_str)).collect())
        }
        _ => None,
    };
    let disk = WorkTree::open(root)?;
    let listing = disk.scan(known, Some(&People { selection, names }))?;

    let mut differences = BTreeSet::new();
    for (path, stamp) in &listing.files {
        let base = known.get(path);
        if base.is_some_and(|base| base.stamp == Some(*stamp)) {
            continue;
        }
        // A new file is not read, since there may be any number of them.
        let blob = match base.map(|base| disk.look(path, Some(base))) {
            Some(Found::File(found)) => Some(found.blob),
            _ => None,
        };
        if blob.is_none() || blob != base.map(|base| base.blob) {
            differences.insert(fingerprint((path, stamp, blob)));
        }
    }
    let gone = known.iter().filter(|(path, _)| !listing.files.contains_key(*path));
    differences.extend(gone.map(fingerprint));
    differences.extend(listing.decomposed.iter().map(fingerprint));
    differences.extend(listing.skipped.keys().map(fingerprint));
    Ok((!differences.is_empty()).then(|| fingerprint(differences)))
}

fn fingerprint(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

/// The folded names in `private/`, on disk or as of the last sync, in order. Also whether one is on
/// disk alone and under another spelling, where a [`Status`] of many people would not look for it.
pub fn people(root: &Path) -> (Vec<String>, bool) {
    let stored = Ledger::open(&root.join(".git")).and_then(|ledger| ledger.people().ok());
    let (mut people, mut has_hidden) = (stored.unwrap_or_default(), false);
    for entry in fs::read_dir(root.join(PRIVATE)).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let folded = fold(&name);
        let is_other_spelling = folded != name && !name.starts_with('.');
        has_hidden |= people.insert(folded) && is_other_spelling;
    }
    (people.into_iter().collect(), has_hidden)
}

/// Fails, with the system's reason, if nothing can be saved in `folder`.
pub fn check_disk(folder: &Path) -> io::Result<()> {
    // Large enough to need blocks of its own.
    tempfile::tempfile_in(folder)?.write_all(&[1; 64 << 10])
}
