//! The real binary, run as a user would run it.

mod builder;
#[cfg(target_os = "linux")]
mod limits;

use std::fs::{self, File};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process_group};
use tempfile::TempDir;
use tokio::sync::watch;

pub use self::builder::ServerBuilder;
use crate::{Client, Database, assert_no_panic, eventually, scratch};

/// The admin key of every server, unless a test sets `SOULKEEP_ADMIN_TOKEN` itself.
pub const ADMIN_KEY: &str = "test-admin-key-5f0c1e7a";
const LISTENING: &str = "Soulkeep is listening on http://";

/// How a server ended, and what it had written.
#[derive(Debug)]
pub struct Exit {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// A `soulkeep serve` with a clean environment, its own temporary home, a free port and a fresh
/// database. Dropping it kills it and removes its files; a failing test prints its log first.
/// A panic in the log of any of its runs fails the test then.
pub struct Server {
    plan: ServerBuilder,
    home: TempDir,
    process: Option<Child>,
    address: watch::Sender<SocketAddr>,
}

impl Server {
    /// `binary` is an absolute path. The janitor knows it by a name that starts with `soulkeep`.
    pub fn builder(binary: impl Into<PathBuf>) -> ServerBuilder {
        ServerBuilder::new(binary.into())
    }

    fn new(plan: ServerBuilder) -> Self {
        let address = watch::Sender::new(SocketAddr::from(([127, 0, 0, 1], 0)));
        Self { plan, home: scratch::temp_dir(), process: None, address }
    }

    /// A client that sends the admin key.
    pub fn api(&self) -> Client {
        Client::following(self.address.subscribe()).with_key(&self.admin_key())
    }

    /// The key that the server was given, or else the one that it generated.
    pub fn admin_key(&self) -> String {
        let given = self.plan.env.get("SOULKEEP_ADMIN_TOKEN").filter(|key| !key.is_empty());
        given.cloned().unwrap_or_else(|| read(&self.data_dir().join("admin.key")).trim().to_owned())
    }

    /// Such as `http://127.0.0.1:40123`. A restart changes the port.
    pub fn url(&self) -> String {
        format!("http://{}", *self.address.borrow())
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the server is running").id()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.home.path().join(&self.plan.data_dir)
    }

    /// The server's database. Panics for a private cluster.
    pub fn database(&self) -> &Database {
        self.plan.database.as_ref().expect("the server runs a private cluster")
    }

    /// What the latest run printed on standard output: its banner.
    pub fn stdout(&self) -> String {
        read(&self.home.path().join("stdout"))
    }

    /// What all runs so far wrote to standard error.
    pub fn logs(&self) -> String {
        read(&self.home.path().join("stderr"))
    }

    /// Starts a second server with the same settings and database, and its own data directory.
    pub async fn replica(&self) -> Server {
        self.plan.clone().database(self.database()).data_dir("data").start().await
    }

    /// Changes a variable for the next [`Server::restart`].
    pub fn set_env(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.plan.env.insert(name.into(), value.into());
    }

    /// Signals the server's process group, as a terminal does, and does not wait.
    pub fn signal(&self, signal: Signal) {
        let process = self.process.as_ref().expect("the server is running");
        kill_process_group(Pid::from_child(process), signal).expect("the signal is sent");
    }

    /// Waits for the server to end.
    pub async fn exited(&mut self) -> Exit {
        eventually(async || self.poll_exit()).await
    }

    /// Sends SIGTERM, waits for the drain, and asserts a clean exit.
    pub async fn stop(&mut self) {
        self.signal(Signal::TERM);
        let status = self.exited().await.status;
        assert!(status.success(), "the server stopped with {status}");
    }

    /// Kills the server with no chance to tidy up. A private cluster is left running.
    pub async fn kill9(&mut self) {
        self.signal(Signal::KILL);
        self.exited().await;
    }

    /// Starts again on the same data and database, after a [`Server::stop`] if it is running.
    pub async fn restart(&mut self) {
        if let Err(exit) = self.try_restart().await {
            panic!("the server did not start again: {}", exit.status);
        }
    }

    /// Like [`Server::restart`], for a start that may be refused.
    pub async fn try_restart(&mut self) -> Result<(), Exit> {
        if self.process.is_some() {
            self.stop().await;
        }
        self.spawn();
        let outcome = async || self.announced().map(Ok).or_else(|| self.poll_exit().map(Err));
        let address = eventually(outcome).await?;
        self.address.send_replace(address);
        Ok(())
    }

    /// Starts a stopped server and does not wait for it, so that its start can be interrupted.
    pub fn spawn(&mut self) {
        assert!(self.process.is_none(), "the server is running already");
        let home = self.home.path();
        let mut command = Command::new(&self.plan.binary);
        command.arg("serve").args(&self.plan.args).current_dir(home).process_group(0);
        command.env_clear().env("HOME", home).env("SOULKEEP_DATA_DIR", self.data_dir());
        if let Some(database) = &self.plan.database {
            command.env("DATABASE_URL", database.url());
        }
        command.envs(&self.plan.env);
        if let Some(toml) = &self.plan.toml {
            fs::write(home.join("soulkeep.toml"), toml).expect("the TOML file is written");
            command.args(["--config", "soulkeep.toml"]);
        }
        let stdout = File::create(home.join("stdout")).expect("a file for standard output");
        let stderr = File::options().create(true).append(true).open(home.join("stderr"));
        command.stdin(Stdio::null()).stdout(stdout).stderr(stderr.expect("a file for the log"));

        let process = self.process.insert(command.spawn().expect("the binary runs"));
        fs::write(home.join("server.pid"), process.id().to_string()).expect("the pid is noted");
    }

    fn announced(&self) -> Option<SocketAddr> {
        let banner = self.stdout();
        match serde_json::from_str::<serde_json::Value>(&banner) {
            Ok(facts) => facts["url"].as_str()?.strip_prefix("http://")?.parse().ok(),
            Err(_) => banner.split_once(LISTENING)?.1.split_once('\n')?.0.parse().ok(),
        }
    }

    fn poll_exit(&mut self) -> Option<Exit> {
        let process = self.process.as_mut().expect("the server is running");
        let status = process.try_wait().expect("the server can be waited for")?;
        self.forget_process();
        Some(Exit { status, stdout: self.stdout(), stderr: self.logs() })
    }

    fn forget_process(&mut self) {
        self.process = None;
        let _ = fs::remove_file(self.home.path().join("server.pid"));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill().and_then(|()| process.wait());
            self.forget_process();
        }
        let log = self.logs();
        if self.plan.private_cluster {
            scratch::sweep(self.home.path());
        }
        if std::thread::panicking() {
            eprintln!("--- log of the server at {} ---\n{log}", self.url());
        } else {
            assert_no_panic(&log);
        }
    }
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
