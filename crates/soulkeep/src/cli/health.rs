//! `soulkeep health`, for container images that have no curl.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use super::{Outcome, block_on};
use crate::config::{Config, local_url};

const PATIENCE: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
pub struct Args {
    /// The server's TOML file of settings [env: SOULKEEP_CONFIG]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the server listens, if its settings do not say
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
}

pub fn run(args: Args) -> Outcome {
    let config = Config::load(args.config, [("--listen", args.listen)])?;
    let url = format!("{}/readyz", local_url(config.settings.listen.0));
    let client =
        reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build()?;
    match block_on(async { client.get(&url).send().await.map(|answer| answer.status()) })? {
        Ok(status) if status.is_success() => Ok(writeln!(std::io::stdout(), "ready")?),
        Ok(status) => Err(format!("{url} answered {status}").into()),
        Err(_) => Err(format!("{url} does not answer. Is `soulkeep serve` running?").into()),
    }
}
