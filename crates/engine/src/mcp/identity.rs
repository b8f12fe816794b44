//! For whom a tool is called. It comes from the session, and no model can choose it.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use rmcp::model::JsonObject;
use soulkeep_core::names::PersonId;

use crate::conversation::Conversation;

/// Before each name, in a header and in `_meta`.
pub const HEADER_PREFIX: &str = "x-soulkeep-";
const META_PREFIX: &str = "soulkeep/";
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

#[derive(Default)]
pub struct Identity(Vec<(&'static str, String)>);

impl Identity {
    pub fn of(Conversation { bot, session }: &Conversation, person: Option<&PersonId>) -> Self {
        let mut fields = vec![
            ("bot", bot.slug.to_string()),
            ("bot-id", bot.id.to_string()),
            ("session", session.id.to_string()),
        ];
        fields.extend(person.map(|person| ("person", person.to_string())));
        Self(fields)
    }

    pub fn headers(&self) -> impl Iterator<Item = (String, String)> {
        self.0.iter().map(|(name, value)| {
            (format!("{HEADER_PREFIX}{name}"), utf8_percent_encode(value, ESCAPED).to_string())
        })
    }

    pub fn meta(&self) -> JsonObject {
        let field =
            |(name, value): &(&str, String)| (format!("{META_PREFIX}{name}"), value.clone().into());
        self.0.iter().map(field).collect()
    }
}
