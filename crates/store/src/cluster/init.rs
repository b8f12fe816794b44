//! Creates the cluster's files, wholly or not at all.

use std::fs::{self, File};

use super::ROLE;
use super::binaries::Binaries;
use super::error::{ClusterError, cannot, unless_missing};
use super::layout::Layout;
use super::leftovers::Claim;
use super::runner::Runner;

/// The major version that made the cluster, or `None` if there is no cluster yet.
pub(super) fn existing_major(layout: &Layout) -> Result<Option<u32>, ClusterError> {
    let data = layout.data();
    if !data.try_exists().map_err(cannot("read", &data))? {
        return Ok(None);
    }
    let text = fs::read_to_string(data.join("PG_VERSION")).unwrap_or_default();
    text.trim().parse().map(Some).map_err(|_| ClusterError::Damaged(data))
}

pub(super) fn create(
    layout: &Layout,
    runner: Runner,
    binaries: &Binaries,
    claim: &Claim,
    durable: bool,
) -> Result<(), ClusterError> {
    tracing::info!(dir = %layout.dir().display(), "creating a Postgres {} cluster", binaries.major);
    let unfinished = layout.unfinished_data();
    unless_missing(fs::remove_dir_all(&unfinished)).map_err(cannot("remove", &unfinished))?;

    let initdb = binaries.dir.join("initdb");
    let mut command = runner.claiming(&initdb, claim)?;
    command.arg("--pgdata").arg(runner.spell(layout, &unfinished));
    command.args(["--username", ROLE, "--encoding=UTF8", "--locale=C"]);
    // The socket's folder is what keeps others out.
    command.args(["--auth-local=trust", "--auth-host=reject"]);
    if !durable {
        command.arg("--no-sync");
    }
    let output = command.output().map_err(cannot("run", &initdb))?;
    if !output.status.success() {
        return Err(ClusterError::Init(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    }

    fs::rename(&unfinished, layout.data()).map_err(cannot("rename", &unfinished))?;
    File::open(layout.dir()).and_then(|dir| dir.sync_all()).map_err(cannot("sync", layout.dir()))
}
