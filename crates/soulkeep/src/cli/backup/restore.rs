//! `soulkeep restore`. All is built in a folder apart, and moved into place last. No server starts
//! while that folder exists, so none ever sees half a restore.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde_json::json;
use soulkeep_engine::cluster::{self, Cluster};
use tokio::task::{block_in_place, spawn_blocking};

use super::archive::{self, Manifest, SECRETS, Secrets};
use super::{cluster_in, local_settings, step};
use crate::cli::progress::Progress;
use crate::cli::{Outcome, Output, TargetArgs, block_on};
use crate::config::Config;
use crate::serve::data_dir::{CLUSTER, DataDir, MEMORY, RESTORING, SECRET_KEY};
use crate::serve::signals::StopSignals;

#[derive(clap::Args)]
pub struct Args {
    /// A file that `soulkeep backup` wrote
    file: PathBuf,
}

pub fn run(args: Args, target: &TargetArgs, out: Output) -> Outcome {
    let config = local_settings(target, "restore")?;
    let (dir, name) = (config.data_dir()?, args.file.display().to_string());
    let file = File::open(&args.file).map_err(|error| format!("cannot read {name}: {error}"))?;
    refuse_data(&dir)?;
    let _lock = DataDir::lock(dir.clone())?;
    // A server may have come and gone before the lock was ours.
    refuse_data(&dir)?;

    let staging = dir.join(RESTORING);
    let progress = Progress::start(out, "Unpacking");
    let (manifest, secrets) = block_on(async {
        let mut signals = StopSignals::listen()?;
        block_in_place(|| discard(&staging))?;
        let built = build(file, &name, &staging, &config, &progress, &mut signals).await;
        if built.is_err() {
            // What cannot be removed now is removed by the next restore.
            let _ = block_in_place(|| discard(&staging));
        }
        built
    })??;
    move_in(&staging, &dir, &secrets)
        .map_err(|error| format!("cannot move the data into {}: {error}", dir.display()))?;
    drop(progress);

    if !secrets.contains_key(SECRET_KEY) {
        out.warn("the backup has no secret key, so start the server with SOULKEEP_SECRET_KEY");
    }
    let when = manifest.created_at.format("%F %RZ");
    out.done(
        &json!({"data_dir": dir.to_string_lossy(), "manifest": manifest}),
        &format!("Restored the backup of {when} into {}.", dir.display()),
    )
}

fn refuse_data(dir: &Path) -> Outcome {
    let holds_data = |name: &&str| {
        let path = dir.join(name);
        let is_empty = path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        path.symlink_metadata().is_ok() && !is_empty
    };
    match [CLUSTER, MEMORY].into_iter().chain(SECRETS).find(holds_data) {
        None => Ok(()),
        Some(name) => Err(format!(
            "{} holds data already ({name}), and a restore overwrites nothing. Move that \
             directory away, or name a new one with --data-dir",
            dir.display()
        )
        .into()),
    }
}

async fn build(
    file: File,
    name: &str,
    staging: &Path,
    config: &Config,
    progress: &Progress,
    signals: &mut StopSignals,
) -> Outcome<(Manifest, Secrets)> {
    let mut dump = block_in_place(|| {
        DirBuilder::new().mode(0o700).create(staging)?;
        tempfile::tempfile_in(staging)
    })?;
    let unpack = spawn_blocking(move || archive::unpack(file, &mut dump).map(|all| (all, dump)));
    let ((manifest, secrets), dump) =
        step(signals, unpack).await?.map_err(|error| format!("cannot restore {name}: {error}"))?;

    progress.step("Creating the database");
    // Not abandoned on a signal, as initdb would go on writing to the folder. The next step stops.
    let cluster = Cluster::start(cluster_in(staging.join(CLUSTER), config)).await?;
    progress.step("Loading the database");
    let loaded = step(signals, cluster.access().load(dump, manifest.postgres)).await;
    cluster.stop().await;
    loaded.map(|()| (manifest, secrets))
}

fn move_in(staging: &Path, dir: &Path, secrets: &Secrets) -> io::Result<()> {
    // Whatever needs room on the disk is done before the first move.
    for (name, bytes) in secrets {
        let mut options = File::options();
        let mut file = options.write(true).create_new(true).mode(0o600).open(staging.join(name))?;
        file.write_all(bytes)?;
        file.sync_all()?;
    }
    for name in secrets.keys().chain([&CLUSTER]) {
        fs::rename(staging.join(name), dir.join(name))?;
    }
    File::open(dir)?.sync_all()?;
    fs::remove_dir(staging)?;
    File::open(dir)?.sync_all()
}

fn discard(staging: &Path) -> Outcome {
    if staging.try_exists()? {
        cluster::stop_leftovers(&staging.join(CLUSTER))?;
        fs::remove_dir_all(staging)?;
    }
    Ok(())
}
