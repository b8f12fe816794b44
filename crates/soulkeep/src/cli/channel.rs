//! `soulkeep channel`: chat platforms, who may talk on them, and replies that did not arrive.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use soulkeep_engine::channels::DeliveryStatus;

use super::choice::BotFlag;
use super::client::Client;
use super::failure::Outcome;
use super::input::{self, assignment, given};
use super::output::{Output, Tone, spelt, text, time};
use super::progress::Progress;
use super::received::Received;
use crate::api::types::{ChannelView, Delivery, Pairing};

const CHANNEL: [&str; 5] = ["ID", "PLATFORM", "ACCESS", "WEBHOOK", "STATE"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    bot: BotFlag,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the bot's channels
    #[command(visible_alias = "ls")]
    List,
    /// Connect the bot to a platform
    Add {
        /// telegram, slack, discord, feishu, lark or webhook
        platform: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Show a channel, without its secrets
    Show { id: String },
    /// Change a channel; with no flags, connect it again
    Set {
        id: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Delete a channel with its secrets
    #[command(visible_alias = "rm")]
    Remove { id: String },
    /// List the people and groups that ask to talk
    Pairings {
        #[arg(long, default_value = "pending", value_parser = ["pending", "approved", "blocked", "all"])]
        status: String,
    },
    /// Let the holder of a pairing code talk
    Approve {
        code: String,
        /// The person whose account it is, such as owner. Without it, a new person
        #[arg(long)]
        person: Option<String>,
    },
    /// Ignore the holder of a pairing code from now on
    Block { code: String },
    /// List replies to platforms, newest first
    Deliveries {
        #[arg(long, default_value = "failed", value_parser = ["failed", "pending", "sent", "all"])]
        status: String,
        /// The most deliveries to list
        #[arg(short = 'n', long, default_value = "100")]
        limit: NonZeroUsize,
    },
    /// Queue a failed delivery again
    Retry { id: String },
}

#[derive(clap::Args)]
struct Fields {
    /// A field of the platform's config, such as mode=poll; an empty value removes one
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    pairs: Vec<(String, String)>,
    /// The config as a JSON object in a file, or `-`, which keeps secrets off the command line
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Whether strangers need a pairing code
    #[arg(long, value_parser = ["paired", "open"])]
    access: Option<String>,
    /// In groups, answer every message and not only those addressed to the bot
    #[arg(long, value_name = "BOOL")]
    answer_all: Option<bool>,
    /// Answer one sender's burst of messages in one reply. On by default, except for webhook
    #[arg(long, value_name = "BOOL")]
    merge_bursts: Option<bool>,
    /// Let the bot send nothing, by replying NO_REPLY. On by default, except for webhook
    #[arg(long, value_name = "BOOL")]
    allow_silence: Option<bool>,
    /// How many messages a minute an open channel takes from one stranger
    #[arg(long, value_name = "N")]
    rate_per_minute: Option<u32>,
}

impl Fields {
    fn body(self) -> Outcome<Map<String, Value>> {
        let mut config = match &self.from {
            // The parser's own message could quote a secret.
            Some(file) => serde_json::from_slice(&input::bytes(file)?).map_err(|error| {
                format!("--from needs a JSON object; see line {}", error.line())
            })?,
            None => Map::new(),
        };
        for (name, value) in self.pairs {
            config.insert(name, Some(value).filter(|value| !value.is_empty()).into());
        }
        let mut body = given(json!({
            "access": self.access,
            "answer_all": self.answer_all,
            "merge_bursts": self.merge_bursts,
            "allow_silence": self.allow_silence,
            "rate_per_minute": self.rate_per_minute,
        }));
        if !config.is_empty() || body.is_empty() {
            body.insert("config".into(), config.into());
        }
        Ok(body)
    }
}

pub fn run(args: Args, client: &Client, out: Output) -> Outcome {
    let bot = args.bot.route(client)?;
    let (channels, pairings) = (bot.at("channels"), bot.at("pairings"));
    let filter = |status: &str| (status != "all").then(|| status.to_owned());
    match args.command {
        Command::List => out.list(&client.all(&channels)?, CHANNEL, "No channels.", channel_row),
        Command::Add { platform, fields } => {
            let mut body = fields.body()?;
            body.insert("platform".into(), platform.into());
            body.entry("config").or_insert(json!({}));
            saved(&Progress::during(out, "Connecting", || client.post(&channels, &body))?, out)
        }
        Command::Show { id } => {
            let channel = client.get::<ChannelView>(&channels.at(&id))?;
            let fields = channel.json.as_object().into_iter().flatten();
            let rows = fields.map(|(name, value)| (Tone::Plain, [name.clone(), text(value)]));
            out.show(&channel, || out.columns(rows))
        }
        Command::Set { id, fields } => {
            let (route, body) = (channels.at(&id), fields.body()?);
            saved(&Progress::during(out, "Connecting", || client.patch(&route, &body))?, out)
        }
        Command::Remove { id } => {
            client.delete::<IgnoredAny>(&channels.at(&id))?;
            out.done(&json!({"deleted": id}), &format!("Removed {id}. Its sessions stay."))
        }
        Command::Pairings { status } => {
            let page = client.all::<Pairing>(&pairings.with("status", filter(&status)))?;
            let header = ["CODE", "STATUS", "KIND", "ASKED", "ACCOUNT", "NAME"];
            out.list(&page, header, &format!("No pairings ({status})."), |it| {
                let (status, kind, asked) = (spelt(&it.status), spelt(&it.kind), time(it.asked_at));
                let name = it.name.clone().unwrap_or_default();
                (Tone::Plain, [it.code.clone(), status, kind, asked, it.subject.clone(), name])
            })
        }
        Command::Approve { code, person } => {
            let body = given(json!({"person": person}));
            decided("Approved", &client.post(&pairings.at(&code).at("approve"), &body)?, out)
        }
        Command::Block { code } => {
            decided("Blocked", &client.post(&pairings.at(&code).at("block"), &json!({}))?, out)
        }
        Command::Deliveries { status, limit } => {
            let route = bot.at("deliveries").with("status", filter(&status));
            let header = ["ID", "STATUS", "TIME", "CHAT", "TRIES", "ERROR"];
            let if_empty = format!("No deliveries ({status}).");
            out.list(&client.first::<Delivery>(&route, limit.get())?, header, &if_empty, |it| {
                let tone =
                    if it.status == DeliveryStatus::Failed { Tone::Bad } else { Tone::Plain };
                let (id, status, when) =
                    (it.id.to_string(), spelt(&it.status), time(it.created_at));
                let error = it.error.clone().unwrap_or_default();
                (tone, [id, status, when, it.chat.clone(), it.attempts.to_string(), error])
            })
        }
        Command::Retry { id } => {
            let delivery =
                client.post::<Delivery>(&bot.at("deliveries").at(&id).at("retry"), &json!({}))?;
            out.done(&delivery, &format!("Queued {id} again."))
        }
    }
}

fn channel_row(view: &ChannelView) -> (Tone, [String; 5]) {
    let channel = &view.channel;
    let (tone, state) = match (channel.error.as_deref(), view.connected) {
        (Some(error), _) => (Tone::Bad, error),
        (None, true) => (Tone::Plain, "connected"),
        (None, false) => (Tone::Warning, "not connected"),
    };
    let webhook = view.webhook_url.as_ref().unwrap_or(&view.webhook_path);
    let (id, access) = (channel.id.to_string(), spelt(&channel.access));
    (tone, [id, channel.platform.clone(), access, webhook.clone(), state.to_owned()])
}

/// The server keeps a channel that it could not connect, which is not yet what was asked for.
fn saved(view: &Received<ChannelView>, out: Output) -> Outcome {
    out.show(view, || out.table(CHANNEL, [channel_row(view)]))?;
    match &view.channel.error {
        Some(error) => Err(format!("the channel is saved, but does not connect: {error}").into()),
        None => Ok(()),
    }
}

fn decided(verdict: &str, pairing: &Received<Pairing>, out: Output) -> Outcome {
    out.done(pairing, &format!("{verdict} the {} {}.", spelt(&pairing.kind), pairing.subject))
}
