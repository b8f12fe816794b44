//! Processes: starting them, and what `/proc` says of them.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Linux reports CPU time in hundredths of a second, whatever its own tick.
const TICK_MS: f64 = 10.0;

#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    pub fn postmaster(cluster: &Path) -> Self {
        let file =
            fs::read_to_string(cluster.join("data/postmaster.pid")).expect("Postgres's pid file");
        Self(file.lines().next().and_then(|pid| pid.parse().ok()).expect("a pid"))
    }

    /// User and system time, with that of its children, living or ended.
    pub fn cpu_ms(self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).unwrap_or_default();
        let times =
            stat.rsplit_once(')').map_or("", |(_, rest)| rest).split_whitespace().skip(11).take(4);
        let own: f64 = times.filter_map(|ticks| ticks.parse::<f64>().ok()).sum();
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.0))
            .expect("the list of its children");
        own * TICK_MS
            + children
                .split_whitespace()
                .filter_map(|pid| pid.parse().ok())
                .map(|pid| Self(pid).cpu_ms())
                .sum::<f64>()
    }

    /// The most that has ever been resident.
    pub fn peak_mib(self) -> f64 {
        let status =
            fs::read_to_string(format!("/proc/{}/status", self.0)).expect("the process's status");
        let kib = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok()
        });
        kib.expect("its peak size") / 1024.0
    }
}

/// A server that is killed when this is dropped.
pub struct Listening {
    child: Child,
    pub url: String,
}

impl Listening {
    /// `command` is given a free port.
    pub async fn start(command: impl FnOnce(u16) -> Command) -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .and_then(|listener| listener.local_addr())
            .expect("a free port");
        let child = command(address.port()).spawn().expect("the program starts");
        let mut server = Self { child, url: format!("http://{address}") };
        while tokio::net::TcpStream::connect(address).await.is_err() {
            assert!(
                matches!(server.child.try_wait(), Ok(None)),
                "the program ended before it listened"
            );
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        server
    }

    pub fn process(&self) -> Process {
        Process(self.child.id())
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub fn raise_open_files() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })
        .expect("the limit on open files");
}
