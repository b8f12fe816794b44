//! A file as documents, and the part of a document that a hit shows.

use super::postings::Batch;
use super::terms::tokens;
use super::{Place, Query};
use crate::path::MemoryPath;
use crate::text::{Document, excerpt, head, unix_lines};

const PASSAGE_CHARS: usize = 800;
const SNIPPET_CHARS: usize = 300;
/// Shown before the first match.
const LEAD_CHARS: usize = 60;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Passage {
    /// The line on which it starts, from 1.
    pub line: usize,
    pub text: String,
}

/// Whole lines, so that no word is cut. There is always a first passage, even for a binary file.
pub fn split(bytes: &[u8]) -> Vec<Passage> {
    let document = Document::decode(bytes);
    let text = unix_lines(document.as_ref().map_or("", Document::raw));
    let (mut passages, mut current, mut chars) =
        (Vec::new(), Passage { line: 1, text: String::new() }, 0);
    for (line, words) in (1..).zip(text.split_inclusive('\n')) {
        if chars >= PASSAGE_CHARS {
            passages.push(std::mem::replace(&mut current, Passage { line, text: String::new() }));
            chars = 0;
        }
        current.text += words;
        chars += words.chars().count();
    }
    passages.push(current);
    passages
}

impl Batch {
    /// The file's path counts as part of its first passage. Returns how many passages it has.
    pub fn add_file(&mut self, source: i64, path: &MemoryPath, bytes: &[u8]) -> i32 {
        let name = path.as_str().strip_suffix(".md").unwrap_or(path.as_str());
        let passages = split(bytes);
        for (position, Passage { text, .. }) in (0..).zip(&passages) {
            let title = if position == 0 { name } else { "" };
            self.add(Place { source, position }, &format!("{title}\n{text}"));
        }
        passages.len() as i32
    }
}

/// The stretch of `text` that holds the most of the query, on one line, and the lines before it.
pub fn snippet(query: &Query, text: &str) -> (String, usize) {
    let matches: Vec<(usize, usize)> = tokens(text)
        .into_iter()
        .filter_map(|token| Some((token.at, query.find(&token.into_term())?.0)))
        .collect();
    let distinct_from = |first: usize| {
        let near = matches[first..]
            .iter()
            .take_while(|(at, _)| *at < matches[first].0 + SNIPPET_CHARS - LEAD_CHARS);
        near.fold(0_u64, |seen, (_, term)| seen | 1 << (term % 64)).count_ones()
    };
    let found = (0..matches.len())
        .rev()
        .max_by_key(|first| distinct_from(*first))
        .map_or(0, |first| matches[first].0);
    let before = &text[..found];
    let lines_before = before.matches('\n').count();
    if head(text, SNIPPET_CHARS).len() == text.len() || before.chars().nth(LEAD_CHARS).is_none() {
        return (excerpt(text, SNIPPET_CHARS), lines_before);
    }
    let lead = head(before, before.chars().count() - LEAD_CHARS).len();
    let start = before[lead..].find(' ').map_or(lead, |space| lead + space);
    (format!("…{}", excerpt(&text[start..], SNIPPET_CHARS)), lines_before)
}
