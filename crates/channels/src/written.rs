//! A message as one text for the model. Brackets describe what is not text, and every line that
//! the sender did not write is quoted under its author's name.

use soulkeep_core::text::{excerpt, head};

use crate::{Attachment, Incoming, Quote};

/// A whole message on Telegram.
const QUOTE_CHARS: usize = 4_096;
/// Of talk in a group that is not for the bot.
const BRIEF_QUOTE_CHARS: usize = 500;
const BRIEF_TEXT_CHARS: usize = 1_000;
const BRIEF_CHARS: usize = 3_000;
const NAME_CHARS: usize = 100;

impl Incoming {
    /// Whether it holds anything to read, besides what it answers.
    pub fn has_words(&self) -> bool {
        !self.text.is_empty() || self.forwarded.iter().any(|quote| !quote.text.is_empty())
    }

    pub fn written(&self) -> String {
        self.written_within(QUOTE_CHARS, usize::MAX)
    }

    /// Each part is cut by itself, so that a long quote leaves room for the sender's words.
    pub fn written_briefly(&self) -> String {
        cut(&self.written_within(BRIEF_QUOTE_CHARS, BRIEF_TEXT_CHARS), BRIEF_CHARS)
    }

    fn written_within(&self, quote_chars: usize, text_chars: usize) -> String {
        let author =
            |quote: &Quote| excerpt(quote.name.as_deref().unwrap_or("someone"), NAME_CHARS);
        let mut parts =
            Vec::from_iter(self.topic.as_ref().map(|topic| mark("In the topic", topic)));
        for quote in &self.earlier {
            let label = format!("Earlier in this thread, from {}", author(quote));
            parts.push(quoted(&label, &cut(&quote.text, quote_chars)));
        }
        if let Some(quote) = &self.quote {
            let what = if quote.is_part { "this part of a message" } else { "a message" };
            let label = format!("In reply to {what} from {}", author(quote));
            parts.push(quoted(&label, &cut(&quote.text, quote_chars)));
        }
        for quote in &self.forwarded {
            let label = format!("Forwarded from {}; not the sender's own words", author(quote));
            parts.push(quoted(&label, &cut(&quote.text, text_chars)));
        }
        parts.extend(self.attachment.map(|it| it.mark(self.file_name.as_deref())));
        parts.push(cut(&self.text, text_chars));
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }
}

impl Attachment {
    pub(crate) fn mark(self, file_name: Option<&str>) -> String {
        let what = match self {
            Self::Image => "An image, which you cannot see",
            Self::Voice => "A voice note, which you cannot hear",
            Self::Video => "A video, which you cannot see",
            Self::File => "A file, which you cannot open",
        };
        mark(what, file_name.unwrap_or_default())
    }
}

/// One line that stands for something other than text, such as `[A sticker: 🍵]`.
pub fn mark(what: &str, detail: &str) -> String {
    match excerpt(detail, QUOTE_CHARS) {
        detail if detail.is_empty() => format!("[{what}]"),
        detail => format!("[{what}: {detail}]"),
    }
}

pub fn quoted(label: &str, text: &str) -> String {
    let breaks = ['\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];
    let lines = text.lines().flat_map(|line| line.split(breaks));
    lines.fold(format!("[{label}]"), |quote, line| quote + "\n> " + line)
}

fn cut(text: &str, chars: usize) -> String {
    let kept = head(text, chars);
    if kept.len() < text.len() { format!("{kept}…") } else { text.to_owned() }
}
