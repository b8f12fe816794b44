//! `soulkeep usage`.

use std::num::NonZeroUsize;

use super::choice::BotArgument;
use super::client::Client;
use super::failure::Outcome;
use super::output::{Output, Tone};
use crate::api::types::DayOfUsage;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    bot: BotArgument,
    /// The most days to list
    #[arg(short = 'n', long, default_value = "30")]
    limit: NonZeroUsize,
}

pub fn run(args: Args, client: &Client, out: Output) -> Outcome {
    let days = client.first(&args.bot.route(client)?.at("usage"), args.limit.get())?;
    let header = ["DAY", "CALLS", "INPUT", "CACHED", "OUTPUT"];
    out.list(&days, header, "No tokens yet.", |DayOfUsage { day, calls, usage }| {
        let [calls, input, cached, output] =
            [*calls, usage.input_tokens, usage.cached_tokens, usage.output_tokens]
                .map(|n| n.to_string());
        (Tone::Plain, [day.to_string(), calls, input, cached, output])
    })
}
