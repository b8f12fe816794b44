//! Recall: the search that goes with every message, without the model asking for it.

use std::sync::Arc;
use std::time::Duration;

use soulkeep_core::access::{Activity, Rights, Scope};
use soulkeep_core::defaults;
use soulkeep_core::ids::SessionId;
use soulkeep_core::recall::{self, Budget, ITEM_CHARS, InContext, Item, Kind};
use soulkeep_core::search::Query;
use soulkeep_core::search::passages::{self, stretch};
use soulkeep_core::text::estimate_tokens;
use soulkeep_core::transcript::Message;
use soulkeep_store::bots::Bot;
use soulkeep_store::epochs::Epoch;
use soulkeep_store::messages::Role;
use soulkeep_store::screening;
use soulkeep_store::search::messages::Found;
use soulkeep_store::search::{Hit, HitPlace};
use soulkeep_store::sessions::{SessionKind, Setup};
use tokio::time::timeout;

use super::candidates::{Candidate, File, message_hit};
use super::{Request, Search, Searcher, compute, withheld};
use crate::Result;

/// Only the indexing of a large import takes this long, and the next turn goes on with it.
const PATIENCE: Duration = Duration::from_secs(10);
/// How many files, and how many long messages, are read.
const MOST_READ: usize = 6;
/// Of what the prompt and the message leave of the window, recall takes this part at most.
const WINDOW_SHARE: usize = 4;

#[derive(Debug, Clone, Default)]
pub struct Recalled {
    /// The block as the model gets it. Empty if there are no items.
    pub text: String,
    /// Oldest first.
    pub items: Vec<Hit>,
}

/// A message that is about to go to a model.
pub(crate) struct Asking<'a> {
    pub bot: &'a Bot,
    pub setup: &'a Setup,
    pub scope: &'a Scope,
    pub speaker_name: Option<&'a str>,
    pub own: Own,
    pub text: &'a str,
}

/// What the model has besides the message.
pub(crate) struct Own {
    /// `None` before the session is stored.
    pub session: Option<SessionId>,
    pub epoch: Arc<Epoch>,
    pub prompt_tokens: usize,
    pub messages: Vec<Arc<Message>>,
}

impl Own {
    fn with<'a>(&'a self, message: &'a str) -> InContext<'a> {
        InContext { system: &self.epoch.snapshot.system, messages: &self.messages, message }
    }
}

impl Search {
    /// Never fails a turn.
    pub(crate) async fn recall(&self, asking: Asking<'_>) -> Recalled {
        match timeout(PATIENCE, Box::pin(self.try_recall(asking))).await {
            Ok(Ok(recalled)) => return recalled,
            Ok(Err(error)) => tracing::warn!("a turn goes without recall: {error}"),
            Err(_) => tracing::warn!("a turn goes without recall, which took too long"),
        }
        Recalled::default()
    }

    pub(crate) async fn try_recall(&self, asking: Asking<'_>) -> Result<Recalled> {
        let Asking { bot, setup, scope, speaker_name, own, text } = asking;
        let person = setup.person.as_ref().map(|person| person.as_str());
        let names = [Some(bot.name.as_str()), speaker_name, person].map(Option::unwrap_or_default);
        let is_on = bot.settings.recall && bot.settings.recall_chars > 0;
        let query = is_on.then(|| recall::query(text, own.with(text).last_typed(), &names));
        let Some(query) = query.flatten().map(Arc::new) else { return Ok(Recalled::default()) };

        // What is recalled ends up in summaries, so it has the rights of the work that writes them.
        let rights = &Rights::new(setup.audience(), Activity::Compaction, &bot.settings);
        let searcher = Some(&Searcher { rights, scope, turn: None, project: None });
        let in_context = own.session.map(|session| (session, own.epoch.first_seq));
        let request =
            Request { bot, searcher, query: &query, corpus: None, is_recall: true, in_context };
        let mut found = self.candidates(request).await?;
        if found.files.is_empty() && found.messages.is_empty() {
            return Ok(Recalled::default());
        }
        found.files.truncate(MOST_READ);
        let is_long =
            |it: &&mut Candidate| matches!(it, Candidate::Message(Found { text: None, .. }));
        let long = found.messages.iter_mut().map(|(_, it)| it).filter(is_long).take(MOST_READ);
        let unread = Vec::from_iter(found.files.iter_mut().map(|(_, it)| it).chain(long));
        self.load(bot, unread.into_iter()).await?;

        let room =
            self.models.window(bot).saturating_sub(own.prompt_tokens + estimate_tokens(text));
        let budget =
            Budget { chars: bot.settings.recall_chars as usize, tokens: room / WINDOW_SHARE };
        let (own, text) = (Arc::new(own), Arc::<str>::from(text));
        let mut items = self.notes(request, found.files, &own, &text).await?;
        let bytes = found.messages.iter().map(|(_, it)| match it {
            Candidate::Message(Found { text: Some(text), .. }) => text.len(),
            _ => 0,
        });
        // Looking for a text in the context costs about a hundredth of reading it.
        let context = own.messages.iter().map(|it| it.text().len()).sum::<usize>() / 100;
        let (work, zone) =
            (bytes.filter(|it| *it > ITEM_CHARS).sum::<usize>() + context, bot.settings.time_zone);
        let own_names =
            (setup.kind == SessionKind::Direct).then(|| [names[1], names[2]].map(str::to_owned));
        compute(work, move || {
            let known = own.with(&text);
            for (score, candidate) in found.messages {
                if let Candidate::Message(found) = candidate
                    && let Some(text) = shown(&query, &found, &known)
                {
                    let (kind, source) =
                        (kind_of(&found, &text), speaker(&found, own_names.as_ref()));
                    let item = Item { kind, score, time: zone.local(found.time), source, text };
                    items.push((item, message_hit(String::new(), found)));
                }
            }
            let (items, hits): (Vec<Item>, Vec<Hit>) = items.into_iter().unzip();
            let (text, chosen) = recall::choose(&items, &known, budget);
            let hit = |at: usize| Hit { snippet: items[at].text.clone(), ..hits[at].clone() };
            Recalled { text, items: chosen.into_iter().map(hit).collect() }
        })
        .await
    }

