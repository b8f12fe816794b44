//! `soulkeep export`.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use reqwest::Method;
use serde_json::json;
use soulkeep_engine::transfer::left_out;

use super::choice::BotArgument;
use super::client::Client;
use super::failure::usage;
use super::progress::Progress;
use super::{Outcome, Output};
use crate::api::types::BotView;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    bot: BotArgument,
    /// A new file to write, or - for standard output [default: SLUG.zip]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Include USER.md and private/
    #[arg(long)]
    private: bool,
    /// Include every commit, as a git bundle
    #[arg(long)]
    history: bool,
}

pub fn run(args: Args, client: &Client, out: Output) -> Outcome {
    let route = args.bot.route(client)?;
    let path = match args.output {
        Some(path) => path,
        None => format!("{}.zip", client.get::<BotView>(&route)?.slug).into(),
    };
    let is_piped = path == Path::new("-");
    if is_piped && (out.json || io::stdout().is_terminal()) {
        return Err(usage(
            "a zip cannot share standard output with --json or go to a terminal; name a file",
        ));
    }
    let route =
        route.at("export").with("private", Some(args.private)).with("history", Some(args.history));
    let (progress, mut zip) = (Progress::start(out, "Exporting"), Vec::new());
    let bytes = client.download(
        client.send(client.request(Method::GET, &route)?)?,
        &mut zip,
        Some(&progress),
    )?;
    drop(progress);
    let left_out = left_out(&zip)?;
    left_out.iter().for_each(|note| out.warn(&note.detail));
    if is_piped {
        return out.content(&zip);
    }
    let shown = path.display().to_string();
    save(&path, &zip, args.private).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            format!("{shown} exists; remove it, or name another file with --output")
        }
        _ => format!("cannot write {shown}: {error}"),
    })?;
    out.done(
        &json!({"path": shown, "bytes": bytes, "left_out": left_out}),
        &format!("Wrote {shown}"),
    )
}

fn save(path: &Path, zip: &[u8], private: bool) -> io::Result<()> {
    let mode = if private { 0o600 } else { 0o666 };
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
    file.write_all(zip).and_then(|()| file.sync_all()).inspect_err(|_| drop(fs::remove_file(path)))
}
