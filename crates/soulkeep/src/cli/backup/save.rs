//! `soulkeep backup`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use serde_json::json;
use soulkeep_engine::cluster::{self, Access, Cluster};
use tokio::task::spawn_blocking;

use super::archive::{self, Manifest, SECRETS, Secrets};
use super::{cluster_in, local_settings, step};
use crate::cli::progress::Progress;
use crate::cli::{Outcome, Output, TargetArgs, block_on};
use crate::config::Config;
use crate::serve::data_dir::{CLUSTER, DataDir, DataDirError, SECRET_KEY};
use crate::serve::signals::StopSignals;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, which must not exist [default: soulkeep-DATE-TIME.tar.gz]
    file: Option<PathBuf>,
}

pub fn run(args: Args, target: &TargetArgs, out: Output) -> Outcome {
    let config = local_settings(target, "backup")?;
    let dir = config.data_dir()?;
    if !cluster::exists(&dir.join(CLUSTER))? {
        let hint = "Name the server's data directory with --data-dir. If it uses DATABASE_URL, \
            back that database up with pg_dump";
        return Err(format!("{} has no private Postgres. {hint}", dir.display()).into());
    }
    let named = || chrono::Utc::now().format("soulkeep-%Y%m%d-%H%M%S.tar.gz").to_string().into();
    let path = std::path::absolute(args.file.unwrap_or_else(named))?;
    if path.symlink_metadata().is_ok() {
        return Err(format!("{} exists already. Name a new file", path.display()).into());
    }
    let secrets = read_secrets(&dir)?;

    // Both have mode 0600, and vanish if anything fails.
    let folder = path.parent().unwrap_or(&path);
    let unwritable = |error: io::Error| format!("cannot write {}: {error}", path.display());
    let unfinished = tempfile::Builder::new().prefix(".soulkeep-").tempfile_in(folder);
    let unfinished = unfinished.map_err(unwritable)?;
    let dump = tempfile::tempfile_in(folder).map_err(unwritable)?;
    let (to, packed) = (unfinished.as_file().try_clone()?, secrets.clone());
    // Holding the lock keeps a server from starting while Postgres runs for us.
    let lock = match DataDir::open(dir.clone()) {
        Err(DataDirError::InUse(_)) => None,
        lock => Some(lock?),
    };

    let progress = Progress::start(out, "Copying the database");
    let manifest = block_on(async {
        let mut signals = StopSignals::listen()?;
        let cluster = dir.join(CLUSTER);
        let postgres = copy_database(&config, cluster, lock.is_none(), &dump, &mut signals).await?;
        progress.step("Compressing");
        let manifest = Manifest::new(postgres, &packed);
        let pack =
            spawn_blocking(move || archive::pack(to, &manifest, &packed, dump).map(|()| manifest));
        Outcome::Ok(step(&mut signals, pack).await?.map_err(unwritable)?)
    })??;
    let file = unfinished.persist_noclobber(&path).map_err(|failed| unwritable(failed.error))?;
    File::open(folder)?.sync_all()?;
    drop(progress);

    if config.settings.secret_key.is_some() || !secrets.contains_key(SECRET_KEY) {
        out.warn("the secret key is a setting, so the backup lacks it. Keep a copy of it too");
    }
    let bytes = file.metadata()?.len();
    let facts = json!({"file": path.to_string_lossy(), "bytes": bytes, "manifest": manifest});
    out.done(&facts, &format!("Wrote {} ({}).", path.display(), HumanBytes(bytes)))
}

/// Gives the major version of Postgres.
async fn copy_database(
    config: &Config,
    dir: PathBuf,
    is_served: bool,
    dump: &File,
    signals: &mut StopSignals,
) -> Outcome<u32> {
    let to = dump.try_clone()?;
    if is_served {
        let access = step(signals, Access::to_running(dir)).await?;
        return step(signals, access.dump(to)).await.map(|()| access.major());
    }
    let cluster = step(signals, Cluster::start(cluster_in(dir, config))).await?;
    let access = cluster.access();
    let dumped = step(signals, access.dump(to)).await;
    cluster.stop().await;
    dumped.map(|()| access.major())
}

fn read_secrets(dir: &Path) -> Outcome<Secrets> {
    let mut secrets = Secrets::new();
    for name in SECRETS {
        match fs::read(dir.join(name)) {
            Ok(bytes) => _ = secrets.insert(name, bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                return Err(format!("cannot read {}: {error}", dir.join(name).display()).into());
            }
        }
    }
    Ok(secrets)
}
