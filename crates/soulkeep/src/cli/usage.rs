//! `soulkeep usage`.

use std::num::NonZeroUsize;

use chrono::NaiveDate;
use soulkeep_core::transcript::Usage;

use super::choice::BotArgument;
use super::client::{Client, Route};
use super::failure::Outcome;
use super::output::{Output, Tone};
use crate::api::types::{DayOfUsage, UsageSum};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    bot: BotArgument,
    /// The most days to list
    #[arg(short = 'n', long, default_value = "30")]
    limit: NonZeroUsize,
    /// Sum over all bots, or the one named, and keep these apart
    #[arg(long, value_name = "KEYS", value_delimiter = ',', value_parser = ["bot", "model", "person", "day"])]
    group_by: Vec<String>,
    /// Sum from this day on, such as 2027-01-01
    #[arg(long, value_name = "DAY")]
    from: Option<NaiveDate>,
    /// Sum up to this day, which counts
    #[arg(long, value_name = "DAY")]
    to: Option<NaiveDate>,
    /// Sum only this person's
    #[arg(long)]
    person: Option<String>,
}

pub fn run(args: Args, client: &Client, out: Output) -> Outcome {
    if !args.group_by.is_empty() || args.from.or(args.to).is_some() || args.person.is_some() {
        return sum(args, client, out);
    }
    let days = client.first(&args.bot.route(client)?.at("usage"), args.limit.get())?;
    let header = ["DAY", "CALLS", "INPUT", "CACHED", "OUTPUT"];
    out.list(&days, header, "No tokens yet.", |DayOfUsage { day, calls, usage }| {
        let [calls, input, cached, output] = counts(*calls, usage);
        (Tone::Plain, [day.to_string(), calls, input, cached, output])
    })
}

fn sum(
    Args { bot, group_by, from, to, person, .. }: Args,
    client: &Client,
    out: Output,
) -> Outcome {
    let route =
        Route::new("usage").with("group_by", Some(group_by.join(","))).with("bot", bot.given());
    let sums = client.all(&route.with("from", from).with("to", to).with("person", person))?;
    let header = ["DAY", "BOT", "MODEL", "PERSON", "CALLS", "INPUT", "CACHED", "OUTPUT"];
    out.list(&sums, header, "No tokens.", |sum: &UsageSum| {
        let keys = [&sum.day.map(|day| day.to_string()), &sum.bot, &sum.model, &sum.person];
        let [day, bot, model, person] = keys.map(|key| key.as_deref().unwrap_or("-").to_owned());
        let [calls, input, cached, output] = counts(sum.calls, &sum.usage);
        (Tone::Plain, [day, bot, model, person, calls, input, cached, output])
    })
}

fn counts(calls: i64, usage: &Usage) -> [String; 4] {
    [calls, usage.input_tokens, usage.cached_tokens, usage.output_tokens].map(|n| n.to_string())
}
