//! `soulkeep doctor`.

use super::choice::BotArgument;
use super::client::Client;
use super::failure::Outcome;
use super::output::{Output, Tone, each, text};
use super::progress::Progress;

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
    let page = Progress::during(out, "Examining", || client.get(&route))?;
    let findings = each(&page["items"]);
    out.show(&page, || {
        if findings.is_empty() {
            return out.line(Tone::Good, "Nothing is amiss.");
        }
        findings.iter().try_for_each(|finding| {
            let [severity, code, path, detail] =
                ["severity", "code", "path", "detail"].map(|field| text(&finding[field]));
            let tone = match severity.as_str() {
                "error" => Tone::Bad,
                "warning" => Tone::Warning,
                _ => Tone::Strong,
            };
            out.line(tone, format!("{severity}: {code} {path}").trim_end())?;
            detail.lines().try_for_each(|line| out.line(Tone::Plain, &format!("  {line}")))
        })
    })?;
    let fails = |severity: &str| severity == "error" || (args.strict && severity == "warning");
    match findings.iter().filter(|finding| fails(&text(&finding["severity"]))).count() {
        0 => Ok(()),
        1 => Err("1 finding needs attention".into()),
        count => Err(format!("{count} findings need attention").into()),
    }
}
