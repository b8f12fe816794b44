//! `soulkeep key`.

use chrono::{DateTime, TimeDelta, Utc};
use serde::de::IgnoredAny;
use serde_json::json;
use soulkeep_core::ids::BotId;

use super::client::{Client, Route};
use super::failure::Outcome;
use super::input::{confirm, given};
use super::output::{Output, Tone, spelt, time};
use crate::api::types::{BotView, IssuedKey, Key};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the keys, without their secrets
    #[command(visible_alias = "ls")]
    List,
    /// Make a key, and print its secret this once
    Create {
        #[arg(value_parser = ["admin", "read", "chat"])]
        role: String,
        /// Shown as the author of the key's commits
        #[arg(long)]
        name: Option<String>,
        /// Limit it to this bot; may be repeated. Without it, the key reaches every bot
        #[arg(short, long = "bot", value_name = "BOT")]
        bots: Vec<String>,
        /// Bind a chat key to this person, so that it can be given to them
        #[arg(long)]
        person: Option<String>,
        /// When it stops working: in 15m, 12h or 30d, or at a time such as 2030-01-01T00:00:00Z
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        expires: Option<DateTime<Utc>>,
    },
    /// Give a key a new secret, and print it this once. The key keeps its sessions
    Rotate {
        id: String,
        /// A new end for it, as for `create`
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        expires: Option<DateTime<Utc>>,
    },
    /// Revoke a key at once
    Revoke {
        id: String,
        /// Do not ask, even about the last admin key
        #[arg(short, long)]
        yes: bool,
    },
}

pub fn run(command: Command, client: &Client, out: Output) -> Outcome {
    let keys = Route::new("keys");
    match command {
        Command::List => {
            let (page, bots) = (client.all(&keys)?, client.all(&Route::new("bots"))?);
            let header = ["ID", "NAME", "ROLE", "STATE", "CREATED", "BOTS"];
            out.list(&page, header, "No keys.", |key| row(key, &bots.items))
        }
        Command::Create { role, name, bots, person, expires } => {
            let bots = (!bots.is_empty()).then_some(bots);
            let key = client.post::<IssuedKey>(
                &keys,
                &given(json!({"role": role, "name": name, "bots": bots, "person": person, "expires_at": expires})),
            )?;
            let id = key.record.id;
            out.note(Tone::Faint, &format!("Made the {role} key {id}. Its secret is shown once:"));
            out.done(&key, key.key.as_deref().unwrap_or_default())
        }
        Command::Rotate { id, expires } => {
            let key = client.post::<IssuedKey>(
                &keys.at(&id).at("rotate"),
                &given(json!({"expires_at": expires})),
            )?;
            out.note(Tone::Faint, "The old secret no longer works. The new one is shown once:");
            out.done(&key, key.key.as_deref().unwrap_or_default())
        }
        Command::Revoke { id, yes } => {
            let is_last = |key: &Key| key.is_last_admin && id.parse() == Ok(key.id);
            if !yes && client.all::<Key>(&keys)?.items.iter().any(is_last) {
                out.warn("this is the last admin key. Without it, nobody can administer this server until it restarts with a new SOULKEEP_ADMIN_TOKEN");
                confirm("Revoke it?")?;
            }
            client.delete::<IgnoredAny>(&keys.at(&id))?;
            out.done(&json!({"revoked": id}), &format!("Revoked {id}."))
        }
    }
}

fn moment(text: &str) -> Result<DateTime<Utc>, &'static str> {
    let after = |(unit, minutes): (char, i64)| {
        let count: u32 = text.strip_suffix(unit)?.parse().ok()?;
        Utc::now().checked_add_signed(TimeDelta::try_minutes(i64::from(count) * minutes)?)
    };
    let moment = [('m', 1), ('h', 60), ('d', 1_440)].into_iter().find_map(after);
    moment.or(text.parse().ok()).ok_or("write it as 15m, 12h, 30d or 2030-01-01T00:00:00Z")
}

fn row(key: &Key, bots: &[BotView]) -> (Tone, [String; 6]) {
    let slug = |id: &BotId| {
        let bot = bots.iter().find(|bot| bot.id == *id);
        bot.map_or_else(|| id.to_string(), |bot| bot.slug.to_string())
    };
    let reach = match &key.bots {
        Some(ids) => ids.iter().map(slug).collect::<Vec<_>>().join(", "),
        None => "(all)".to_owned(),
    };
    let reach = key.person.iter().fold(reach, |reach, person| format!("{reach}, as {person}"));
    let until = key.expires_at.map(|end| format!("until {}", time(end)));
    let (tone, state) = match (key.revoked_at, key.configured) {
        (Some(_), _) => (Tone::Faint, "revoked"),
        _ if key.expires_at.is_some_and(|end| end <= Utc::now()) => (Tone::Faint, "expired"),
        (None, true) => (Tone::Plain, "configured"),
        (None, false) => (Tone::Plain, until.as_deref().unwrap_or("active")),
    };
    let (id, role) = (key.id.to_string(), spelt(&key.role));
    (tone, [id, key.name.clone(), role, state.to_owned(), time(key.created_at), reach])
}
