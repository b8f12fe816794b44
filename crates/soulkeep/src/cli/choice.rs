//! Which bot a command is about.

use super::client::{Client, Route};
use super::failure::{Outcome, Refusal, usage};
use super::target::variable;
use crate::api::types::BotView;
use crate::config::BOT_VARIABLE;

/// For a command whose arguments name other things.
#[derive(clap::Args)]
pub struct BotFlag {
    /// The bot's slug or id; optional if there is only one [env: SOULKEEP_BOT]
    #[arg(short, long, global = true, value_name = "BOT")]
    bot: Option<String>,
}

/// For a command whose one argument is the bot.
#[derive(clap::Args)]
pub struct BotArgument {
    /// The bot's slug or id; optional if there is only one [env: SOULKEEP_BOT]
    #[arg(id = "named_bot", value_name = "BOT")]
    named: Option<String>,
    /// The same, as a flag
    #[arg(short, long, value_name = "BOT", conflicts_with = "named_bot")]
    bot: Option<String>,
}

impl BotFlag {
    pub fn route(self, client: &Client) -> Outcome<Route> {
        Ok(Route::bot(&choose(client, self.bot)?))
    }
}

impl BotArgument {
    /// For a command that can be about all bots.
    pub fn given(self) -> Option<String> {
        self.named.or(self.bot)
    }

    pub fn name(self, client: &Client) -> Outcome<String> {
        choose(client, self.given())
    }

    pub fn route(self, client: &Client) -> Outcome<Route> {
        Ok(Route::bot(&self.name(client)?))
    }
}

fn choose(client: &Client, named: Option<String>) -> Outcome<String> {
    if let Some(name) = named.or_else(|| variable(BOT_VARIABLE)) {
        return Ok(name);
    }
    let ask = format!("name a bot with --bot or {BOT_VARIABLE}");
    let page = match client.first::<BotView>(&Route::new("bots"), 10) {
        Err(error) if Refusal::has_status(&*error, 403) => return Err(usage(ask)),
        page => page?,
    };
    let slugs: Vec<String> = page.items.iter().map(|bot| bot.slug.to_string()).collect();
    match &slugs[..] {
        [] => Err("there is no bot yet. Make one with `soulkeep bot create SLUG`".into()),
        [only] => Ok(only.clone()),
        _ => {
            let more = if page.next_cursor.is_none() { "" } else { ", …" };
            Err(usage(format!("{ask}: {}{more}", slugs.join(", "))))
        }
    }
}