    /// The files' lines that the model lacks.
    async fn notes(
        &self,
        Request { bot, query, .. }: Request<'_>,
        files: Vec<(f32, Candidate)>,
        own: &Arc<Own>,
        text: &Arc<str>,
    ) -> Result<Vec<(Item, Hit)>> {
        let loaded = |(score, candidate)| match candidate {
            Candidate::File(File { path, passage, bytes, .. }) => {
                Some((score, path, passage, bytes?))
            }
            Candidate::Message(_) => None,
        };
        let files = Vec::from_iter(files.into_iter().filter_map(loaded));
        let work = files.iter().map(|(.., bytes)| bytes.len()).sum();
        let (query, own, text) = (Arc::clone(query), Arc::clone(own), Arc::clone(text));
        let mut notes = compute(work, move || {
            let new = files.into_iter().filter_map(|(score, path, passage, bytes)| {
                let passage = passages::split(&bytes).into_iter().nth(passage);
                let passage =
                    passage.filter(|it| !defaults::is_memory_template(it.text.trim_end()))?;
                Some((recall::lines_of(&query, &passage, &own.with(&text))?, score, path, bytes))
            });
            Vec::from_iter(new)
        })
        .await?;
        if notes.is_empty() {
            return Ok(Vec::new());
        }
        let paths = Vec::from_iter(notes.iter().map(|(_, _, path, _)| path));
        let (times, screening) =
            tokio::join!(self.times(bot, paths.into_iter()), screening::load(&self.db, bot.id));
        let (times, screening) = (times?, screening?);
        if !screening.imported.is_empty() {
            let is_open = move |(_, _, path, bytes): &(_, _, _, Arc<[u8]>)| {
                withheld(&screening, path, bytes, false).is_none()
            };
            notes = compute(work, move || notes.into_iter().filter(is_open).collect()).await?;
        }
        let items = notes.into_iter().filter_map(|((line, text), score, path, _)| {
            let (time, source) = (*times.get(&path)?, path.to_string());
            let item = Item {
                kind: Kind::Statement,
                score,
                time: bot.settings.time_zone.local(time),
                source,
                text,
            };
            Some((item, Hit { snippet: String::new(), time, place: HitPlace::File { path, line } }))
        });
        Ok(items.collect())
    }
}

/// All of a short message, and of a long one the stretch that matches.
fn shown(query: &Query, found: &Found, known: &InContext<'_>) -> Option<String> {
    let text = found.text.as_deref()?;
    match text.chars().nth(ITEM_CHARS) {
        None => Some(text.to_owned()),
        Some(_) => (!known.has(text)).then(|| stretch(query, text, ITEM_CHARS).0),
    }
}

fn kind_of(found: &Found, text: &str) -> Kind {
    match (found.role, found.turn_id) {
        (Role::Assistant, Some(_)) => Kind::Reply,
        (Role::Assistant, None) => Kind::AppendedReply,
        _ => Kind::of_user(text),
    }
}

/// `own_names` are those of a direct session's person.
fn speaker(
    Found { role, name, speaker_id, .. }: &Found,
    own_names: Option<&[String; 2]>,
) -> String {
    let is_others = |name: &&String| {
        *role == Role::Assistant || own_names.is_none_or(|own| !own.contains(name))
    };
    let speaker = super::tool::speaker(*role, name.as_ref().filter(is_others).map(String::as_str));
    match speaker_id {
        Some(id) => format!("{speaker} id={}", serde_json::Value::from(id.as_str())),
        None => speaker,
    }
}
