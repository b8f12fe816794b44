//! Benchmarks of the real server. `docs/benchmarks.md` has their methods and figures.

mod history;
mod measure;
mod server;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs one benchmark, and fails if it misses its bound.
#[derive(Parser)]
struct Arguments {
    /// The `soulkeep` binary to measure. Without it, cargo builds a release one.
    #[arg(long, global = true, value_name = "PATH")]
    server: Option<PathBuf>,
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(Subcommand)]
enum Benchmark {
    /// A file's history and blame, at 1,000 and at 10,000 commits.
    History,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Arguments { server, benchmark } = Arguments::parse();
    let server = match server::locate(server) {
        Ok(server) => server,
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    };
    let passed = match benchmark {
        Benchmark::History => history::run(&server).await,
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
