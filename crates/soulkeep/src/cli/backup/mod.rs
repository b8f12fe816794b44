//! `soulkeep backup` and `soulkeep restore`, which work on the data directory and not over HTTP.

mod archive;
pub mod restore;
pub mod save;

use std::path::PathBuf;

use soulkeep_engine::cluster::ClusterOptions;

use super::failure::{Outcome, Stop};
use super::target::TargetArgs;
use crate::config::Config;
use crate::serve::signals::StopSignals;

/// The settings, unless they describe a server whose database is not ours to copy.
fn local_settings(target: &TargetArgs, command: &str) -> Outcome<Config> {
    target.refuse_remote(command)?;
    let config = target.settings()?;
    if config.settings.database_url.is_some() {
        let detail = format!(
            "`soulkeep {command}` covers the private Postgres, but another database is set. Use \
             pg_dump and pg_restore for that one, and keep secret.key with its dumps"
        );
        return Err(config.blame("database_url", detail).into());
    }
    Ok(config)
}

pub fn cluster_in(dir: PathBuf, config: &Config) -> ClusterOptions {
    let download = config.settings.download_postgres;
    ClusterOptions { dir, connections: 2, download, durable: true }
}

/// Finishes one step, or fails on a signal, so that the caller can tidy up.
pub async fn step<T, E: Into<Box<dyn std::error::Error>>>(
    signals: &mut StopSignals,
    work: impl Future<Output = Result<T, E>>,
) -> Outcome<T> {
    signals.unless_stopped(work).await.ok_or(Stop::Interrupted)?.map_err(Into::into)
}
