//! The command line: one file per command.

mod health;
mod serve;

use std::error::Error;

use clap::{Parser, Subcommand};

/// A command's error is one message for a person, so it needs no finer type.
type Outcome = Result<(), Box<dyn Error>>;

#[derive(Parser)]
#[command(name = "soulkeep", version, about)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(serve::Args),
    /// Exit with 0 if the server on this machine is ready, and 1 if not
    Health(health::Args),
}

impl Cli {
    pub fn run(self) -> Outcome {
        // Fails only if one is installed already.
        #[allow(deprecated, reason = "ring builds with a C compiler alone")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        match self.command {
            Command::Serve(args) => serve::run(args),
            Command::Health(args) => health::run(args),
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
