//! The log goes to standard error, which leaves standard output to the banner.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

use crate::config::LogFormat;

pub fn init(filter: Targets, format: LogFormat) {
    let colour =
        stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|v| v.is_empty());
    let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_ansi(colour);
    // sqlx quotes what it cannot use of a database URL or password file, secrets included. rmcp
    // quotes the URLs of MCP servers and what they answer; its failures reach their callers anyway.
    let discreet = filter_fn(|event| {
        !["sqlx_postgres::options", "rmcp"].iter().any(|noisy| event.target().starts_with(noisy))
    });
    // Reporting a failed write to standard error would panic, as when a pipe's reader has gone.
    let lines = lines.log_internal_errors(false);
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => {
            lines.json().flatten_event(true).with_current_span(false).with_ansi(false).boxed()
        }
    };
    tracing_subscriber::registry().with(lines).with(discreet).with(filter).init();
}
