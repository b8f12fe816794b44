//! A folder on this machine. Nothing in it is changed, and no link in it is followed.

use std::path::{Path, PathBuf};
use std::{fs, io};

use soulkeep_core::transfer::{Entry, SourceTree};
use soulkeep_core::{Invalid, quota};
use soulkeep_memory::History;

use super::source::ImportSource;
use crate::Result;

/// Holds a canonical path.
pub struct Folder(pub PathBuf);

impl SourceTree for Folder {
    fn list(&self, folder: &str) -> Result<Vec<(String, Entry)>, Invalid> {
        let folder = self.0.join(folder);
        let describe = |found: io::Result<fs::DirEntry>| {
            let found = found?;
            let (name, facts) = (found.file_name(), found.metadata()?);
            let entry = match name.to_str() {
                Some(_) if facts.is_dir() => Entry::Folder,
                Some(_) if facts.is_file() => Entry::File { bytes: facts.len() },
                _ => Entry::Other,
            };
            Ok((name.to_string_lossy().into_owned(), entry))
        };
        let entries = fs::read_dir(&folder).and_then(|entries| entries.map(describe).collect());
        let mut entries: Vec<(String, Entry)> =
            entries.map_err(|error| cannot_read(&folder, &error))?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    fn peek(&self, name: &str) -> Option<Vec<u8>> {
        let path = self.0.join(name);
        let is_linked = path.canonicalize().ok()? != path;
        let is_small = path.metadata().ok()?.len() <= quota::FILE_BYTES as u64;
        (is_small && !is_linked).then(|| self.read(name).ok())?
    }
}

impl ImportSource for Folder {
    fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.0.join(name);
        let bytes = path.symlink_metadata().and_then(|facts| match facts.is_file() {
            true => fs::read(&path),
            false => Err(io::Error::other("it is not a regular file")),
        });
        Ok(bytes.map_err(|error| cannot_read(&path, &error))?)
    }

    fn lend_objects(&self, git_dir: &str, history: &mut History) -> Result<()> {
        Ok(history.borrow_objects(&self.0.join(git_dir))?)
    }
}

pub fn cannot_read(path: &Path, error: &io::Error) -> Invalid {
    Invalid(format!("cannot read {}: {error}", path.display()))
}
