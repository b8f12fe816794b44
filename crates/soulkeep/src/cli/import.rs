//! `soulkeep import`.

use std::path::PathBuf;

use reqwest::Method;
use serde_json::Value;
use soulkeep_core::names::Slug;
use soulkeep_engine::transfer::pack_upload;

use super::client::{Client, Route};
use super::output::{Tone, each, text};
use super::progress::Progress;
use super::{Outcome, Output};

#[derive(clap::Args)]
pub struct Args {
    /// A folder, a cloned repository, a zip or a tar.gz. It is never changed
    path: PathBuf,
    /// The new bot's slug [default: from its name or its folder]
    #[arg(long, value_parser = Slug::parse)]
    slug: Option<Slug>,
    /// Only print what would happen
    #[arg(long)]
    dry_run: bool,
    /// The files are your own, so text that the scan flags is not withheld
    #[arg(long)]
    trust: bool,
}

pub fn run(args: Args, client: &Client, out: Output) -> Outcome {
    let progress = Progress::start(out, "Packing");
    let zip = pack_upload(&args.path)?;
    progress.step("Importing");
    let route = Route::new("imports").with("slug", args.slug);
    let route = route.with("dry_run", Some(args.dry_run)).with("trust", Some(args.trust));
    let answer = client.upload(client.request(Method::POST, &route)?, "application/zip", zip)?;
    drop(progress);
    out.show(&answer, || {
        let mut bots = [&answer].into_iter().chain(each(&answer["further_bots"]));
        bots.try_for_each(|bot| print_report(bot, args.dry_run, out))
    })
}

fn print_report(bot: &Value, dry_run: bool, out: Output) -> Outcome {
    let report = &bot["report"];
    let made = if dry_run { "Would make" } else { "Made" };
    let title = format!(
        "{made} {} (layout: {}, commits kept: {}, summaries for Dream: {})",
        text(&bot["slug"]),
        text(&report["layout"]),
        report["commits"],
        report["summaries"]
    );
    out.line(Tone::Strong, &title)?;
    let describe = |item: &Value| match item {
        Value::String(path) => path.clone(),
        _ if item["from"].is_string() => {
            format!("{} -> {}", text(&item["from"]), text(&item["to"]))
        }
        _ => text(&item["detail"]),
    };
    let kinds = [
        ("taken", Tone::Plain),
        ("moved", Tone::Plain),
        ("adjusted", Tone::Plain),
        ("skipped", Tone::Faint),
        ("flagged", Tone::Warning),
    ];
    for (kind, tone) in kinds {
        for item in each(&report[kind]) {
            out.line(tone, &format!("  {kind:8}  {}", describe(item)))?;
        }
    }
    Ok(())
}
