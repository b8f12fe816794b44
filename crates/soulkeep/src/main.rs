//! Soulkeep hosts PersonaBots with git-versioned memory and cache-stable prompts.

mod api;
mod cli;
mod config;
mod console;
mod serve;
mod shell;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    cli::Cli::parse().run()
}
