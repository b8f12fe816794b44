//! Who Postgres runs as. It refuses root, so root needs a stand-in.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::error::{ClusterError, cannot};
use super::layout::Layout;
use super::leftovers::Claim;

/// Moves the claim from standard input, which initdb replaces for its children, to descriptor 9.
const KEEP_CLAIM: &str = r#"exec "$@" 9<&0 </dev/null"#;
/// The cluster's folder by way of that descriptor, which passes by any closed parent folder.
const CLAIMED_DIR: &str = "/proc/self/fd/9";
/// For an account that cannot run programs from inside root's data directory.
const OPEN_DOWNLOADS: &str = "/var/cache/soulkeep/postgres";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Runner {
    /// We are not root.
    Myself,
    /// Root in a user namespace, where it has another id and no privileges but keeps its files.
    Namespace,
    /// An unprivileged account, where user namespaces are forbidden, as in most containers.
    Account { uid: u32, gid: u32 },
}

impl Runner {
    pub fn choose(layout: &Layout) -> Result<Self, ClusterError> {
        if !rustix::process::geteuid().is_root() {
            return Ok(Self::Myself);
        }
        if !Path::new("/proc/self/fd").is_dir() {
            return Err(ClusterError::Root);
        }
        let dir = fs::metadata(layout.dir()).map_err(cannot("read", layout.dir()))?;
        if dir.uid() != 0 {
            return Ok(Self::Account { uid: dir.uid(), gid: dir.gid() });
        }
        let mut probe = Self::Namespace.command("/bin/sh");
        probe.args(["-c", r#"test -w "$0""#]).arg(layout.dir());
        if probe.output().is_ok_and(|output| output.status.success()) {
            return Ok(Self::Namespace);
        }
        let passwd = fs::read_to_string("/etc/passwd").unwrap_or_default();
        let found = ["postgres", "nobody"].into_iter().find_map(|name| account(&passwd, name));
        found.ok_or(ClusterError::Root)
    }

    /// A command that sees none of our secrets and no `PG*` variable. It has its own process
    /// group, so Ctrl-C reaches the server alone, which stops Postgres after it has drained.
    pub fn command(self, program: impl AsRef<OsStr>) -> Command {
        let mut command = match self {
            Self::Namespace => {
                let mut unshare = Command::new("unshare");
                unshare.args(["--user", "--"]).arg(program);
                unshare
            }
            Self::Myself | Self::Account { .. } => Command::new(program),
        };
        if let Self::Account { uid, gid } = self {
            command.uid(uid).gid(gid);
        }
        let kept =
            std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "LD_LIBRARY_PATH");
        command.env_clear().envs(kept).env("LC_ALL", "C").env("TZ", "UTC");
        command.current_dir("/").stdin(Stdio::null()).process_group(0);
        command
    }

    /// A command that holds `claim` until it and all of its descendants have ended.
    pub fn claiming(self, program: &Path, claim: &Claim) -> Result<Command, ClusterError> {
        let mut command = self.command("/bin/sh");
        command.args(["-c", KEEP_CLAIM, "sh"]).arg(program);
        command.stdin(claim.share().map_err(cannot("run", program))?);
        Ok(command)
    }

    /// How a [`Runner::claiming`] command must spell `path` in order to reach it.
    pub fn spell(self, layout: &Layout, path: &Path) -> PathBuf {
        match (self, path.strip_prefix(layout.dir())) {
            (Self::Account { .. }, Ok(inside)) => Path::new(CLAIMED_DIR).join(inside),
            _ => path.to_owned(),
        }
    }

    pub fn downloads(self, layout: &Layout) -> PathBuf {
        match self {
            Self::Account { .. } => OPEN_DOWNLOADS.into(),
            Self::Myself | Self::Namespace => layout.downloads(),
        }
    }

    /// The owner of the files that Postgres makes.
    pub fn uid(self) -> u32 {
        match self {
            Self::Account { uid, .. } => uid,
            Self::Myself | Self::Namespace => rustix::process::geteuid().as_raw(),
        }
    }

    /// Makes a folder of ours, with all that it holds, the runner's own.
    pub fn hand_over(self, dir: &Path) -> Result<(), ClusterError> {
        match self {
            Self::Account { uid, gid } => chown_tree(dir, uid, gid).map_err(cannot("chown", dir)),
            Self::Myself | Self::Namespace => Ok(()),
        }
    }
}

/// A folder changes hands after its contents, so an interrupted run is simply repeated.
fn chown_tree(path: &Path, uid: u32, gid: u32) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    if metadata.uid() == uid {
        return Ok(());
    }
    if metadata.is_dir() {
        for entry in fs::read_dir(path)? {
            chown_tree(&entry?.path(), uid, gid)?;
        }
    }
    lchown(path, Some(uid), Some(gid))
}

fn account(passwd: &str, name: &str) -> Option<Runner> {
    let line = passwd.lines().find(|line| line.split(':').next() == Some(name))?;
    let mut ids = line.split(':').skip(2).map(str::parse);
    Some(Runner::Account { uid: ids.next()?.ok()?, gid: ids.next()?.ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accounts_are_found_by_their_whole_name() {
        let passwd = "postgresql:x:1:2::/:/bin/sh\nbroken\npostgres:x:101:104::/:/bin/sh\n";
        assert_eq!(account(passwd, "postgres"), Some(Runner::Account { uid: 101, gid: 104 }));
        assert_eq!(account(passwd, "broken"), None);
        assert_eq!(account(passwd, "nobody"), None);
    }
}
