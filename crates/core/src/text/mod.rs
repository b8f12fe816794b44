//! Text as Soulkeep counts, cuts and decodes it.

mod document;
#[cfg(test)]
mod tests;
mod yaml;

use std::borrow::Cow;

pub use document::Document;
use sha2::{Digest, Sha256};
use unicode_segmentation::UnicodeSegmentation;
pub use yaml::yaml;

/// The form that is counted and shown: no BOM, LF line ends, no trailing white space.
pub fn normalise(text: &str) -> String {
    unix_lines(text.trim_start_matches('\u{feff}').trim_end()).into_owned()
}

pub fn unix_lines(text: &str) -> Cow<'_, str> {
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

/// The length that limits apply to, in Unicode scalar values.
pub fn count(text: &str) -> usize {
    normalise(text).chars().count()
}

/// The longest start of `text` that has at most `chars` characters and ends between graphemes.
pub fn head(text: &str, chars: usize) -> &str {
    let Some((limit, _)) = text.char_indices().nth(chars) else { return text };
    let starts = text.grapheme_indices(true).map(|(at, _)| at);
    &text[..starts.take_while(|at| *at <= limit).last().unwrap_or(0)]
}

/// At most `chars` characters of `text` on one line, with an ellipsis where it was cut.
pub fn excerpt(text: &str, chars: usize) -> String {
    let line = text.split_whitespace().take(chars + 1).collect::<Vec<_>>().join(" ");
    let kept = head(&line, chars);
    if kept.len() < line.len() { format!("{kept}…") } else { line }
}

/// A tokenizer-free guess: four ASCII characters, or one other character, to the token.
pub fn estimate_tokens(text: &str) -> usize {
    let ascii = text.bytes().filter(u8::is_ascii).count();
    ascii.div_ceil(4) + (text.chars().count() - ascii)
}

/// `2010` as `2,010`.
pub fn grouped(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// SHA-256 in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
