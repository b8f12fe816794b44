//! A project's directory, read with the same care as a memory root: no link is ever followed.

use std::io;
use std::path::Path;

use chrono::{DateTime, Utc};
use soulkeep_core::path::{MemoryPath, fold};

use crate::disk::WorkTree;
use crate::disk::ignore::Ignores;

/// How many names one listing looks at.
const MOST_ENTRIES: usize = 50_000;

pub struct ProjectDir {
    disk: WorkTree,
    /// The project's place in `disk`, which is the top of its git repository: empty, or ends in `/`.
    prefix: String,
}

pub enum ProjectFile {
    /// Missing, hidden, or not a plain file.
    Absent,
    /// Too large, or the server may not read it.
    Unreadable,
    Bytes(Vec<u8>),
}

impl ProjectDir {
    /// `dir` is canonical and lies in `root`, above which nothing is read.
    pub fn open(dir: &Path, root: &Path) -> io::Result<Self> {
        let top = dir
            .ancestors()
            .take_while(|above| above.starts_with(root))
            .find(|above| above.join(".git").exists());
        let inner = top
            .and_then(|top| Some((top, dir.strip_prefix(top).ok()?.to_str()?)))
            .filter(|(_, inner)| !inner.is_empty());
        if let Some((top, inner)) = inner {
            let disk = WorkTree::open(top)?;
            if !Ignores::new(&disk).covers(inner, true) {
                return Ok(Self { disk, prefix: format!("{inner}/") });
            }
        }
        Ok(Self { disk: WorkTree::open(dir)?, prefix: String::new() })
    }

    pub fn read(&self, path: &MemoryPath) -> ProjectFile {
        let path = format!("{}{path}", self.prefix);
        if !self.is_spelled_so(&path) || self.hides(&mut Ignores::new(&self.disk), &path, false) {
            return ProjectFile::Absent;
        }
        match self.disk.read(&path) {
            Ok((_, bytes)) => ProjectFile::Bytes(bytes),
            Err(_) if self.disk.is_plain_file(&path) => ProjectFile::Unreadable,
            _ => ProjectFile::Absent,
        }
    }

    /// For a `path` that [`Self::list`] gave: its bytes, and when it last changed.
    pub fn read_listed(&self, path: &MemoryPath) -> Option<(Vec<u8>, DateTime<Utc>)> {
        let (known, bytes) = self.disk.read(&format!("{}{path}", self.prefix)).ok()?;
        // A file has no stamp in the moments after it is saved.
        let changed = known.stamp.map(|stamp| DateTime::from_timestamp_nanos(stamp.modified));
        Some((bytes, changed.unwrap_or_else(Utc::now)))
    }

    /// The visible files at or below `folder` with their sizes, and whether that is all of them.
    pub fn list(&self, folder: Option<&MemoryPath>) -> (Vec<(MemoryPath, u64)>, bool) {
        let start = folder.map_or(String::new(), |folder| format!("{folder}/"));
        let (mut ignores, mut files, mut budget) =
            (Ignores::new(&self.disk), Vec::new(), MOST_ENTRIES);
        let mut folders = std::collections::VecDeque::from([start]);
        while let Some(folder) = folders.pop_front() {
            let on_disk = format!("{}{folder}", self.prefix);
            if !self.is_spelled_so(on_disk.trim_end_matches('/')) {
                continue;
            }
            for (name, size) in self.disk.names_in(&on_disk) {
                let Some(left) = budget.checked_sub(1) else { return (files, false) };
                budget = left;
                let path = MemoryPath::parse(&format!("{folder}{name}")).ok();
                match (
                    path.filter(|_| {
                        !self.hides(&mut ignores, &format!("{on_disk}{name}"), size.is_none())
                    }),
                    size,
                ) {
                    (Some(path), Some(size)) => files.push((path, size)),
                    (Some(path), None) => folders.push_back(format!("{path}/")),
                    (None, _) => {}
                }
            }
        }
        (files, true)
    }

    fn hides(&self, ignores: &mut Ignores<'_>, path: &str, is_folder: bool) -> bool {
        let secret = |name: &str| name == ".env" || name == ".envrc" || name.starts_with(".env.");
        fold(&path[self.prefix.len()..]).split('/').any(secret) || ignores.covers(path, is_folder)
    }

    /// On a disk that ignores case, another spelling would slip past an ignore rule.
    fn is_spelled_so(&self, path: &str) -> bool {
        let starts = [0].into_iter().chain(path.match_indices('/').map(|(at, _)| at + 1));
        !cfg!(target_os = "macos")
            || path.is_empty()
            || starts.zip(path.split('/')).all(|(at, name)| {
                self.disk.names_in(&path[..at]).iter().any(|(found, _)| found == name)
            })
    }
}
