//! Lists the work files without reading them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{AtFlags, Dir, FileType, statat};
use rustix::io::Errno;
use soulkeep_core::layout::PRIVATE;
use soulkeep_core::path::fold;
use soulkeep_core::quota;
use soulkeep_core::selection::Selection;

use super::ignore::Ignores;
use super::{Stamp, WorkTree, folders_of, open_folder};
use crate::git::tree::parse_name;
use crate::warn::Skip;

/// The paths that belong to the memory already, whatever their names.
pub trait Tracked {
    fn has_file(&self, path: &str) -> bool;
    fn has_folder(&self, path: &str) -> bool;
}

#[derive(Default)]
pub struct Listing {
    /// Every key is a valid memory path.
    pub files: BTreeMap<String, Stamp>,
    /// Files whose names are not in NFC: the name on disk, the memory path and the stamp.
    pub decomposed: Vec<(String, String, Stamp)>,
    pub skipped: BTreeMap<String, Skip>,
    /// Paths whose file was skipped under another spelling.
    pub unseen: BTreeSet<String>,
}

impl Listing {
    /// Whether the scan could not see `path`, so that its absence means nothing.
    pub fn hides(&self, path: &str) -> bool {
        self.unseen.contains(path)
            || folders_of(path).chain([path]).any(|path| self.skipped.contains_key(path))
    }
}

/// The folders in `private/` that a scan enters.
pub struct People<'a> {
    pub selection: &'a Selection,
    /// If set, only these spellings are tried, and `private/` is not listed.
    pub names: Option<BTreeSet<&'a str>>,
}

impl WorkTree {
    pub fn scan(&self, tracked: &dyn Tracked, people: Option<&People<'_>>) -> io::Result<Listing> {
        let mut scan =
            Scan { tracked, people, ignores: Ignores::new(self), listing: Listing::default() };
        scan.folder(&self.root, "")?;
        Ok(scan.listing)
    }
}

struct Scan<'a> {
    tracked: &'a dyn Tracked,
    people: Option<&'a People<'a>>,
    ignores: Ignores<'a>,
    listing: Listing,
}

impl Scan<'_> {
    fn folder(&mut self, folder: &OwnedFd, prefix: &str) -> rustix::io::Result<()> {
        let people = self.people.filter(|_| fold(prefix).strip_suffix('/') == Some(PRIVATE));
        if let Some(names) = people.and_then(|people| people.names.as_ref()) {
            names.iter().for_each(|name| self.visit(folder, prefix, name.as_bytes()));
            return Ok(());
        }
        for entry in Dir::read_from(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            let is_wanted = |people: &People| {
                people.selection.has_folder(&fold(&String::from_utf8_lossy(name)))
            };
            let is_gits = prefix.is_empty() && name == b".git";
            if !matches!(name, b"." | b"..") && !is_gits && people.is_none_or(is_wanted) {
                self.visit(folder, prefix, name);
            }
        }
        Ok(())
    }

    fn visit(&mut self, folder: &OwnedFd, prefix: &str, name: &[u8]) {
        let path = format!("{prefix}{}", String::from_utf8_lossy(name));
        if let Err(skip) = self.entry(folder, name, &path) {
            self.listing.skipped.insert(path, skip);
        }
    }

    fn entry(&mut self, folder: &OwnedFd, name: &[u8], path: &str) -> Result<(), Skip> {
        let unreadable = |error: Errno| Skip::Unreadable(error.to_string());
        let stat = match statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => return Ok(()),
            stat => stat.map_err(unreadable)?,
        };
        let kind = FileType::from_raw_mode(stat.st_mode);
        let tracked = match kind {
            FileType::RegularFile => self.tracked.has_file(path),
            FileType::Directory => self.tracked.has_folder(path),
            _ => self.tracked.has_file(path) || self.tracked.has_folder(path),
        };
        let mut composed = None;
        if !tracked {
            // `path` hides bytes that are not UTF-8.
            let parsed =
                parse_name(if str::from_utf8(name).is_ok() { path.as_bytes() } else { name });
            composed = parsed.as_ref().ok().map(ToString::to_string).filter(|nfc| nfc != path);
            let known = |nfc: &String| self.tracked.has_file(nfc) || self.tracked.has_folder(nfc);
            if !composed.as_ref().is_some_and(known)
                && self.ignores.covers(path, kind == FileType::Directory)
            {
                return Ok(());
            }
            parsed?;
        }

        let stamp = Stamp::of(&stat);
        match (kind, composed) {
            (FileType::Directory, _) => {
                let name = path.rsplit('/').next().unwrap_or(path);
                let inner = open_folder(folder, name).map_err(unreadable)?;
                self.folder(&inner, &format!("{path}/")).map_err(unreadable)?;
            }
            (FileType::RegularFile, _) if stamp.size > quota::FILE_BYTES as u64 => {
                return Err(Skip::TooLarge);
            }
            (FileType::RegularFile, Some(nfc)) => {
                self.listing.decomposed.push((path.to_owned(), nfc, stamp));
            }
            (FileType::RegularFile, None) => {
                self.listing.files.insert(path.to_owned(), stamp);
            }
            _ => return Err(Skip::NotAFile),
        }
        Ok(())
    }
}
