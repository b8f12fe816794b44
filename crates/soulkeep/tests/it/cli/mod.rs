//! The command line, run as a script would run it.

mod admin;
mod backup;
mod bots;
mod channels;
mod chat;
mod finding;
mod memory;
mod newer;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;

use serde_json::Value;
use soulkeep_testkit::{ADMIN_KEY, PATIENCE, assert_no_panic, postgres_bin_dir};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::BINARY;
use crate::world::World;

/// A shell with nothing in its environment but what a test puts there.
#[derive(Clone)]
pub struct Shell {
    binary: String,
    env: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Shell {
    pub fn on(data_dir: &Path) -> Self {
        Self { binary: BINARY.to_owned(), env: BTreeMap::new() }
            .env("PATH", std::env::var("PATH").unwrap())
            .env("SOULKEEP_DATA_DIR", data_dir.to_str().unwrap())
            .env("SOULKEEP_DOWNLOAD_POSTGRES", "false")
    }

    pub fn env(&self, name: &str, value: impl Into<String>) -> Self {
        let mut shell = self.clone();
        shell.env.insert(name.to_owned(), value.into());
        shell
    }

    /// One that runs another build.
    pub fn running(self, binary: &str) -> Self {
        Self { binary: binary.to_owned(), ..self }
    }

    /// One that finds the tests' Postgres, for the commands that start a cluster.
    pub async fn with_postgres(&self) -> Self {
        self.env("PATH", format!("{}:{}", self.env["PATH"], postgres_bin_dir().await.display()))
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(args).env_clear().envs(&self.env).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub async fn run(&self, args: &[&str]) -> Ran {
        Ran::of(self.command(args).spawn().unwrap()).await
    }

    pub async fn feed(&self, args: &[&str], input: &[u8]) -> Ran {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).await.unwrap();
        Ran::of(child).await
    }

    /// The output of a command that must succeed.
    pub async fn ok(&self, args: &[&str]) -> String {
        self.run(args).await.ok()
    }

    pub async fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat()).await).unwrap()
    }
}

impl Ran {
    pub async fn of(child: Child) -> Self {
        let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await;
        let output = output.expect("the command ends").unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_no_panic(&stderr);
        Self { code: output.status.code(), stdout: output.stdout, stderr }
    }

    pub fn text(&self) -> String {
        String::from_utf8(self.stdout.clone()).unwrap()
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.text()
    }

    #[track_caller]
    pub fn fails(self, code: i32, cause: &str) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert_has(&self.stderr, cause);
        self
    }
}

impl World {
    /// One that finds this world's server, and means its bot.
    pub fn shell(&self) -> Shell {
        let shell = Shell::on(&self.server.data_dir());
        shell.env("SOULKEEP_ADMIN_TOKEN", ADMIN_KEY).env("SOULKEEP_BOT", "ada")
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
