//! The files that make `.git` a repository. Written here, so that no template or hook comes along.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Repo;
use super::refs::{self, Head};
use crate::disk::ignore::LITTER;
use crate::error::{At, Result, if_present};

const CONFIG: &str = "[core]
\trepositoryformatversion = 0
\tbare = false
\tfilemode = false
\tautocrlf = false
\tprecomposeunicode = true
\tquotepath = false
";

/// Outranks any `.gitattributes`, so that the git command sees the same bytes as the server.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";

/// A file in the server's own corner of `.git`.
pub fn own(git_dir: &Path, name: &str) -> PathBuf {
    git_dir.join("soulkeep").join(name)
}

/// Checks what opening the repository does not.
pub fn is_whole(git_dir: &Path) -> bool {
    git_dir.symlink_metadata().is_ok_and(|found| found.is_dir())
        && git_dir.join("refs/heads").is_dir()
        && refs::head(git_dir).is_ok()
}

/// Supplies whatever is missing or unreadable, and keeps the rest.
pub fn repair(git_dir: &Path) -> Result<()> {
    for folder in ["", "info", "objects", "objects/pack", "refs", "refs/heads", "soulkeep"] {
        let path = if folder.is_empty() { git_dir.to_owned() } else { git_dir.join(folder) };
        if path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            fs::remove_file(&path).at(&path)?;
        }
        fs::create_dir_all(&path).at(&path)?;
    }
    for (name, text) in
        [("config", CONFIG), ("info/attributes", ATTRIBUTES), ("info/exclude", LITTER)]
    {
        if !git_dir.join(name).metadata().is_ok_and(|found| found.len() > 0) {
            replace(git_dir, name, text.as_bytes())?;
        }
    }
    if refs::head(git_dir).is_err_and(|error| error.is_damage()) {
        refs::point_head_at_main(git_dir)?;
    }
    let repo = match Repo::open(git_dir) {
        Ok(repo) => repo,
        Err(error) if error.is_damage() => {
            for name in ["config", "commondir", "shallow"] {
                set_aside(git_dir, name)?;
            }
            replace(git_dir, "config", CONFIG.as_bytes())?;
            Repo::open(git_dir)?
        }
        Err(error) => return Err(error),
    };
    // A bare `git init` leaves HEAD on a branch that holds nothing.
    if let Head::Branch(name) = refs::head(git_dir)?
        && repo.git.refname_to_id(&format!("refs/heads/{name}")).is_err()
    {
        refs::point_head_at_main(git_dir)?;
    }
    Ok(())
}

/// Replaces a file under `.git` in one step.
pub fn replace(git_dir: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let (scratch, path) = (own(git_dir, "next"), git_dir.join(name));
    fs::write(&scratch, bytes).at(&scratch)?;
    swap_in(&scratch, &path).at(&path)
}

/// A rename over `path`. On ext4 a plain one starts a flush to disk, which nothing here needs.
pub fn swap_in(new: &Path, path: &Path) -> io::Result<()> {
    match exchange(new, path) {
        Ok(()) => fs::remove_file(new),
        Err(_) => fs::rename(new, path),
    }
}

#[cfg(target_os = "linux")]
fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
}

#[cfg(not(target_os = "linux"))]
fn exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Moves an unusable file out of git's sight, to where its owner can still look at it.
pub fn set_aside(git_dir: &Path, name: &str) -> Result<()> {
    let (path, aside) = (git_dir.join(name), own(git_dir, &format!("damaged-{name}")));
    if aside.is_dir() {
        fs::remove_dir_all(&aside).at(&aside)?;
    }
    if_present(fs::rename(&path, &aside)).at(&path).map(drop)
}
