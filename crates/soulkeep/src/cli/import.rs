//! `soulkeep import`.

use std::path::PathBuf;

use reqwest::Method;
use soulkeep_core::names::Slug;
use soulkeep_core::warning::Warning;
use soulkeep_engine::transfer::pack_upload;

use super::client::{Client, Route};
use super::output::{Tone, spelt};
use super::progress::Progress;
use super::{Outcome, Output};
use crate::api::types::{Imported, ImportedBot};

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
    let request = client.request(Method::POST, &route)?;
    let answer = client.upload::<Imported>(request, "application/zip", zip)?;
    drop(progress);
    out.show(&answer, || {
        let mut bots = [&answer.main].into_iter().chain(&answer.further_bots);
        bots.try_for_each(|bot| print_report(bot, args.dry_run, out))
    })
}

fn print_report(ImportedBot { bot, report }: &ImportedBot, dry_run: bool, out: Output) -> Outcome {
    let made = if dry_run { "Would make" } else { "Made" };
    let title = format!(
        "{made} {} (layout: {}, commits kept: {}, summaries for Dream: {})",
        bot.slug,
        spelt(&report.layout),
        report.commits,
        report.summaries
    );
    out.line(Tone::Strong, &title)?;
    let details = |notes: &[Warning]| notes.iter().map(|note| note.detail.clone()).collect();
    let moved = report.moved.iter().map(|moved| format!("{} -> {}", moved.from, moved.to));
    let kinds: [(_, _, Vec<String>); 5] = [
        ("taken", Tone::Plain, report.taken.iter().map(ToString::to_string).collect()),
        ("moved", Tone::Plain, moved.collect()),
        ("adjusted", Tone::Plain, details(&report.adjusted)),
        ("skipped", Tone::Faint, details(&report.skipped)),
        ("flagged", Tone::Warning, details(&report.flagged)),
    ];
    for (kind, tone, items) in kinds {
        for item in items {
            out.line(tone, &format!("  {kind:8}  {item}"))?;
        }
    }
    Ok(())
}
