//! What every page knows: who is looking, in which language, and at which bot.

use std::ops::Deref;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::Uri;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Deserializer};
use soulkeep_core::Invalid;
use soulkeep_core::ids::{MessageId, SessionId};
use soulkeep_engine::access::{Caller, Need};
use soulkeep_engine::bots::Bot;
use soulkeep_engine::page::Paging;
use soulkeep_engine::projects::Project;
use soulkeep_engine::sessions::Conversation;
use soulkeep_engine::{Code, Engine, Error, Kind};

use super::credentials::{self, cookie, csrf_token};
use super::lang::Lang;
use crate::api::extract::Segments;
use crate::api::problem::Problem;

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const PATH: &AsciiSet = &SEGMENT.remove(b'/');

/// A visitor who is signed in. Anyone else is sent to do so.
pub struct Ui {
    pub engine: Arc<Engine>,
    pub caller: Caller,
    pub lang: Lang,
    pub csrf_token: String,
    pub here: Uri,
}

/// A visitor on a page of a bot that they may see.
pub struct BotUi {
    ui: Ui,
    pub bot: Bot,
    pub waiting_proposals: i64,
    /// For a page that stays open, perhaps while the slug changes.
    pub links_by_id: bool,
}

/// A request that the console's script sent for a visitor who is signed in.
pub struct Script {
    pub cookie: String,
    pub lang: Lang,
}

impl FromRequestParts<Arc<Engine>> for Script {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, engine: &Arc<Engine>) -> Result<Self, Problem> {
        let foreign =
            || Error::new(Code::Unauthorized, "this route is only for the console's own pages");
        let cookie =
            credentials::of_script(engine, &parts.method, &parts.headers).ok_or_else(foreign)??;
        engine.sign_ins.caller(cookie).await?;
        Ok(Self { cookie: cookie.to_owned(), lang: Lang::of(&parts.headers) })
    }
}

impl FromRequestParts<Arc<Engine>> for Ui {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, engine: &Arc<Engine>) -> Result<Self, Response> {
        let sign_in =
            || Redirect::to(&format!("/sign-in?next={}", escaped(&parts.uri))).into_response();
        let secret = cookie(&parts.headers, credentials::COOKIE).ok_or_else(sign_in)?;
        let caller = engine.sign_ins.caller(secret).await.map_err(|error| match error.kind() {
            Kind::Unauthorized => sign_in(),
            _ => Problem::from(error).into_response(),
        })?;
        Ok(Self {
            engine: engine.clone(),
            caller,
            lang: Lang::of(&parts.headers),
            csrf_token: csrf_token(secret),
            here: parts.uri.clone(),
        })
    }
}

impl FromRequestParts<Arc<Engine>> for BotUi {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, engine: &Arc<Engine>) -> Result<Self, Response> {
        let ui = Ui::from_request_parts(parts, engine).await?;
        let found = async {
            let segments = Segments::from_request_parts(parts, engine).await?;
            let bot = engine.bots.get(&ui.caller, segments.text("bot"), Need::Inspect).await?;
            let waiting_proposals = engine.proposals.waiting(&bot).await?;
            Ok(Self { waiting_proposals, links_by_id: false, ui, bot })
        };
        found.await.map_err(|problem: Problem| problem.into_response())
    }
}

impl Ui {
    pub fn may_change(&self) -> bool {
        self.caller.require(Need::Administer).is_ok()
    }

    pub fn may_create_bots(&self) -> bool {
        self.caller.require_unlimited_admin().is_ok()
    }

    /// This page's address, with one parameter of its query set.
    pub fn here_with(&self, name: &str, value: impl ToString) -> String {
        let pairs = self.here.query().unwrap_or_default().split('&');
        let others = pairs.filter(|pair| !pair.is_empty() && pair.split('=').next() != Some(name));
        let kept: String = others.flat_map(|pair| [pair, "&"]).collect();
        format!("{}?{kept}{name}={}", self.here.path(), escaped(value))
    }
}

impl BotUi {
    /// `rest` is what follows the bot's address, such as `/limits`.
    pub fn url(&self, rest: impl AsRef<str>) -> String {
        let bot = if self.links_by_id { self.bot.id.to_string() } else { escaped(&self.bot.slug) };
        format!("/bots/{bot}{}", rest.as_ref())
    }

    /// By id, so that a page left open cannot change a bot that has since taken its slug.
    pub fn api(&self, rest: impl AsRef<str>) -> String {
        format!("/v1/bots/{}{}", self.bot.id, rest.as_ref())
    }

    pub fn file_url(&self, path: impl ToString) -> String {
        self.url(file_route(path))
    }

    pub fn commit_url(&self, id: impl ToString) -> String {
        self.url(format!("/commits/{}", id.to_string()))
    }

    pub fn session_url(&self, session: SessionId) -> String {
        self.url(format!("/sessions/{session}"))
    }

    pub fn message_url(&self, session: SessionId, message: MessageId) -> String {
        format!("{}?message={message}#m-{message}", self.session_url(session))
    }

    /// Those that the bot may use.
    pub async fn projects(&self) -> Result<Vec<Project>, Error> {
        let mut all = self.engine.projects.list(&self.caller, &paging(1000, None)).await?.items;
        all.retain(|project| project.bots.as_ref().is_none_or(|bots| bots.contains(&self.bot.id)));
        Ok(all)
    }

    pub async fn conversation(&self, id: SessionId) -> Result<Conversation, Error> {
        let found = self.engine.sessions.get(&self.caller, id, Need::Follow).await?;
        Some(found)
            .filter(|found| found.bot.id == self.bot.id)
            .ok_or_else(|| Error::not_found(Code::SessionNotFound))
    }
}

impl Deref for Ui {
    type Target = Lang;

    fn deref(&self) -> &Lang {
        &self.lang
    }
}

impl Deref for BotUi {
    type Target = Ui;

    fn deref(&self) -> &Ui {
        &self.ui
    }
}

/// As one segment of a URL's path, or one value in its query.
pub fn escaped(text: impl ToString) -> String {
    utf8_percent_encode(&text.to_string(), SEGMENT).to_string()
}

pub fn file_route(path: impl ToString) -> String {
    format!("/files/{}", utf8_percent_encode(&path.to_string(), PATH))
}

pub fn paging(limit: u32, cursor: Option<String>) -> Paging {
    Paging { limit: Some(limit), cursor }
}

/// For a query's field: a form sends those that were left blank as well.
pub fn unless_blank<'de, D, T>(input: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: TryFrom<String, Error = Invalid>,
{
    let text = String::deserialize(input)?;
    let given = Some(text.trim()).filter(|text| !text.is_empty());
    given.map(|text| T::try_from(text.to_owned())).transpose().map_err(serde::de::Error::custom)
}
