//! `soulkeep serve`.

use super::{Outcome, Output, TargetArgs, block_on};
use crate::config::Config;

#[derive(clap::Args)]
#[command(after_help = "Flags beat the environment, which beats the TOML file. Every setting is \
    in config/soulkeep.example.toml, and is also a variable: `drain_secs` is SOULKEEP_DRAIN_SECS.")]
pub struct Args {
    /// Where to listen; port 0 takes a free one [default: 127.0.0.1:8420]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    /// Postgres 15 or later, in place of the private one
    #[arg(long, value_name = "URL")]
    database_url: Option<String>,
    /// A known provider, such as deepseek, openai, anthropic or ollama
    #[arg(long, value_name = "PRESET")]
    model_preset: Option<String>,
    /// The default model's base URL, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    model_url: Option<String>,
    /// The default model's name
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// What to log, such as `debug` or `info,soulkeep_engine=debug`
    #[arg(long, value_name = "FILTER")]
    log: Option<String>,
}

pub fn run(args: Args, target: &TargetArgs, out: Output) -> Outcome {
    target.refuse_remote("serve")?;
    let flags = [
        ("--listen", args.listen),
        ("--data-dir", target.data_dir.clone()),
        ("--database-url", args.database_url),
        ("--model-preset", args.model_preset),
        ("--model-url", args.model_url),
        ("--model", args.model),
        ("--log", args.log),
    ];
    let config = Config::load(target.config.clone(), flags)?;
    Ok(block_on(crate::serve::run(config, out.json))??)
}
