//! Taking disk and memory away from a server that is running.

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use super::Server;

impl Server {
    /// As on a full disk, files can be made, renamed and removed, and no byte can be written to one.
    pub fn fill_disk(&self, is_full: bool) {
        self.limit(Resource::Fsize, is_full.then_some(0));
    }

    /// An allocation fails, and the server dies, once it has `more` bytes beyond what it has now.
    pub fn cap_memory(&self, more: u64) {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid()));
        let kib = status.expect("the process's status").lines().find_map(|line| {
            line.strip_prefix("VmData:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok()
        });
        self.limit(Resource::Data, Some(kib.expect("its size") * 1024 + more));
    }

    fn limit(&self, resource: Resource, current: Option<u64>) {
        let (pid, maximum) = (Pid::from_raw(self.pid() as i32), getrlimit(resource).maximum);
        let limit = Rlimit { current: current.or(maximum), maximum };
        prlimit(pid, resource, limit).expect("the limit is set");
    }
}
