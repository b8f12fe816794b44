//! A text file in whatever encoding it was saved, editable without disturbing the rest of it.

use std::ops::Range;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, GB18030, GBK, UTF_8, UTF_16BE, UTF_16LE};

use super::{normalise, unix_lines};
use crate::path::MemoryPath;
use crate::warning::Warning;

#[derive(Debug, Clone)]
pub struct Document {
    /// Without the BOM, with its own line ends.
    text: String,
    encoding: &'static Encoding,
    bom: bool,
    /// Some bytes had no meaning in `encoding`, so writing `text` back would destroy them.
    damaged: bool,
}

impl Default for Document {
    fn default() -> Self {
        Self { text: String::new(), encoding: UTF_8, bom: false, damaged: false }
    }
}

impl Document {
    /// `None` for a binary file.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (encoding, skipped) = match Encoding::for_bom(bytes) {
            Some(marked) => marked,
            None => (guess_encoding(bytes)?, 0),
        };
        let (text, damaged) = encoding.decode_without_bom_handling(&bytes[skipped..]);
        let has_nul = text.contains('\0');
        if has_nul && has_many_controls(text.as_bytes()) {
            return None;
        }
        let text = if has_nul { text.replace('\0', "\u{fffd}") } else { text.into_owned() };
        Some(Self { text, encoding, bom: skipped > 0, damaged: damaged || has_nul })
    }

    pub fn raw(&self) -> &str {
        &self.text
    }

    pub fn normalised(&self) -> String {
        normalise(&self.text)
    }

    pub fn is_damaged(&self) -> bool {
        self.damaged
    }

    pub fn newline(&self) -> &'static str {
        match self.text.find(['\r', '\n']).map(|at| &self.text[at..]) {
            Some(rest) if rest.starts_with("\r\n") => "\r\n",
            Some(rest) if rest.starts_with('\r') => "\r",
            _ => "\n",
        }
    }

    /// Says so when the text rests on a guess.
    pub fn warning(&self, path: &MemoryPath) -> Option<Warning> {
        let name = self.encoding.name();
        if self.damaged {
            let detail = format!(
                "{path} was read as {name}, but some of its bytes are not valid there and show as \u{fffd}. Save it again as UTF-8."
            );
            return Some(Warning::about("damaged_text", path, detail));
        }
        let certain = self.bom || self.encoding == UTF_8;
        (!certain).then(|| {
            let detail = format!(
                "{path} is not UTF-8 and was read as {name}, which is a guess. Save it as UTF-8."
            );
            Warning::about("legacy_encoding", path, detail)
        })
    }

    /// Where `needle` stands in [`Self::raw`], whichever line ends either of them uses.
    pub fn locate(&self, needle: &str) -> Vec<Range<usize>> {
        let pairs = self.text.match_indices("\r\n").enumerate();
        let joins: Vec<usize> = pairs.map(|(dropped, (at, _))| at - dropped).collect();
        let raw = |at: usize| at + joins.partition_point(|join| *join < at);
        let (text, needle) = (unix_lines(&self.text), unix_lines(needle));
        text.match_indices(&*needle).map(|(at, found)| raw(at)..raw(at + found.len())).collect()
    }

    /// The document with `range` of its raw text replaced, in the document's own line ends.
    pub fn spliced(&self, range: Range<usize>, with: &str) -> Self {
        let mut edited = self.clone();
        edited.text.replace_range(range, &unix_lines(with).replace('\n', self.newline()));
        edited
    }

    /// Other text in the same encoding.
    pub fn with_raw(&self, text: String) -> Self {
        Self { text, ..*self }
    }

    /// The bytes in the original encoding, or in UTF-8 if that would not read back the same.
    pub fn encode(&self) -> Vec<u8> {
        let marked = if self.bom { format!("\u{feff}{}", self.text) } else { self.text.clone() };
        let bytes = if self.encoding == UTF_16LE {
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else if self.encoding == UTF_8 {
            return marked.into_bytes();
        } else {
            self.encoding.encode(&marked).0.into_owned()
        };
        let reads_back = Self::decode(&bytes).is_some_and(|again| again.text == self.text);
        if reads_back { bytes } else { marked.into_bytes() }
    }
}

fn guess_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    if bytes.contains(&0) {
        // UTF-8 with a stray NUL can also pass for UTF-16, as a run of Chinese characters.
        let stray = str::from_utf8(bytes).is_ok() && !has_many_controls(bytes);
        return if stray { Some(UTF_8) } else { unmarked_utf16(bytes) };
    }
    if str::from_utf8(bytes).is_ok() || is_damaged_utf8(bytes) {
        return Some(UTF_8);
    }
    if has_many_controls(bytes) {
        return None;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let guess = detector.guess(None, Utf8Detection::Deny);
    // The two decode alike, but only GB18030 can encode every character.
    Some(if guess == GBK { GB18030 } else { guess })
}

fn has_many_controls(bytes: &[u8]) -> bool {
    let controls = bytes.iter().filter(|b| b.is_ascii_control() && !b.is_ascii_whitespace());
    controls.count() * 20 > bytes.len()
}

/// UTF-8 with a few stray bytes: read as a legacy encoding, all of it would be garbled.
fn is_damaged_utf8(bytes: &[u8]) -> bool {
    let (mut sound, mut broken) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        sound += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        broken += usize::from(!chunk.invalid().is_empty());
    }
    sound >= 4 * broken
}

/// Without a BOM, UTF-16 shows in the zero halves of its ASCII characters.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let zeros = |skip: usize| bytes.iter().skip(skip).step_by(2).filter(|b| **b == 0).count();
    let encoding = if zeros(1) >= zeros(0) { UTF_16LE } else { UTF_16BE };
    let text = encoding.decode_without_bom_handling_and_without_replacement(bytes)?;
    let odd =
        |c: char| (c.is_control() && !c.is_whitespace()) || matches!(c, '\u{e000}'..='\u{f8ff}');
    let spaced = text.contains([' ', '\n', '\r']);
    (spaced && !text.chars().any(odd)).then_some(encoding)
}
