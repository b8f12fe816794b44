//! The command line: one file per command, over a shared client and output.

mod choice;
mod client;
mod failure;
mod health;
mod output;
mod progress;
mod serve;
mod target;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::client::Client;
use self::failure::Outcome;
use self::output::Output;
use self::target::Whereabouts;

#[derive(Parser)]
#[command(name = "soulkeep", version, about)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, for scripts
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(flatten)]
    whereabouts: Whereabouts,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(serve::Args),
    /// Exit with 0 if the server is ready, and 1 if not
    Health(health::Args),
}

impl Cli {
    pub fn run(self) -> ExitCode {
        // Fails only if one is installed already.
        #[allow(deprecated, reason = "ring builds with a C compiler alone")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let out = Output { json: self.json };
        match self.command.run(&self.whereabouts, out) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => failure::report(out, &*error).into(),
        }
    }
}

impl Command {
    fn run(self, place: &Whereabouts, out: Output) -> Outcome {
        let client = || Client::new(place.target()?);
        match self {
            Self::Serve(args) => serve::run(args, place, out),
            Self::Health(args) => health::run(args, place, out),
        }
    }
}

fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let output = runtime.block_on(work);
    // A blocking task that was abandoned, such as a download, must not hold up the exit.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    Ok(output)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definition_is_consistent() {
        super::Cli::command().debug_assert();
    }
}
