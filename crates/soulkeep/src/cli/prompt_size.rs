//! `soulkeep prompt-size`.

use serde_json::{Value, json};
use soulkeep_core::text::{count, estimate_tokens, grouped};

use super::choice::BotArgument;
use super::client::Client;
use super::failure::Outcome;
use super::output::{Output, Tone, each, text};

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

pub fn run(args: Args, client: &Client, out: Output) -> Outcome {
    let route = (args.bot.route(client)?.at("prompt"))
        .with("kind", args.group.then_some("group"))
        .with("person", (!args.group).then_some(args.person))
        .with("project", args.project)
        .with("personality", args.personality);
    let snapshot = client.get(&route)?;
    let (system, tools) = (text(&snapshot["system"]), snapshot["tools"].to_string());
    let size = |text: &str| json!({"chars": count(text), "bytes": text.len()});
    let tokens = estimate_tokens(&system) + estimate_tokens(&tools);
    let sizes = json!({
        "layers": snapshot["layers"],
        "system": size(&system),
        "tools": size(&tools),
        "estimated_tokens": tokens,
        "warnings": snapshot["warnings"],
    });

    let row = |name: String, size: &Value| {
        let number = |field: &str| {
            let number = size[field].as_u64().and_then(|number| number.try_into().ok());
            format!("{:>7}", grouped(number.unwrap_or_default()))
        };
        [name, text(&size["tier"]), number("chars"), number("bytes")]
    };
    let layers = each(&sizes["layers"]).iter();
    let rows = layers.map(|layer| (Tone::Plain, row(text(&layer["name"]), layer))).chain([
        (Tone::Strong, row("system prompt".to_owned(), &sizes["system"])),
        (Tone::Strong, row("tool definitions".to_owned(), &sizes["tools"])),
    ]);
    out.warnings(&sizes["warnings"]);
    out.show(&sizes, || {
        out.table(["LAYER", "TIER", "  CHARS", "  BYTES"], rows)?;
        out.line(Tone::Plain, &format!("\nAn estimated {} tokens in all.", grouped(tokens)))
    })
}
