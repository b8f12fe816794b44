//! `soulkeep prompt-size`.

use serde::Deserialize;
use serde_json::{Value, json};
use soulkeep_core::text::{count, estimate_tokens, grouped};

use super::choice::BotArgument;
use super::client::Client;
use super::failure::Outcome;
use super::output::{Output, Tone, spelt};
use crate::api::types::SnapshotView;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    bot: BotArgument,
    /// Whom the session would be with
    #[arg(long, default_value = "owner")]
    person: String,
    /// Measure a group's session instead
    #[arg(long, conflicts_with = "person")]
    group: bool,
    /// A registered project
    #[arg(long)]
    project: Option<String>,
    /// A personality
    #[arg(long)]
    personality: Option<String>,
}

/// The parts of a snapshot that are measured or passed on as they came.
#[derive(Deserialize)]
struct Verbatim {
    layers: Value,
    tools: Value,
    warnings: Value,
}

pub fn run(args: Args, client: &Client, out: Output) -> Outcome {
    let route = (args.bot.route(client)?.at("prompt"))
        .with("kind", args.group.then_some("group"))
        .with("person", (!args.group).then_some(args.person))
        .with("project", args.project)
        .with("personality", args.personality);
    let snapshot = client.get::<SnapshotView>(&route)?;
    let Verbatim { layers, tools, warnings } = snapshot.read_as()?;
    let (system, tools) = (&snapshot.system, tools.to_string());
    let size = |text: &str| json!({"chars": count(text), "bytes": text.len()});
    let tokens = estimate_tokens(system) + estimate_tokens(&tools);
    let sizes = json!({
        "layers": layers,
        "system": size(system),
        "tools": size(&tools),
        "estimated_tokens": tokens,
        "warnings": warnings,
    });

    let row = |name: &str, tier: String, chars: usize, bytes: usize| {
        let [chars, bytes] = [chars, bytes].map(|number| format!("{:>7}", grouped(number)));
        [name.to_owned(), tier, chars, bytes]
    };
    let total =
        |name, text: &str| (Tone::Strong, row(name, String::new(), count(text), text.len()));
    let rows = (snapshot.layers.iter())
        .map(|it| (Tone::Plain, row(&it.name, spelt(&it.tier), it.chars, it.bytes)))
        .chain([total("system prompt", system), total("tool definitions", &tools)]);
    out.warnings(&snapshot.warnings);
    out.show(&sizes, || {
        out.table(["LAYER", "TIER", "  CHARS", "  BYTES"], rows)?;
        out.line(Tone::Plain, &format!("\nAn estimated {} tokens in all.", grouped(tokens)))
    })
}
