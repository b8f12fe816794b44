//! `soulkeep limits`.

use serde_json::json;

use super::choice::BotArgument;
use super::client::Client;
use super::failure::Outcome;
use super::input::{self, given};
use super::output::{Output, Tone, text, time};

const LIMITS: [(&str, &str); 3] =
    [("soul", "SOUL.md"), ("memory", "MEMORY.md"), ("user", "USER.md")];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    bot: BotArgument,
    /// Set the limit of SOUL.md
    #[arg(long, value_name = "CHARS")]
    soul: Option<u32>,
    /// Set the limit of MEMORY.md
    #[arg(long, value_name = "CHARS")]
    memory: Option<u32>,
    /// Set the limit of each person's USER.md
    #[arg(long, value_name = "CHARS")]
    user: Option<u32>,
    /// Restore the defaults
    #[arg(long, conflicts_with_all = ["soul", "memory", "user"])]
    reset: bool,
    /// List who changed the limits
    #[arg(long, conflicts_with_all = ["soul", "memory", "user", "reset"])]
    history: bool,
}

pub fn run(args: Args, client: &Client, out: Output) -> Outcome {
    let route = args.bot.route(client)?.at("limits");
    if args.history {
        let page = client.all(&route.at("history"))?;
        return out.list(
            &page,
            ["TIME", "KEY", "CHANGE"],
            "The limits were never changed.",
            |it| {
                let moved = LIMITS.iter().filter_map(|(name, _)| {
                    let (before, after) = (&it["before"][name], &it["after"][name]);
                    (before != after).then(|| format!("{name} {before} → {after}"))
                });
                let change = moved.collect::<Vec<_>>().join(", ");
                (Tone::Plain, [time(&it["time"]), text(&it["key_name"]), change])
            },
        );
    }
    let patch = given(json!({"soul": args.soul, "memory": args.memory, "user": args.user}));
    let limits = match (args.reset, input::is_empty(&patch)) {
        (true, _) => client.delete(&route)?,
        (false, false) => client.patch(&route, &patch)?,
        (false, true) => client.get(&route)?,
    };
    let rows = LIMITS
        .map(|(name, file)| (Tone::Plain, [name.to_owned(), file.to_owned(), text(&limits[name])]));
    out.show(&limits, || out.table(["LIMIT", "FILE", "CHARS"], rows))?;
    if args.reset || !input::is_empty(&patch) {
        out.note(Tone::Faint, "Running sessions get these at their next compaction.");
    }
    Ok(())
}
