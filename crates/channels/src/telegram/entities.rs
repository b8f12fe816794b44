//! Telegram's text with its entities, as Markdown. Entities count UTF-16 units, and may nest.

use serde_json::Value;

use crate::Identity;
use crate::inbound::{Loose, after_mention};

#[derive(Default)]
pub struct Words {
    pub text: String,
    pub calls_me: bool,
    pub commands_another: bool,
}

enum Edit {
    Insert(String),
    /// Leaves out the text up to there.
    Skip(usize),
    Quote(bool),
}

/// Without `me`, mentions and commands are plain text.
pub fn words(me: Option<&Identity>, text: &str, entities: &[Value]) -> Words {
    let units: Vec<u16> = text.encode_utf16().collect();
    let first = text[..text.len() - text.trim_start().len()].encode_utf16().count();
    let (mut words, mut began_with_me) = (Words::default(), false);
    let (mut openings, mut closings) = (Vec::new(), Vec::new());
    for entity in entities {
        let number = |field: &str| usize::try_from(entity[field].as_u64()?).ok();
        let (Some(start), Some(length)) = (number("offset"), number("length")) else { continue };
        let end = start.saturating_add(length);
        let Some(covered) = units.get(start..end).filter(|_| length > 0) else { continue };
        let mut wrap = |open: String, close: String| {
            openings.push((start, Edit::Insert(open)));
            closings.push((end, Edit::Insert(close)));
        };
        match (entity["type"].text(), me) {
            ("text_link", _) => wrap("[".into(), format!("]({})", entity["url"].text())),
            ("code", _) => wrap("`".into(), "`".into()),
            ("pre", _) => wrap(format!("```{}\n", entity["language"].text()), "\n```".into()),
            ("strikethrough", _) => wrap("~~".into(), "~~".into()),
            ("blockquote" | "expandable_blockquote", _) => {
                openings.push((start, Edit::Quote(true)));
                closings.push((end, Edit::Quote(false)));
            }
            ("mention" | "text_mention", Some(me)) => {
                let username = String::from_utf16_lossy(covered);
                let is_me = match entity["user"]["id"].id() {
                    Some(id) => id == me.id,
                    None => username.trim_start_matches('@').eq_ignore_ascii_case(&me.name),
                };
                words.calls_me |= is_me;
                if is_me && start == first {
                    began_with_me = true;
                    openings.push((start, Edit::Skip(end)));
                }
            }
            ("bot_command", Some(me)) => match String::from_utf16_lossy(covered).split_once('@') {
                Some((_, bot)) if bot.eq_ignore_ascii_case(&me.name) => {
                    words.calls_me = true;
                    openings.push((end - 1 - bot.encode_utf16().count(), Edit::Skip(end)));
                }
                Some(_) => words.commands_another |= start == first,
                None => words.calls_me |= start == first,
            },
            _ => {}
        }
    }
    // At one place, the innermost entity closes first, and then the outermost opens.
    let mut edits: Vec<_> = closings.into_iter().rev().chain(openings).collect();
    edits.sort_by_key(|(at, _)| *at);
    words.text = edited(&units, edits);
    if began_with_me {
        words.text = after_mention(&words.text).into();
    }
    words
}

fn edited(units: &[u16], edits: Vec<(usize, Edit)>) -> String {
    let (mut text, mut copied, mut in_quote) = (String::new(), 0, false);
    for (at, edit) in edits.into_iter().chain([(units.len(), Edit::Quote(false))]) {
        let plain = String::from_utf16_lossy(units.get(copied..at).unwrap_or_default());
        text += &if in_quote { plain.replace('\n', "\n> ") } else { plain };
        copied = copied.max(at);
        match edit {
            Edit::Insert(markup) => text += &markup,
            Edit::Skip(to) => copied = copied.max(to),
            Edit::Quote(opens) => {
                text += if opens {
                    "> "
                } else if in_quote {
                    "\n"
                } else {
                    ""
                };
                in_quote = opens;
            }
        }
    }
    text
}
