//! `soulkeep limits`.

use serde_json::json;
use soulkeep_core::layout::Pinned;
use soulkeep_core::limits::Limits;

use super::choice::BotArgument;
use super::client::Client;
use super::failure::Outcome;
use super::input::given;
use super::output::{Output, Tone, time};
use super::received::Received;
use crate::api::types::LimitChange;

const LIMITS: [(&str, &str, Pinned); 3] = [
    ("soul", "SOUL.md", Pinned::Soul),
    ("memory", "MEMORY.md", Pinned::Memory),
    ("user", "USER.md", Pinned::Profile),
];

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
        let page = client.all::<LimitChange>(&route.at("history"))?;
        return out.list(
            &page,
            ["TIME", "KEY", "CHANGE"],
            "The limits were never changed.",
            |it| {
                let moved = LIMITS.into_iter().filter_map(|(name, _, pinned)| {
                    let (before, after) = (it.before.of(pinned).get(), it.after.of(pinned).get());
                    (before != after).then(|| format!("{name} {before} → {after}"))
                });
                let change = moved.collect::<Vec<_>>().join(", ");
                (Tone::Plain, [time(it.time), it.key_name.clone(), change])
            },
        );
    }
    let patch = given(json!({"soul": args.soul, "memory": args.memory, "user": args.user}));
    let limits: Received<Limits> = match (args.reset, patch.is_empty()) {
        (true, _) => client.delete(&route)?,
        (false, false) => client.patch(&route, &patch)?,
        (false, true) => client.get(&route)?,
    };
    let rows = LIMITS.map(|(name, file, pinned)| {
        (Tone::Plain, [name.to_owned(), file.to_owned(), limits.of(pinned).get().to_string()])
    });
    out.show(&limits, || out.table(["LIMIT", "FILE", "CHARS"], rows))?;
    if args.reset || !patch.is_empty() {
        out.note(Tone::Faint, "Running sessions get these at their next compaction.");
    }
    Ok(())
}
