//! Copies Soulkeep's database out of a cluster and into one, with Postgres's own programs.

use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;

use tokio::process::Command;

use super::binaries::{self, Binaries};
use super::error::{ClusterError, cannot};
use super::layout::Layout;
use super::runner::Runner;
use super::{Cluster, DATABASE, blocking, init, leftovers, socket};

/// The way into a running cluster, and the programs that match it.
pub struct Access {
    url: String,
    binaries: Binaries,
}

impl Cluster {
    pub fn access(&self) -> Access {
        Access { url: self.url(), binaries: self.setup.binaries.clone() }
    }
}

impl Access {
    /// For the cluster in `dir` that another process runs, which is left undisturbed.
    pub async fn to_running(dir: PathBuf) -> Result<Self, ClusterError> {
        blocking(move || {
            let layout = Layout::create(&dir)?;
            let socket = leftovers::live_socket_dir(&layout).ok_or(ClusterError::Down(dir))?;
            let major = init::existing_major(&layout)?;
            let binaries = binaries::obtain(Runner::choose(&layout)?, &layout, major, false)?;
            Ok(Self { url: socket::url(&socket, DATABASE), binaries })
        })
        .await
    }

    pub fn major(&self) -> u32 {
        self.binaries.major
    }

    /// Writes one consistent moment of the database, whatever is being written to it meanwhile.
    pub async fn dump(&self, to: File) -> Result<(), ClusterError> {
        self.run("pg_dump", &["--format=custom", "--compress=0"], Stdio::null(), to.into()).await
    }

    /// Fills an empty database from a dump by Postgres `major`, and migrates it.
    pub async fn load(&self, from: File, major: u32) -> Result<(), ClusterError> {
        if major > self.major() {
            return Err(ClusterError::NewerDump { dump: major, found: self.major() });
        }
        let flags = ["--single-transaction", "--no-owner", "--no-privileges"];
        self.run("pg_restore", &flags, from.into(), Stdio::null()).await?;
        crate::open(&self.url, 1).await.map_err(ClusterError::Unusable)?.close();
        Ok(())
    }

    /// Unlike Postgres itself these run as root too, so they need no stand-in.
    async fn run(
        &self,
        program: &'static str,
        flags: &[&str],
        input: Stdio,
        output: Stdio,
    ) -> Result<(), ClusterError> {
        let path = self.binaries.dir.join(program);
        let mut command = Command::from(Runner::Myself.command(&path));
        command.args(flags).args(["--no-password", "--dbname", &self.url]);
        command.stdin(input).stdout(output).stderr(Stdio::piped()).kill_on_drop(true);
        let child = command.spawn().map_err(cannot("run", &path))?;
        let ended = child.wait_with_output().await.map_err(cannot("run", &path))?;
        if ended.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&ended.stderr).trim().to_owned();
        Err(ClusterError::Program { program, status: ended.status, said })
    }
}
