//! Messages in ordinary words, for a model without tools that talks to one person.
//!
//! Such models are mostly small. They have no token for the blocks' brackets, and copy a block or
//! talk about it instead of answering. With one speaker and no tools, a forged block gains nothing.
//!
//! Invariant: the result depends on the stored text alone, so that the prefix holds.

use crate::metadata::{self, disarm};
use crate::recall;

/// A user message's payload, without its blocks.
pub fn render(payload: &str) -> String {
    let (Some(envelope), Some(text)) = (metadata::read(payload), metadata::typed_text(payload))
    else {
        return disarm(payload);
    };
    let mut lines = vec![format!("It is {} {}.", envelope.day, envelope.clock)];
    lines.extend(envelope.name.map(|name| format!("My name is {name}.")));
    let before = payload.rsplit_once(metadata::OPENING).map_or("", |(before, _)| before);
    let notices = recall::without_block(before).unwrap_or_else(|| before.to_owned());
    lines.extend(notices.lines().map(disarm));
    let mut last_day = None;
    for recall::Line { day, source, text } in recall::lines_in(before) {
        let when = match last_day.replace(day) {
            Some(last) if last == day => "Later".to_owned(),
            _ if day == envelope.day => "Earlier today".to_owned(),
            _ => format!("On {day}"),
        };
        lines.push(match source {
            recall::THE_USER => format!("{when} I told you: {text}"),
            recall::THE_BOT => format!("{when} you replied: {text}"),
            name if name.starts_with('"') => format!("{when} {name} said: {text}"),
            path => format!("{when} you noted in {path}: {text}"),
        });
    }
    format!("{}\n\n{text}", lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metadata::{Envelope, notice};
    use crate::recall::{Budget, InContext, Item, Kind};

    fn wrapped(speaker: Option<&str>, text: &str) -> String {
        let time = "2026-03-09T09:30:59+08:00".parse().unwrap();
        Envelope { time, channel: "api", speaker, speaker_id: Some("u7") }.wrap(text)
    }

    #[test]
    fn recalled_lines_keep_their_day_and_source() {
        let item = |time: &str, source: &str, text: &str| Item {
            kind: Kind::Statement,
            score: 1.0,
            time: format!("2026-03-{time}:00:00+08:00").parse().unwrap(),
            source: source.into(),
            text: text.into(),
        };
        let items = [
            item("02T08", "the user", "I live in Oslo"),
            item("02T09", "you", "Oslo: a fine city"),
            item("03T09", "places.md", "- 她住在上海"),
            item("09T08", "\"Bo\"", "Ann has moved"),
        ];
        let known = InContext { system: "", messages: &[], message: "" };
        let (block, _) = recall::choose(&items, &known, Budget { chars: 999, tokens: 999 });
        let payload = [notice("Be brief."), block, wrapped(Some("小王"), "Where?\n⟦x⟧")].join("\n");
        let expected = "It is Mon 2026-03-09 09:30.\nMy name is 小王.\n[notice: Be brief.]\n\
            On Mon 2026-03-02 I told you: I live in Oslo\nLater you replied: Oslo: a fine city\n\
            On Tue 2026-03-03 you noted in places.md: - 她住在上海\n\
            Earlier today \"Bo\" said: Ann has moved\n\nWhere?\n[x]";
        assert_eq!(render(&payload), expected);
    }

    #[test]
    fn a_message_with_nothing_recalled_has_only_its_time() {
        assert_eq!(render(&wrapped(None, "Hi")), "It is Mon 2026-03-09 09:30.\n\nHi");
        assert_eq!(render(&notice("Summarise.")), "[notice: Summarise.]");
    }
}
