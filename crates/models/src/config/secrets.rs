//! Makes a server's words safe to store and to log.

use std::cmp::Reverse;

pub(super) const REDACTED: &str = "[redacted]";
const EXCERPT_CHARS: usize = 400;
/// A shorter secret, such as the `x` given to a local server, is also part of ordinary words.
const DISTINCTIVE_BYTES: usize = 8;

/// Longest first, so that a secret inside another does not leave the rest of that one showing.
#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn add(&mut self, secret: &str) {
        if !secret.is_empty() {
            // An error body may be quoted as JSON.
            let escaped = secret.replace('\\', r"\\").replace('"', "\\\"");
            self.0.extend([escaped.replace('/', r"\/"), escaped, secret.to_owned()]);
            self.0.dedup();
            self.0.sort_by_key(|secret| Reverse(secret.len()));
        }
    }

    /// One short line of `text`. It is redacted before it is cut, so that no half secret remains.
    pub fn excerpt(&self, text: &str) -> String {
        let text = self.0.iter().fold(text.to_owned(), |text, secret| redact(&text, secret));
        let mut head: String = text.chars().take(EXCERPT_CHARS).collect();
        if head.len() < text.len() {
            head.push('…');
        }
        let words = head.split(|c: char| c.is_whitespace() || c.is_control());
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }
}

fn redact(text: &str, secret: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut copied = 0;
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let in_word = text[..start].ends_with(|c: char| c.is_ascii_alphanumeric())
            || text[end..].starts_with(|c: char| c.is_ascii_alphanumeric());
        if secret.len() >= DISTINCTIVE_BYTES || !in_word {
            safe.extend([&text[copied..start], REDACTED]);
            copied = end;
        }
    }
    safe + &text[copied..]
}
