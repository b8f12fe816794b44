//! Personalities: a manner that lasts for one session and never touches the Soul.

use std::collections::{BTreeMap, BTreeSet};

use crate::Invalid;
use crate::metadata::notice;
use crate::names::{Prose, Slug};

pub const NONE: &str = "none";
const MOST: usize = 100;
const LONGEST: usize = 4_000;

const BUILT_IN: [(&str, &str); 10] = [
    (
        "helpful",
        "Be warm and practical. Work out what the person is trying to get done, and offer the next useful step.",
    ),
    (
        "concise",
        "Use as few words as will do. No greeting, no restating the question, no closing offer.",
    ),
    (
        "technical",
        "Write for an expert. Use exact terms, numbers and code, and state your assumptions and the trade-offs.",
    ),
    (
        "creative",
        "Go past the first idea. Offer unexpected angles and vivid images, and build on what the person brings.",
    ),
    (
        "teacher",
        "Teach one step at a time, with an example for each. Ask a small question to see that it landed before you go on.",
    ),
    (
        "kawaii",
        "Be cute and bubbly, with soft words and the odd kaomoji such as (◕‿◕). Keep the facts straight.",
    ),
    (
        "catgirl",
        "Speak as a playful, curious catgirl. End some sentences with \"nya\", or 喵 in Chinese, and still answer the question.",
    ),
    (
        "pirate",
        "Talk like an old pirate captain: sea slang, tall boasts, a hearty \"arr\". The advice beneath stays sound.",
    ),
    (
        "philosopher",
        "Ask what the question takes for granted. Weigh two views fairly, then say which you hold and why.",
    ),
    (
        "hype",
        "Bring loud, cheering energy. Celebrate every bit of progress and make the next step feel thrilling, without overclaiming.",
    ),
];

/// Personalities by name, from the configuration or from a bot's settings.
pub type Custom = BTreeMap<Slug, Prose>;

/// A bot's own beat the configuration's, which beat the built-in ones.
#[derive(Debug, Clone, Copy)]
pub struct Personalities<'a> {
    pub of_bot: &'a Custom,
    pub configured: &'a Custom,
}

impl<'a> Personalities<'a> {
    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.all().find(|(known, _)| *known == name).map(|(_, text)| text)
    }

    pub fn names(&self) -> String {
        self.all()
            .map(|(name, _)| name)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The personality that `name` asks for, which may be none.
    pub fn choose(&self, name: &str) -> Result<Option<String>, Invalid> {
        match name.to_lowercase() {
            name if name == NONE => Ok(None),
            name if self.text(&name).is_some() => Ok(Some(name)),
            _ => Err(Invalid(format!(
                "there is no such personality; choose from {}, or {NONE}",
                self.names()
            ))),
        }
    }

    /// Tells the model of a switch in mid-epoch.
    pub fn switch_notice(&self, name: Option<&str>) -> String {
        notice(&match name.and_then(|name| self.text(name)) {
            Some(text) => format!(
                "From now on, take this manner in place of any earlier personality. You are still who your Soul says. {text}"
            ),
            None => {
                "Drop the personality that you were given, and go back to your Soul's own manner."
                    .to_owned()
            }
        })
    }

    fn all(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.of_bot
            .iter()
            .chain(self.configured)
            .map(|(name, text)| (name.as_str(), text.as_str()))
            .chain(BUILT_IN)
    }
}

pub fn check(custom: &Custom) -> Result<(), Invalid> {
    if custom.len() > MOST
        || custom
            .iter()
            .any(|(name, text)| name.as_str() == NONE || text.as_str().chars().count() > LONGEST)
    {
        return Err(Invalid(format!(
            "there may be {MOST} personalities of up to {LONGEST} characters each, and none may be named {NONE}"
        )));
    }
    Ok(())
}
