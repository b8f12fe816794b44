//! One folder for all that a test process makes, and a janitor that outlives the process.

use std::fs::Permissions;
use std::io::PipeWriter;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

/// Statics are never dropped, and a killed process runs no code. So a shell waits for the end of
/// a pipe that only the test process holds, and cleans up then.
static ROOT: LazyLock<(PathBuf, PipeWriter)> = LazyLock::new(|| {
    let closed = Permissions::from_mode(0o700);
    let root = tempfile::Builder::new().prefix("soulkeep-test-").permissions(closed).tempdir();
    let root = root.expect("a temporary folder").keep().canonicalize().expect("its real path");
    let (until_exit, alive) = std::io::pipe().expect("a pipe");
    #[expect(clippy::zombie_processes, reason = "it ends after this process does")]
    janitor(&root).stdin(until_exit).spawn().expect("the janitor starts");
    (root, alive)
});

/// A new, empty folder that goes when dropped, and at the latest when the test process ends.
pub fn temp_dir() -> TempDir {
    tempfile::tempdir_in(&ROOT.0).expect("a temporary folder")
}

/// Ends the servers and clusters that run under `dir`, and removes it.
pub(crate) fn sweep(dir: &Path) {
    let _ = janitor(dir).stdin(Stdio::null()).status();
}

fn janitor(dir: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", include_str!("janitor.sh"), "janitor"]).arg(dir);
    // Its own process group spares it the Ctrl-C that ends the tests.
    command.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    command
}
