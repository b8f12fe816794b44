//! `soulkeep health`, for container images that have no curl.

use std::time::Duration;

use serde_json::json;

use super::client::http_for;
use super::target::parse_url;
use super::{Outcome, Output, TargetArgs, block_on};
use crate::config::{Config, local_url};
use crate::serve::data_dir;

const PATIENCE: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
pub struct Args {
    /// Where the server listens, if neither its data directory nor its settings say
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
}

pub fn run(args: Args, target: &TargetArgs, out: Output) -> Outcome {
    let given = target.given_url().filter(|_| args.listen.is_none());
    let is_local = given.is_none();
    let base = parse_url(given.map_or_else(|| local_base(args, target), Ok)?)?;
    let url = format!("{}/readyz", base.as_str().trim_end_matches('/'));
    let client = http_for(&base, is_local).timeout(PATIENCE).build()?;
    match block_on(async { client.get(&url).send().await.map(|answer| answer.status()) })? {
        Ok(status) if status.is_success() => out.done(&json!({"status": "ready"}), "ready"),
        Ok(status) => Err(format!("{url} answered {status}").into()),
        Err(_) => Err(format!("{url} does not answer. Is `soulkeep serve` running?").into()),
    }
}

fn local_base(args: Args, target: &TargetArgs) -> Outcome<String> {
    let flags = [("--listen", args.listen), ("--data-dir", target.data_dir.clone())];
    let config = Config::load(target.config.clone(), flags)?;
    let listen = config.settings.listen.0;
    let is_told = listen.port() != 0 && config.is_set("listen");
    let dir = config.data_dir().ok().filter(|_| !is_told);
    let running = dir.and_then(|dir| data_dir::running_at(&dir).ok()?);
    Ok(running.unwrap_or_else(|| local_url(listen)))
}
