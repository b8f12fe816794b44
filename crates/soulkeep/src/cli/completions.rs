//! `soulkeep completions`.

use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::{Cli, Outcome, Output};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args, out: Output) -> Outcome {
    // The generator panics if a write fails, so it never gets the real output.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "soulkeep", &mut script);
    let script = String::from_utf8(script)?;
    out.show(&json!({"shell": args.shell.to_string(), "script": script}), || out.piece(&script))
}
