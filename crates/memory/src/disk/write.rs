//! Replacing, removing and moving work files.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, fstat, mkdirat, renameat, statat, unlinkat};
use rustix::io::Errno;
use soulkeep_core::quota;

use super::{Stamp, WorkTree, folders_of, open_folder};
use crate::error::if_present;

/// A file's next content, complete and waiting outside the work tree.
pub struct Staged<'a> {
    path: &'a Path,
    file: File,
    modified: i64,
}

impl WorkTree {
    pub fn stage<'a>(
        &self,
        at: &'a Path,
        bytes: &[u8],
        executable: bool,
    ) -> io::Result<Staged<'a>> {
        if_present(std::fs::remove_file(at))?;
        let mode = if executable { 0o777 } else { 0o666 };
        let mut file = File::options().write(true).create_new(true).mode(mode).open(at)?;
        file.write_all(bytes)?;
        // With its time set back a little, the file cannot be saved again without a new stamp,
        // however soon. So the server's own files need never be read to see if they changed.
        file.set_modified(file.metadata()?.modified()? - Duration::from_micros(1))?;
        let modified = Stamp::of(&fstat(&file)?).modified;
        Ok(Staged { path: at, file, modified })
    }

    /// Puts a staged file at `path`, with the owner and permissions of the one it replaces.
    pub fn place(&self, staged: Staged<'_>, path: &str) -> io::Result<Option<Stamp>> {
        let (folder, name) = self.make_parent(path)?;
        match statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(old) if FileType::from_raw_mode(old.st_mode) == FileType::Directory => {
                remove_empty(&folder, name, quota::PATH_DEPTH)?;
            }
            Ok(old) => {
                // Either may be refused, and the content matters more.
                let _ = fchown(&staged.file, Some(old.st_uid), Some(old.st_gid));
                let mode = Permissions::from_mode((old.st_mode & 0o777) as _);
                let _ = staged.file.set_permissions(mode);
            }
            Err(_) => {}
        }
        renameat(CWD, staged.path, &folder, name)?;
        let stamp = Stamp::of(&fstat(&staged.file)?);
        Ok(Some(stamp).filter(|stamp| stamp.modified == staged.modified))
    }

    pub fn remove(&self, path: &str) -> io::Result<()> {
        let (folder, name) = self.parent(path)?;
        unlinkat(&folder, name, AtFlags::empty())?;
        self.prune(path);
        Ok(())
    }

    pub fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let (old_folder, old_name) = self.parent(from)?;
        let (new_folder, new_name) = self.make_parent(to)?;
        renameat(&old_folder, old_name, &new_folder, new_name)?;
        self.prune(from);
        Ok(())
    }

    /// Removes the folders that held `path`, as far as they are now empty.
    fn prune(&self, path: &str) {
        let _ = folders_of(path).rev().try_for_each(|folder| {
            let (parent, name) = self.parent(folder)?;
            unlinkat(&parent, name, AtFlags::REMOVEDIR)
        });
    }

    fn make_parent<'p>(&self, path: &'p str) -> io::Result<(OwnedFd, &'p str)> {
        match self.parent(path) {
            Err(Errno::NOENT) => {}
            found => return Ok(found?),
        }
        for folder in folders_of(path) {
            let (parent, name) = self.parent(folder)?;
            match mkdirat(&parent, name, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(self.parent(path)?)
    }
}

/// Removes a folder that holds nothing but empty folders.
fn remove_empty(parent: &OwnedFd, name: &str, depth: usize) -> rustix::io::Result<()> {
    let folder = open_folder(parent, name)?;
    for entry in Dir::read_from(&folder)? {
        match entry?.file_name().to_str() {
            Ok("." | "..") => {}
            Ok(inner) if depth > 0 && remove_empty(&folder, inner, depth - 1).is_ok() => {}
            _ => return Err(Errno::NOTEMPTY),
        }
    }
    unlinkat(parent, name, AtFlags::REMOVEDIR)
}
