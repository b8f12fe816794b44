//! Git's lock files, which keep the server and the git command out of each other's way.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::layout;
use crate::error::{At, Result, if_present};

const NAMES: [&str; 2] = ["index.lock", "refs/heads/main.lock"];

/// The server's locks hold this text, or are symbolic links to it. They are made in one step, so
/// those that a crash leaves behind can always be told from git's.
const OURS: &str = "held by soulkeep";

const ABANDONED_AFTER: Duration = Duration::from_secs(600);

/// Editors run `git status` on every save, which holds the index for a moment.
const BRIEF: Duration = Duration::from_millis(100);

/// Holds the index and `main` until dropped.
pub struct Locks(Vec<PathBuf>);

impl Locks {
    /// `None` when a git command holds either.
    pub fn take(git_dir: &Path) -> Result<Option<Self>> {
        let (mut held, ours) = (Self(Vec::new()), layout::own(git_dir, "lock"));
        let is_ready = is_ours(&ours) || fs::write(&ours, OURS).is_ok();
        for name in NAMES {
            let path = git_dir.join(name);
            // A second name for a file costs far less than a new one. Some file systems have no links.
            let taken = match is_ready && fs::hard_link(&ours, &path).is_ok() {
                true => Ok(()),
                false => symlink(OURS, &path).or_else(|_| fs::File::create_new(&path).map(drop)),
            };
            match taken {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
                taken => taken.at(&path)?,
            }
            held.0.push(path);
        }
        Ok(Some(held))
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        for path in &self.0 {
            if let Err(error) = fs::remove_file(path) {
                tracing::warn!(%error, path = %path.display(), "cannot release a git lock");
            }
        }
    }
}

pub fn any_exists(git_dir: &Path) -> bool {
    NAMES.iter().any(|name| git_dir.join(name).symlink_metadata().is_ok())
}

/// Clears the locks that nobody holds, and returns one that somebody may.
pub fn held(git_dir: &Path, mut abandoned: impl FnMut(&str)) -> Result<Option<&'static str>> {
    for name in NAMES {
        let path = git_dir.join(name);
        let mut waited = Duration::ZERO;
        while let Some(found) = if_present(path.symlink_metadata()).at(&path)? {
            let age = found.modified().ok().and_then(|at| at.elapsed().ok()).unwrap_or_default();
            let ours = is_ours(&path);
            if ours || age > ABANDONED_AFTER {
                if_present(fs::remove_file(&path)).at(&path)?;
                if !ours {
                    abandoned(name);
                }
            } else if age.max(waited) < BRIEF {
                std::thread::sleep(BRIEF / 20);
                waited += BRIEF / 20;
            } else {
                return Ok(Some(name));
            }
        }
    }
    Ok(None)
}

fn is_ours(path: &Path) -> bool {
    match path.symlink_metadata() {
        Ok(found) if found.len() != OURS.len() as u64 => false,
        Ok(found) if found.is_file() => fs::read(path).is_ok_and(|text| text == OURS.as_bytes()),
        _ => fs::read_link(path).is_ok_and(|text| text == Path::new(OURS)),
    }
}
