//! Noticing cheaply that a memory root may have changed. Only a sync says what did.

use std::ffi::OsStr;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use soulkeep_core::layout::PRIVATE;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::{quota, skills};

use crate::sync::ledger::Ledger;

/// A root with more than this is not worth a full walk every time; its next use sees the rest.
const MOST_ENTRIES: usize = 30_000;
const MOST_FOLDERS: usize = 256;
const GIT_FILES: [&str; 3] = [".git/HEAD", ".git/refs/heads/main", ".git/packed-refs"];
const MARK: &str = ".git/soulkeep/glance";
/// Touched as each capture begins.
const SCANNED: &str = "soulkeep/scanned";

/// What one walk over a root's names, sizes and times saw.
pub struct RootStat {
    pub fingerprint: u64,
    pub entries: usize,
    /// Then it has not looked into `private/`.
    pub has_many_people: bool,
    folders: Vec<PathBuf>,
}

impl RootStat {
    pub fn at(root: &Path) -> Self {
        let stamp = |path: &Path, meta: &fs::Metadata| {
            let mut hasher = DefaultHasher::new();
            (path, meta.len(), meta.ino(), meta.ctime(), meta.ctime_nsec()).hash(&mut hasher);
            hasher.finish()
        };
        let git_files = GIT_FILES.map(|name| root.join(name));
        let mut fingerprint = git_files
            .iter()
            .filter_map(|path| Some(stamp(path, &fs::metadata(path).ok()?)))
            .fold(0, u64::wrapping_add);
        let (mut folders, mut next, mut budget) = (vec![root.to_owned()], 0, MOST_ENTRIES);
        let (private, mut has_many_people) = (root.join(PRIVATE), false);
        while let Some(folder) = folders.get(next) {
            next += 1;
            if *folder == private
                && Ledger::open(&root.join(".git")).is_some_and(|it| it.summary.has_many_people())
            {
                has_many_people = true;
                continue;
            }
            let entries = fs::read_dir(folder);
            for entry in entries
                .into_iter()
                .flatten()
                .flatten()
                .filter(|entry| entry.file_name() != ".git")
                .take(budget)
            {
                budget -= 1;
                match entry.metadata() {
                    Ok(meta) if meta.is_dir() => folders.push(entry.path()),
                    Ok(meta) => fingerprint = fingerprint.wrapping_add(stamp(&entry.path(), &meta)),
                    Err(_) => {}
                }
            }
        }
        folders.extend([".git", ".git/refs/heads"].map(|name| root.join(name)));
        Self { fingerprint, entries: MOST_ENTRIES - budget, has_many_people, folders }
    }

    /// Whether the root looked like this when it was last synced with the origin's `version`.
    pub fn is_settled(&self, root: &Path, version: i64) -> bool {
        fs::read_to_string(root.join(MARK)).is_ok_and(|mark| mark == self.mark(version))
    }

    /// For one that was taken before the sync, so that a later edit is never covered by it.
    pub fn settle(&self, root: &Path, version: i64) {
        // Without the mark, the root is only synced once more.
        fs::write(root.join(MARK), self.mark(version)).ok();
    }

    fn mark(&self, version: i64) -> String {
        format!("{version} {}", self.fingerprint)
    }
}

pub(crate) fn mark_scan(git_dir: &Path) {
    let mark = fs::File::options().create(true).append(true).open(git_dir.join(SCANNED));
    // With an old mark, the files are only looked at more closely.
    mark.and_then(|mark| mark.set_modified(SystemTime::now())).ok();
}

/// Whether any of `paths` was saved after the root's last capture began, at the cost of one `stat`
/// each. The folder of skills stands for each skill's own file.
pub fn saved_since_scan(root: &Path, paths: &[MemoryPath]) -> bool {
    let changed =
        |path: &Path| fs::symlink_metadata(path).ok().map(|meta| (meta.ctime(), meta.ctime_nsec()));
    let mut files = paths.iter().flat_map(|path| match path.as_str() {
        skills::FOLDER => skill_files(root.join(skills::FOLDER)),
        file => vec![root.join(file)],
    });
    let scanned = changed(&root.join(".git").join(SCANNED)).unwrap_or_default();
    files.any(|file| changed(&file) >= Some(scanned))
}

/// Does not look among a skill's supporting files, and follows no link.
fn skill_files(top: PathBuf) -> Vec<PathBuf> {
    let is_folder = fs::symlink_metadata(&top).is_ok_and(|meta| meta.is_dir());
    let (mut files, mut folders) = (Vec::new(), Vec::from_iter(is_folder.then_some(top)));
    for _ in 0..quota::SKILLS_READ {
        let Some(folder) = folders.pop() else { break };
        let entries = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten());
        let is_skill =
            |entry: &&fs::DirEntry| entry.file_name().to_str().is_some_and(skills::is_skill_file);
        match entries.iter().find(is_skill) {
            Some(file) => files.push(file.path()),
            None => {
                let inner = entries
                    .iter()
                    .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                folders.extend(inner.map(fs::DirEntry::path));
            }
        }
    }
    files
}

/// File-system events for chosen roots. Each folder is watched by itself, which leaves out git's
/// hundreds of object folders.
pub struct RootWatcher {
    watcher: RecommendedWatcher,
}

/// The folders of one root that are being watched.
#[derive(Default)]
pub struct Watches(Vec<PathBuf>);

impl RootWatcher {
    /// `changed` gets the name of the root's folder under `base`, on a thread of the watcher's.
    pub fn new(
        base: &Path,
        changed: impl Fn(&OsStr) + Send + 'static,
    ) -> Result<Self, notify::Error> {
        // Some systems report the path with its links resolved.
        let bases = [base.to_owned(), base.canonicalize().unwrap_or_else(|_| base.to_owned())];
        // By default, every file that is only opened would wake the watcher too.
        let config =
            Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let on_event = move |event: notify::Result<Event>| {
            let Ok(event) = event else { return };
            for path in event.paths.iter().filter(|path| !path.ends_with(".git/soulkeep")) {
                bases
                    .iter()
                    .find_map(|base| path.strip_prefix(base).ok()?.iter().next())
                    .into_iter()
                    .for_each(&changed);
            }
        };
        Ok(Self { watcher: RecommendedWatcher::new(on_event, config)? })
    }

    /// Watches the folders that `stat` saw. False if some could not be, so that polling is needed.
    pub fn follow(&mut self, watches: &mut Watches, stat: &RootStat) -> bool {
        let wanted =
            if stat.folders.len() <= MOST_FOLDERS { stat.folders.clone() } else { Vec::new() };
        watches.0.retain(|folder| !wanted.contains(folder));
        self.forget(std::mem::replace(watches, Watches(wanted)));
        // Again for the known ones too: a folder may have been replaced by one of the same name.
        !watches.0.is_empty()
            && watches
                .0
                .iter()
                .all(|folder| self.watcher.watch(folder, RecursiveMode::NonRecursive).is_ok())
    }

    pub fn forget(&mut self, watches: Watches) {
        for folder in watches.0 {
            // A folder that is gone took its watch with it.
            self.watcher.unwatch(&folder).ok();
        }
    }
}
