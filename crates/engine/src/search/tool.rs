//! The bot's `search` tool.

use chrono::{DateTime, Utc};
use soulkeep_core::ids::{MessageId, TurnId};
use soulkeep_core::metadata::disarm;
use soulkeep_core::recall::{THE_BOT, THE_USER};
use soulkeep_core::text::excerpt;
use soulkeep_core::tools::{Outcome, SearchArguments};
use soulkeep_store::bots::Bot;
use soulkeep_store::messages::{self, Role, Said};
use soulkeep_store::search;

use super::{Hit, HitPlace, Results, Search, Searcher};
use crate::Result;
use crate::page::Paging;

const HITS: u32 = 10;
const MESSAGES_EACH_WAY: i32 = 4;
const PROJECT_CUT: &str = "\n[The project is large, and its deepest folders were not searched.]";

impl Search {
    pub(crate) async fn run_tool(
        &self,
        bot: &Bot,
        searcher: &Searcher<'_>,
        arguments: &SearchArguments,
    ) -> Result<Outcome> {
        let query = match (arguments.around, &arguments.query) {
            (Some(message), _) => return self.read_around(bot, searcher, message).await,
            (None, Some(query)) if !query.trim().is_empty() => query,
            (None, _) => return Ok(Outcome::refusal("give query, or around with a message's id.")),
        };
        let paging = Paging { limit: Some(HITS), cursor: None };
        let Results { page, is_project_cut } =
            self.find(bot, Some(searcher), query, arguments.corpus, &paging).await?;
        let (hits, cut) = (page.items, if is_project_cut { PROJECT_CUT } else { "" });
        if hits.is_empty() {
            return Ok(Outcome::answer(format!("[Nothing found. Try other words.]{cut}")));
        }
        let line = |Hit { snippet, time, place }: Hit| match place {
            HitPlace::File { path, line } => {
                format!("{path} line {line}, changed {}: {snippet}", date(bot, time))
            }
            HitPlace::Message { message_id, role, name, .. } => {
                format!("{}: {snippet}", heading(bot, message_id, time, role, name))
            }
        };
        let mut room = self.models.page_chars(bot);
        let lines = hits.into_iter().map(line).take_while(|line| {
            let fits = room > 0;
            room = room.saturating_sub(line.chars().count());
            fits
        });
        Ok(Outcome::answer(disarm(&lines.collect::<Vec<_>>().join("\n")) + cut))
    }

    async fn read_around(
        &self,
        bot: &Bot,
        searcher: &Searcher<'_>,
        message: MessageId,
    ) -> Result<Outcome> {
        let Some((session, at)) =
            search::messages::locate(&self.db, bot.id, searcher.scope, message).await?
        else {
            return Ok(Outcome::refusal(
                "no message that is open to this conversation has that id.",
            ));
        };
        let around = at - MESSAGES_EACH_WAY..at + MESSAGES_EACH_WAY + 1;
        let mut said = messages::said(&self.db, session, around, i64::MAX).await?;
        let closed = self.closed_to(bot, Some(searcher)).await?;
        said.retain(|said| !closed.was_personal(said.turn_id.map_or(said.id.uuid(), TurnId::uuid)));
        // The message itself gets half of the page, and its neighbours share the rest.
        let half = self.models.page_chars(bot) / 2;
        let share = half / said.len().saturating_sub(1).max(1);
        let line = |Said { id, role, name, time, text, .. }: Said| {
            format!(
                "{}: {}",
                heading(bot, id, time, role, name),
                excerpt(&text, if id == message { half } else { share })
            )
        };
        Ok(Outcome::answer(disarm(&said.into_iter().map(line).collect::<Vec<_>>().join("\n"))))
    }
}

fn heading(
    bot: &Bot,
    id: MessageId,
    time: DateTime<Utc>,
    role: Role,
    name: Option<String>,
) -> String {
    format!("message {id}, {}, {}", date(bot, time), speaker(role, name.as_deref()))
}

pub fn speaker(role: Role, name: Option<&str>) -> String {
    let unnamed = || if role == Role::Assistant { THE_BOT } else { THE_USER }.to_owned();
    name.map_or_else(unnamed, |name| serde_json::Value::from(name).to_string())
}

fn date(bot: &Bot, time: DateTime<Utc>) -> String {
    bot.settings.time_zone.local(time).format("%Y-%m-%d %H:%M").to_string()
}
