//! `soulkeep bot`.

use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::choice::BotArgument;
use super::client::{Client, Route};
use super::failure::{Outcome, usage};
use super::input::{self, MetadataFlag, assignment, given};
use super::output::{Output, Tone, metadata_rows, text, time};
use super::received::Received;
use crate::api::types::{BotView, QueuedCompactions};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the bots
    #[command(visible_alias = "ls")]
    List {
        /// List the deleted ones instead
        #[arg(long)]
        deleted: bool,
    },
    /// Make a bot
    Create {
        /// Its name in commands and URLs
        slug: String,
        /// Start with this bot's shared files, model, limits and settings
        #[arg(long, value_name = "BOT")]
        from: Option<String>,
        /// The text of its SOUL.md, in place of the default
        #[arg(long, value_name = "TEXT")]
        soul: Option<String>,
        /// The same from a file, or from standard input for `-`
        #[arg(long, value_name = "FILE", conflicts_with = "soul")]
        soul_file: Option<PathBuf>,
        /// Who will talk to it. A team shares all memory; for the public, shared edits need review
        #[arg(long, value_parser = ["owner", "team", "public"])]
        audience: Option<String>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Show a bot and its settings
    Show(BotArgument),
    /// Change a bot
    Set {
        #[command(flatten)]
        bot: BotArgument,
        /// A new slug
        #[arg(long)]
        slug: Option<String>,
        /// Return to the server's default model
        #[arg(long, conflicts_with = "model")]
        default_model: bool,
        #[command(flatten)]
        fields: Fields,
    },
    /// Compact its stale sessions, so that they get the latest memory and limits
    Compact(BotArgument),
    /// Hide a bot until it is undeleted
    Delete {
        bot: String,
        /// Erase it, its history and its sessions for good
        #[arg(long)]
        purge: bool,
    },
    /// Bring back a deleted bot
    Undelete { bot: String },
}

#[derive(clap::Args)]
pub struct Fields {
    /// The name that people see
    #[arg(long)]
    name: Option<String>,
    /// The name of one of the server's models
    #[arg(long)]
    model: Option<String>,
    /// A setting, such as time_zone=Asia/Shanghai; null restores its default
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    settings: Vec<(String, String)>,
    #[command(flatten)]
    metadata: MetadataFlag,
}

impl Fields {
    fn body(self) -> Map<String, Value> {
        let mut settings = input::typed(self.settings);
        // As `bot show` prints it.
        if let Some(Value::String(names)) = settings.get("fallback_models") {
            let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
            settings.insert("fallback_models".into(), Value::from_iter(names));
        }
        let (settings, metadata) =
            ((!settings.is_empty()).then_some(settings), self.metadata.given());
        given(
            json!({"name": self.name, "model": self.model, "settings": settings, "metadata": metadata}),
        )
    }
}

pub fn run(command: Command, client: &Client, out: Output) -> Outcome {
    match command {
        Command::List { deleted } => {
            let page = client.all::<BotView>(&Route::new("bots").with("deleted", Some(deleted)))?;
            out.list(&page, ["SLUG", "NAME", "MODEL", "CREATED"], "No bots.", |bot| {
                let created = time(bot.created_at);
                (Tone::Plain, [bot.slug.to_string(), bot.name.to_string(), model(bot), created])
            })
        }
        Command::Create { slug, from, soul, soul_file, audience, fields } => {
            let mut body = fields.body();
            let soul = soul_file.as_deref().map(input::utf8).transpose()?.or(soul);
            body.extend(given(
                json!({"slug": slug, "from": from, "soul": soul, "audience": audience}),
            ));
            let bot = client.post::<BotView>(&Route::new("bots"), &body)?;
            let (slug, root) = (&bot.slug, &bot.memory_path);
            out.done(&bot, &format!("Created {slug}, with its memory in {root}"))
        }
        Command::Show(bot) => describe(&client.get(&bot.route(client)?)?, out),
        Command::Set { bot, slug, default_model, fields } => {
            let mut body = fields.body();
            if let Some(slug) = slug {
                body.insert("slug".into(), slug.into());
            }
            if default_model {
                body.insert("model".into(), Value::Null);
            }
            if body.is_empty() {
                return Err(usage(
                    "say what to change: --name, --slug, --model, --set or --metadata",
                ));
            }
            describe(&client.patch(&bot.route(client)?, &body)?, out)
        }
        Command::Compact(bot) => {
            let queued =
                client.post::<QueuedCompactions>(&bot.route(client)?.at("compact"), &json!({}))?;
            let older =
                if queued.continues { " Older sessions follow in the background." } else { "" };
            out.done(&queued, &format!("Compactions queued: {}.{older}", queued.items.len()))
        }
        Command::Delete { bot, purge } => {
            client.delete::<IgnoredAny>(&Route::bot(&bot).with("purge", Some(purge)))?;
            let sentence = match purge {
                true => format!("Erased {bot} for good."),
                false => format!("Deleted {bot}. `soulkeep bot undelete {bot}` brings it back."),
            };
            out.done(&json!({"deleted": bot, "purged": purge}), &sentence)
        }
        Command::Undelete { bot } => {
            let bot = client.post::<BotView>(&Route::bot(&bot).at("undelete"), &json!({}))?;
            out.done(&bot, &format!("Brought back {}.", bot.slug))
        }
    }
}

fn model(bot: &BotView) -> String {
    bot.model.as_deref().unwrap_or("(default)").to_owned()
}

/// Every limit and setting by name, since `--set` reaches those of a newer server too.
#[derive(Deserialize)]
struct Adjustable {
    limits: Map<String, Value>,
    settings: Map<String, Value>,
}

fn describe(bot: &Received<BotView>, out: Output) -> Outcome {
    let own = [
        ("slug", bot.slug.to_string()),
        ("name", bot.name.to_string()),
        ("id", bot.id.to_string()),
        ("memory_path", bot.memory_path.clone()),
        ("model", model(bot)),
    ];
    let Adjustable { limits, settings } = bot.read_as()?;
    let rows = (own.into_iter().map(|(name, value)| [name.to_owned(), value]))
        .chain(limits.iter().map(|(name, value)| [format!("limits.{name}"), text(value)]))
        .chain(settings.iter().map(|(name, value)| [name.clone(), text(value)]))
        .chain(metadata_rows(&bot.metadata));
    out.show(bot, || out.columns(rows.map(|row| (Tone::Plain, row))))
}
