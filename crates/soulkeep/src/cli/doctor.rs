//! `soulkeep doctor`.

use soulkeep_core::doctor::Severity;
use soulkeep_core::warning::Warning;

use super::choice::BotArgument;
use super::client::Client;
use super::failure::Outcome;
use super::output::{Output, Tone, spelt};
use super::progress::Progress;
use crate::api::types::{Diagnosis, Extensible};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    bot: BotArgument,
    /// Also ask the model to call a tool, which costs a few tokens
    #[arg(long)]
    model: bool,
    /// Exit with 1 on warnings too
    #[arg(long)]
    strict: bool,
}

pub fn run(args: Args, client: &Client, out: Output) -> Outcome {
    let route = args.bot.route(client)?.at("doctor").with("model", Some(args.model));
    let page = Progress::during(out, "Examining", || client.all::<Diagnosis>(&route))?;
    let findings = &page.items;
    out.show(&page, || {
        if findings.is_empty() {
            return out.line(Tone::Good, "Nothing is amiss.");
        }
        findings.iter().try_for_each(|finding| {
            let Warning { code, path, detail } = &finding.warning;
            let tone = match finding.severity {
                Extensible::Known(Severity::Error) => Tone::Bad,
                Extensible::Known(Severity::Warning) => Tone::Warning,
                _ => Tone::Strong,
            };
            let (severity, path) = (spelt(&finding.severity), path.as_deref().unwrap_or_default());
            out.line(tone, format!("{severity}: {code} {path}").trim_end())?;
            detail.lines().try_for_each(|line| out.line(Tone::Plain, &format!("  {line}")))
        })
    })?;
    let fails = |it: &&Diagnosis| {
        it.severity == Severity::Error || (args.strict && it.severity == Severity::Warning)
    };
    match findings.iter().filter(fails).count() {
        0 => Ok(()),
        1 => Err("1 finding needs attention".into()),
        count => Err(format!("{count} findings need attention").into()),
    }
}
