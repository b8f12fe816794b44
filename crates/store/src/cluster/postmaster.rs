//! One run of Postgres, as a child process.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use sqlx::{Connection, PgConnection};
use tokio::process::Child;
use tokio::time::{Instant, sleep, timeout};

use super::error::{ClusterError, cannot, unless_missing};
use super::{Setup, blocking, leftovers, socket};

/// How long Postgres may be silent. While it says that it is recovering, it has all the time.
const START_PATIENCE: Duration = Duration::from_secs(60);
const STOP_PATIENCE: Duration = Duration::from_secs(20);
const SPARE_CONNECTIONS: u32 = 20;
/// SQLSTATE `cannot_connect_now`.
const STARTING_UP: &str = "57P03";

pub(super) struct Postmaster(Child);

impl Postmaster {
    pub async fn start(setup: &Arc<Setup>) -> Result<Self, ClusterError> {
        let shared = setup.clone();
        let mut postmaster = blocking(move || {
            let child = tokio::process::Command::from(command(&shared)?).spawn();
            child.map(Self).map_err(cannot("run postgres from", &shared.binaries.dir))
        })
        .await?;

        let url = setup.socket.url("postgres");
        let outcome = tokio::select! {
            _ = postmaster.exited() => None,
            ready = accepts_connections(&url) => Some(ready),
        };
        match outcome {
            Some(Ok(())) => Ok(postmaster),
            Some(Err(error)) => {
                postmaster.stop().await;
                Err(ClusterError::Sql(error))
            }
            None => {
                let log = setup.layout.log();
                let text = tokio::fs::read(&log).await.unwrap_or_default();
                Err(ClusterError::Start { log, tail: last_lines(&String::from_utf8_lossy(&text)) })
            }
        }
    }

    /// Waits for Postgres to end, and says how it did.
    pub async fn exited(&mut self) -> String {
        self.0.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string())
    }

    /// A fast shutdown, then an immediate one. Neither loses a commit.
    pub async fn stop(mut self) {
        for signal in [Signal::INT, Signal::QUIT] {
            self.signal(signal);
            if timeout(STOP_PATIENCE, self.exited()).await.is_ok() {
                return;
            }
        }
        tracing::warn!("the private Postgres has not stopped; the next start will stop it");
    }

    fn signal(&self, signal: Signal) {
        // A child has no id once it is reaped, so this cannot reach a stranger.
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process(pid, signal);
        }
    }
}

impl Drop for Postmaster {
    fn drop(&mut self) {
        self.signal(Signal::INT);
    }
}

fn command(setup: &Setup) -> Result<Command, ClusterError> {
    let Setup { layout, runner, binaries, socket, options } = setup;
    let claim = leftovers::clear(layout)?;
    socket::prepare(socket.path(), *runner)?;

    let durable = if options.durable { "on" } else { "off" };
    let settings = [
        "listen_addresses=".to_owned(),
        format!("port={}", socket::PORT),
        format!("unix_socket_directories={}", socket.path().display()),
        "unix_socket_permissions=0700".to_owned(),
        format!("max_connections={}", options.connections.saturating_add(SPARE_CONNECTIONS)),
        format!("fsync={durable}"),
        "synchronous_commit=on".to_owned(),
        // Only this method empties the drive's cache on macOS.
        #[cfg(target_os = "macos")]
        "wal_sync_method=fsync_writethrough".to_owned(),
        "log_checkpoints=off".to_owned(),
        // An error's details can quote a row, and so a message or a key.
        "log_error_verbosity=terse".to_owned(),
    ];
    let mut command = runner.claiming(&binaries.dir.join("postgres"), &claim)?;
    command.arg("-D").arg(runner.spell(layout, &layout.data()));
    command.args(settings.iter().flat_map(|setting| ["-c", setting]));

    let log = layout.log();
    let (stdout, stderr) = new_log(&log).map_err(cannot("write", &log))?;
    command.stdout(stdout).stderr(stderr);
    Ok(command)
}

fn new_log(path: &Path) -> io::Result<(File, File)> {
    unless_missing(fs::rename(path, path.with_extension("log.old")))?;
    let file = File::options().create_new(true).append(true).mode(0o600).open(path)?;
    Ok((file.try_clone()?, file))
}

async fn accepts_connections(url: &str) -> Result<(), sqlx::Error> {
    let mut deadline = Instant::now() + START_PATIENCE;
    loop {
        match PgConnection::connect(url).await {
            Ok(connection) => return connection.close().await,
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(STARTING_UP) => {
                deadline = Instant::now() + START_PATIENCE;
            }
            Err(sqlx::Error::Io(_)) if Instant::now() < deadline => {}
            Err(error) => return Err(error),
        }
        sleep(Duration::from_millis(25)).await;
    }
}

fn last_lines(log: &str) -> String {
    let lines: Vec<&str> = log.lines().collect();
    lines[lines.len().saturating_sub(10)..].join("\n")
}
