//! Clears away what an unclean stop left behind.
//!
//! A pid file cannot tell whether Postgres still runs, because pids are reused. So every process
//! of the cluster inherits a lock on its folder, which the kernel frees when the last one ends.

use std::fs::{self, File, TryLockError};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::error::{ClusterError, cannot, unless_missing};
use super::layout::Layout;

const CLEAN_STOP: Duration = Duration::from_secs(30);
const GIVE_UP: Duration = Duration::from_secs(45);

/// The cluster's folder, open and locked: no process of an earlier start is alive.
pub(super) struct Claim(File);

impl Claim {
    /// A handle that keeps the lock for as long as a child holds it.
    pub fn share(&self) -> std::io::Result<File> {
        self.0.try_clone()
    }
}

/// Stops an orphaned Postgres, waits for all of its processes, and removes its pid file.
pub(super) fn clear(layout: &Layout) -> Result<Claim, ClusterError> {
    let claim = claim(layout)?;
    if PidFile::read(layout).is_some_and(|file| file.answers_for(&layout.data())) {
        // Started by hand, so it holds no lock and is not ours to stop.
        return Err(ClusterError::InUse(layout.data()));
    }
    let pid_file = layout.pid_file();
    unless_missing(fs::remove_file(&pid_file)).map_err(cannot("remove", &pid_file))?;
    Ok(claim)
}

/// The folder of the socket on which this very cluster answers, if it does.
pub(super) fn live_socket_dir(layout: &Layout) -> Option<PathBuf> {
    let socket = PidFile::read(layout)?.socket;
    UnixStream::connect(&socket).ok()?;
    // A copied cluster has its original's pid file, but nothing holds its folder.
    let is_held = File::open(layout.dir()).ok()?.try_lock_shared().is_err();
    socket.parent().filter(|_| is_held).map(Path::to_owned)
}

fn claim(layout: &Layout) -> Result<Claim, ClusterError> {
    let dir = File::open(layout.dir()).map_err(cannot("open", layout.dir()))?;
    let began = Instant::now();
    let mut sent = None;
    loop {
        match dir.try_lock() {
            Ok(()) => return Ok(Claim(dir)),
            Err(TryLockError::Error(error)) => return Err(cannot("lock", layout.dir())(error)),
            Err(TryLockError::WouldBlock) if began.elapsed() > GIVE_UP => {
                return Err(ClusterError::InUse(layout.data()));
            }
            Err(TryLockError::WouldBlock) => {}
        }
        let signal = if began.elapsed() < CLEAN_STOP { Signal::INT } else { Signal::QUIT };
        if sent != Some(signal)
            && let Some(file) = PidFile::read(layout)
            && is_postgres(file.pid)
        {
            tracing::info!(pid = %file.pid, "stopping the Postgres that an earlier run left");
            let _ = kill_process(file.pid, signal);
            sent = Some(signal);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn is_postgres(pid: Pid) -> bool {
    let name = fs::read(format!("/proc/{pid}/comm")).or_else(|_| {
        let ps = Command::new("ps").args(["-o", "comm=", "-p", &pid.to_string()]).output()?;
        std::io::Result::Ok(ps.stdout)
    });
    name.is_ok_and(|name| name.trim_ascii_end().ends_with(b"postgres"))
}

struct PidFile {
    pid: Pid,
    data: PathBuf,
    socket: PathBuf,
}

impl PidFile {
    fn read(layout: &Layout) -> Option<Self> {
        let bytes = fs::read(layout.pid_file()).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let [pid, data, _started, port, socket_dir, ..] = text.lines().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Self {
            pid: Pid::from_raw(pid.parse().ok().filter(|pid| *pid > 1)?)?,
            data: data.into(),
            socket: Path::new(socket_dir).join(format!(".s.PGSQL.{port}")),
        })
    }

    /// A copied cluster has its original's pid file, hence the check of the path.
    fn answers_for(&self, data: &Path) -> bool {
        self.data.canonicalize().is_ok_and(|named| named == data)
            && UnixStream::connect(&self.socket).is_ok()
    }
}
