//! Why the cluster did not start, in words that name the cure.

use std::io;
use std::path::{Path, PathBuf};

const INSTALL: &str = "Install it (Debian and Ubuntu: `apt install postgresql`; Fedora: \
    `dnf install postgresql-server`; macOS: `brew install postgresql@17`), or set DATABASE_URL";

#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("Postgres 15 or later is not installed, and {download}. {INSTALL}")]
    NotInstalled { download: String },
    #[error(
        "the cluster in {dir} needs Postgres {major}, which is not installed ({found}), and \
         {download}. Install it (Debian and Ubuntu: `apt install postgresql-{major}`; macOS: \
         `brew install postgresql@{major}`), or move the cluster to another version with pg_upgrade"
    )]
    WrongVersion { dir: PathBuf, major: u32, found: String, download: String },
    #[error(
        "{0} is not a Postgres cluster: it has no valid PG_VERSION. Restore it or move it away"
    )]
    Damaged(PathBuf),
    #[error(
        "Postgres refuses to run as root. Start Soulkeep as an ordinary user, or set DATABASE_URL"
    )]
    Root,
    #[error("another Postgres is using {0}. Stop it, then start again")]
    InUse(PathBuf),
    #[error("initdb could not create the private Postgres cluster:\n{0}")]
    Init(String),
    #[error("the private Postgres did not start. {log} ends:\n{tail}")]
    Start { log: PathBuf, tail: String },
    #[error("the private Postgres started but cannot be used: {0}")]
    Sql(sqlx::Error),
    #[error(
        "a server is using the data directory, but the private Postgres in {0} is not running. If \
         that server is starting or stopping, try again; if it has a DATABASE_URL, use pg_dump"
    )]
    Down(PathBuf),
    #[error("{program} failed ({status}):\n{said}")]
    Program { program: &'static str, status: std::process::ExitStatus, said: String },
    #[error(
        "the backup is from Postgres {dump}, and this machine's is {found}. Install {dump} or \
         later, and put it first on PATH"
    )]
    NewerDump { dump: u32, found: u32 },
    #[error(transparent)]
    Unusable(crate::OpenError),
    #[error("cannot {action} {path}: {error}")]
    Io { action: &'static str, path: PathBuf, error: io::Error },
    #[error("starting the private Postgres was interrupted: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
}

/// For `map_err`: says what was being done, and to which path.
pub(super) fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> ClusterError {
    move |error| ClusterError::Io { action, path: path.to_owned(), error }
}

/// For removals, where a thing that is already gone is fine.
pub(super) fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
