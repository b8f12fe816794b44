//! The work files. Every path is opened one name at a time, so that no link is ever followed.

pub mod ignore;
pub mod scan;
mod write;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat, openat, statat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use soulkeep_core::history::ObjectId;
use soulkeep_core::quota;

use crate::git::blob_id;
use crate::warn::Skip;

/// Longer than the coarsest tick of a file system's clock.
const SETTLED_AFTER: Duration = Duration::from_secs(3);

/// What a file's metadata was at some moment. Times are in nanoseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
}

impl Stamp {
    // The fields of `Stat` have other types on other systems.
    #[allow(clippy::unnecessary_cast)]
    fn of(stat: &Stat) -> Self {
        let time = |s: i64, ns: i64| s.saturating_mul(1_000_000_000).saturating_add(ns);
        Self {
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            modified: time(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: time(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }

    /// A file saved just now can be saved again within one tick of the clock, and keep its stamp.
    fn if_settled(self) -> Option<Self> {
        let now = SystemTime::UNIX_EPOCH.elapsed().ok()?;
        let settled = now.saturating_sub(SETTLED_AFTER).as_nanos() as i64;
        (self.modified.max(self.changed) < settled).then_some(self)
    }

    /// Whether a power cut kept the file that had `earlier`, but not its content.
    pub fn is_torn(self, earlier: Self) -> bool {
        self.size == 0
            && earlier.size > 0
            && (self.inode, self.modified) == (earlier.inode, earlier.modified)
    }
}

/// The content that a work file is known to have had.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Known {
    pub blob: ObjectId,
    pub size: u64,
    /// While the file still has this stamp, it still has this content.
    pub stamp: Option<Stamp>,
}

pub enum Found {
    Nothing,
    Folder,
    File(Known),
    /// A link, a special file, or one that is too large or unreadable.
    Skipped,
}

pub struct WorkTree {
    root: OwnedFd,
}

impl WorkTree {
    pub fn open(dir: &Path) -> io::Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self { root: rustix::fs::open(dir, flags, Mode::empty())? })
    }

    pub fn is_plain_file(&self, path: &str) -> bool {
        let stat = self
            .parent(path)
            .and_then(|(folder, name)| statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW));
        stat.is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile)
    }

    /// The plain files, with their sizes, and the folders in `folder`, which is empty or ends in `/`.
    pub fn names_in(&self, folder: &str) -> Vec<(String, Option<u64>)> {
        let Ok((folder, _)) = self.parent(folder) else { return Vec::new() };
        let named = |entry: rustix::fs::DirEntry| {
            let name =
                entry.file_name().to_str().ok().filter(|name| !matches!(*name, "." | ".."))?;
            let stat = statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
            match FileType::from_raw_mode(stat.st_mode) {
                FileType::RegularFile => Some((name.to_owned(), Some(Stamp::of(&stat).size))),
                FileType::Directory => Some((name.to_owned(), None)),
                _ => None,
            }
        };
        rustix::fs::Dir::read_from(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(named)
            .collect()
    }

    /// What is at `path` now. The file is only read if it has changed since `known`.
    pub fn look(&self, path: &str, known: Option<&Known>) -> Found {
        let (folder, name) = match self.parent(path) {
            Ok(found) => found,
            // Behind a file or a link there is nothing of ours, and writing there will fail.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Found::Nothing,
            Err(_) => return Found::Skipped,
        };
        let stat = match statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => stat,
            Err(Errno::NOENT) => return Found::Nothing,
            Err(_) => return Found::Skipped,
        };
        match (FileType::from_raw_mode(stat.st_mode), known) {
            (FileType::Directory, _) => Found::Folder,
            (FileType::RegularFile, Some(known)) if known.stamp == Some(Stamp::of(&stat)) => {
                Found::File(*known)
            }
            (FileType::RegularFile, _) => {
                read_in(&folder, name).map_or(Found::Skipped, |(known, _)| Found::File(known))
            }
            _ => Found::Skipped,
        }
    }

    pub fn read(&self, path: &str) -> Result<(Known, Vec<u8>), Skip> {
        let (folder, name) = self.parent(path).map_err(|e| Skip::Unreadable(e.to_string()))?;
        read_in(&folder, name)
    }

    fn parent<'p>(&self, path: &'p str) -> rustix::io::Result<(OwnedFd, &'p str)> {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let start = rustix::io::fcntl_dupfd_cloexec(&self.root, 0)?;
        let mut names = folders.split('/').filter(|name| !name.is_empty());
        Ok((names.try_fold(start, |folder, name| open_folder(&folder, name))?, name))
    }
}

fn open_folder(parent: impl AsFd, name: &str) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    openat(parent, name, flags, Mode::empty())
}

fn read_in(folder: impl AsFd, name: &str) -> Result<(Known, Vec<u8>), Skip> {
    // Without NONBLOCK, opening a named pipe would wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let failed = |error: Errno| Skip::Unreadable(error.to_string());
    let file = openat(folder, name, flags, Mode::empty()).map_err(failed)?;
    let stat = rustix::fs::fstat(&file).map_err(failed)?;
    if FileType::from_raw_mode(stat.st_mode) != FileType::RegularFile {
        return Err(Skip::NotAFile);
    }
    let (stamp, most) = (Stamp::of(&stat), quota::FILE_BYTES as u64);
    if stamp.size > most {
        return Err(Skip::TooLarge);
    }
    let settled = stamp.if_settled();
    let mut bytes = Vec::with_capacity(stamp.size as usize);
    let read = File::from(file).take(most + 1).read_to_end(&mut bytes);
    let size = read.map_err(|error| Skip::Unreadable(error.to_string()))? as u64;
    if size > most {
        return Err(Skip::TooLarge);
    }
    Ok((Known { blob: blob_id(&bytes), size, stamp: settled }, bytes))
}

/// The folders that hold `path`, outermost first.
pub fn folders_of(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

/// Whether any key lies inside the folder.
pub fn has_inside<T>(map: &std::collections::BTreeMap<String, T>, folder: &str) -> bool {
    let prefix = format!("{folder}/");
    map.range(prefix.clone()..).next().is_some_and(|(path, _)| path.starts_with(&prefix))
}
