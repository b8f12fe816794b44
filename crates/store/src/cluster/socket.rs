//! The folder of the cluster's socket. Whoever can enter it can use the database.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::ROLE;
use super::error::{ClusterError, cannot, unless_missing};
use super::layout::Layout;
use super::runner::Runner;

/// Only names the socket's file: nothing listens on TCP.
pub(super) const PORT: u16 = 5432;
/// A socket's path holds 103 bytes on macOS, and its file's name takes 14.
const LONGEST_DIR: usize = 89;

/// Invariant: the path is short, and needs no quoting in a URL or a Postgres setting.
pub(super) struct SocketDir(PathBuf);

impl SocketDir {
    /// Beside the data where that path will do, else in `/tmp` under a name that the next start
    /// finds again and that a copy of the cluster does not share.
    pub fn choose(layout: &Layout, runner: Runner) -> Result<Self, ClusterError> {
        let dir = fs::metadata(layout.dir()).map_err(cannot("read", layout.dir()))?;
        let reachable = |path: &PathBuf| is_plain(path) && runner.spell(layout, path) == *path;
        let beside = Some(layout.socket()).filter(reachable);
        let elsewhere = (0..100)
            .map(|n| PathBuf::from(format!("/tmp/soulkeep-{:x}-{:x}-{n}", dir.dev(), dir.ino())));
        for candidate in beside.into_iter().chain(elsewhere) {
            match prepare(&candidate, runner) {
                Err(ClusterError::Io { error, .. })
                    if error.kind() == io::ErrorKind::AlreadyExists => {}
                result => return result.map(|()| Self(candidate)),
            }
        }
        Err(cannot("find a free name in", Path::new("/tmp"))(io::ErrorKind::AlreadyExists.into()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn url(&self, database: &str) -> String {
        url(&self.0, database)
    }
}

/// Spells out every part, so that no `PG*` variable of the user's can redirect it.
pub(super) fn url(dir: &Path, database: &str) -> String {
    let dir = dir.display();
    format!("postgres://{ROLE}@localhost:{PORT}/{database}?host={dir}&sslmode=disable")
}

impl Drop for SocketDir {
    /// Removes the folder if Postgres has emptied it.
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

/// Makes the folder, or checks that the one found is closed to others and clears it.
/// Call it only under a claim, since it removes the socket's lock file.
pub(super) fn prepare(dir: &Path, runner: Runner) -> Result<(), ClusterError> {
    let Err(error) = DirBuilder::new().mode(0o700).create(dir) else {
        return runner.hand_over(dir);
    };
    let private = fs::symlink_metadata(dir).is_ok_and(|found| {
        found.is_dir() && found.uid() == runner.uid() && found.mode() & 0o077 == 0
    });
    if !private {
        return Err(cannot("create", dir)(error));
    }
    let lock = dir.join(format!(".s.PGSQL.{PORT}.lock"));
    unless_missing(fs::remove_file(&lock)).map_err(cannot("remove", &lock))
}

fn is_plain(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    bytes.len() <= LONGEST_DIR
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(byte))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_folder_that_others_can_enter_is_passed_over() {
        let dir = tempfile::tempdir().unwrap();
        let layout = Layout::create(&dir.path().join("with space")).unwrap();
        let choose = || SocketDir::choose(&layout, Runner::Myself).unwrap();

        let first = choose();
        assert!(is_plain(first.path()));
        let again = choose();
        assert_eq!(again.path(), first.path());

        fs::set_permissions(first.path(), fs::Permissions::from_mode(0o755)).unwrap();
        let second = choose();
        assert_ne!(second.path(), first.path());
    }
}
