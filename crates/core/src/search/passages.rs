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

/// The text of each of a file's documents. Its path counts as part of the first.
pub fn documents(path: &MemoryPath, bytes: &[u8]) -> Vec<String> {
    let name = path.as_str().strip_suffix(".md").unwrap_or(path.as_str());
    let mut texts = Vec::from_iter(split(bytes).into_iter().map(|passage| passage.text));
    texts[0].insert_str(0, &format!("{name}\n"));
    texts
}

impl Batch {
    /// Returns how many passages the file has.
    pub fn add_file(&mut self, source: i64, path: &MemoryPath, bytes: &[u8]) -> i32 {
        let texts = documents(path, bytes);
        (0..).zip(&texts).for_each(|(position, text)| self.add(Place { source, position }, text));
        texts.len() as i32
    }
}

pub fn snippet(query: &Query, text: &str) -> (String, usize) {
    stretch(query, text, SNIPPET_CHARS)
}

/// The stretch of `text` that holds the most of the query, on one line, and the lines before it.
pub fn stretch(query: &Query, text: &str, chars: usize) -> (String, usize) {
    if !text.contains('\n') && head(text, chars).len() == text.len() {
        return (excerpt(text, chars), 0);
    }
    let matches: Vec<(usize, usize)> = tokens(text)
        .into_iter()
        .filter_map(|token| Some((token.at, query.find(&token.into_term())?.0)))
        .collect();
    let distinct_from = |first: usize| {
        let near = matches[first..]
            .iter()
            .take_while(|(at, _)| *at < matches[first].0 + chars - LEAD_CHARS);
        near.fold(0_u64, |seen, (_, term)| seen | 1 << (term % 64)).count_ones()
    };
    let found = (0..matches.len())
        .rev()
        .max_by_key(|first| distinct_from(*first))
        .map_or(0, |first| matches[first].0);
    let before = &text[..found];
    let lines_before = before.matches('\n').count();
    if head(text, chars).len() == text.len() || before.chars().nth(LEAD_CHARS).is_none() {
        return (excerpt(text, chars), lines_before);
    }
    let lead = head(before, before.chars().count() - LEAD_CHARS).len();
    let start = before[lead..].find(' ').map_or(lead, |space| lead + space);
    (format!("…{}", excerpt(&text[start..], chars)), lines_before)
}
