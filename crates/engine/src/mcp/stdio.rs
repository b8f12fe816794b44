//! MCP servers that are programs on this machine. Only the configuration file can declare one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use soulkeep_store::bots::Bot;
use tokio::io::{AsyncReadExt, copy, sink};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;

use crate::gateway::is_listed;

/// Of one declaration.
const AT_ONCE: usize = 8;
/// All that a program gets of the server's environment, which holds keys.
const INHERITED: [&str; 6] = ["PATH", "HOME", "USER", "LANG", "TMPDIR", "TZ"];
const COMPLAINT_BYTES: u64 = 4 << 10;
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Not `Debug`, because `env` holds secrets.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StdioServer {
    pub command: PathBuf,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The slugs or ids of those that may attach it. `None` is every bot.
    pub bots: Option<Vec<String>>,
}

pub struct Program {
    pub declared: StdioServer,
    running: Arc<Semaphore>,
}

/// Dropping it kills the program, and all that it has started.
pub struct Process {
    child: Child,
    complaints: JoinHandle<Vec<u8>>,
    _permit: OwnedSemaphorePermit,
}

pub fn programs(declared: BTreeMap<String, StdioServer>) -> BTreeMap<String, Arc<Program>> {
    let program =
        |declared| Arc::new(Program { declared, running: Semaphore::new(AT_ONCE).into() });
    declared.into_iter().map(|(name, declared)| (name, program(declared))).collect()
}

impl Program {
    pub fn is_for(&self, bot: &Bot) -> bool {
        is_listed(self.declared.bots.as_deref(), Some(bot))
    }

    /// Each use has a process of its own, so that nothing of one person's call reaches another's.
    pub async fn start(&self) -> Result<(Process, ChildStdout, ChildStdin), String> {
        let permit = self.running.clone().acquire_owned().await.map_err(|it| it.to_string())?;
        let StdioServer { command, args, env, .. } = &self.declared;
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut child = Command::new(command)
            .args(args)
            .env_clear()
            .envs(inherited)
            .envs(env)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| format!("its command cannot be run: {error}"))?;
        let (Some(stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err("its command has no pipes".to_owned());
        };
        let complaints = tokio::spawn(async move {
            let mut first = Vec::new();
            (&mut stderr).take(COMPLAINT_BYTES).read_to_end(&mut first).await.ok();
            // A program that logs must not come to a stop at a full pipe.
            copy(&mut stderr, &mut sink()).await.ok();
            first
        });
        Ok((Process { child, complaints, _permit: permit }, stdout, stdin))
    }
}

impl Process {
    /// The last line of the start of its standard error, which mostly says why it did not start.
    pub async fn last_words(mut self) -> String {
        let said = tokio::time::timeout(LAST_WORDS, &mut self.complaints).await;
        let said = said.ok().and_then(Result::ok).unwrap_or_default();
        String::from_utf8_lossy(&said).trim().lines().last().unwrap_or_default().to_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.complaints.abort();
        // It has not been waited for, so its id is still its own.
        if let Some(group) = self.child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process_group(group, Signal::KILL).ok();
        }
    }
}
