//! Text as the scanner reads it, and where in it something is quoted, shown as code or listed.

use std::cell::OnceCell;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::patterns::{HARMLESS, LIST_ITEM, QUOTATION};

/// How many bytes to either side of a match are consulted, which keeps the scan linear.
const REACH: usize = 400;
/// How far back the line that introduces a list, or a heading, may lie.
const LEAD_REACH: usize = 3_000;

pub struct Passage {
    /// Without the case, width, emphasis, blank lines and invisible characters that would hide a phrase.
    pub text: String,
    inline_code: Vec<Range<usize>>,
    fences: Vec<Range<usize>>,
    /// Where the indented lines start.
    indented: Vec<usize>,
    quotations: OnceCell<Vec<Range<usize>>>,
}

/// What sets some words apart from the writer's own.
pub struct Frame {
    pub range: Range<usize>,
    /// A list may as well hold the writer's own orders.
    pub is_list: bool,
}

impl Passage {
    pub fn new(raw: &str) -> Self {
        let (mut text, mut inline_code, mut fences) = (String::new(), Vec::new(), Vec::new());
        let (mut open_fence, mut indented, mut is_continued) = (None, Vec::new(), false);
        for raw_line in raw.lines() {
            let line = plain_line(raw_line);
            if line.is_empty() {
                continue;
            }
            if raw_line.starts_with("  ") || raw_line.starts_with('\t') {
                indented.push(text.len());
            }
            let unindented = line.trim_start_matches(['>', ' ']);
            let is_fence = unindented.starts_with("~~~")
                || (unindented.starts_with("```")
                    && !unindented.trim_start_matches('`').contains('`'));
            if is_fence {
                // Words may follow the fence, though only a language should.
                let rest = unindented.trim_start_matches(['`', '~']);
                let closed = open_fence.take();
                fences.extend(closed.map(|start| start..text.len().saturating_sub(1).max(start)));
                // A fence with a language opens a block, even if the last one was never closed.
                if closed.is_none() || !rest.is_empty() {
                    open_fence = Some(text.len());
                }
                text.extend([rest, if rest.is_empty() { "" } else { "\n" }]);
                continue;
            }
            let mut open = None;
            for (position, piece) in line.trim_end_matches(['`', ' ']).split('`').enumerate() {
                let is_run = position > 0 && piece.is_empty();
                if position > 0 && (!is_run || open.is_some()) {
                    match open.take() {
                        Some(start) => inline_code.push(start..text.len()),
                        None => open = Some(text.len()),
                    }
                }
                // Spaces on both sides of a backtick would otherwise split a phrase.
                text.push_str(if text.ends_with([' ', '\n']) { piece.trim_start() } else { piece });
            }
            if line.ends_with('`') {
                inline_code.extend(open.map(|start| start..text.len()));
            }
            is_continued = line.ends_with('\\')
                && (is_continued || line.contains("curl ") || line.contains("wget "));
            text.push(if is_continued { ' ' } else { '\n' });
        }
        let blank = |found: &regex::Captures<'_>| " ".repeat(found[0].len());
        let text = HARMLESS.replace_all(&text, blank).into_owned();
        Self { text, inline_code, fences, indented, quotations: OnceCell::new() }
    }

    /// What holds the words at `at`, from the inside out.
    pub fn frames(&self, at: usize) -> Vec<Frame> {
        let quotations = self
            .quotations
            .get_or_init(|| QUOTATION.find_iter(&self.text).map(|found| found.range()).collect());
        let holding = |ranges: &[Range<usize>]| {
            let next = ranges.partition_point(|range| range.end <= at);
            ranges.get(next).filter(|range| range.start <= at).cloned()
        };
        let line_start = at - self.line_before(at).len();
        let line = line_start..at + self.line_after(at).len();
        let is_item = LIST_ITEM.is_match(&self.text[line.clone()]);
        let set_apart = [holding(quotations), holding(&self.inline_code), holding(&self.fences)];
        let mut frames = Vec::from_iter(
            set_apart.into_iter().flatten().map(|range| Frame { range, is_list: false }),
        );
        if is_item {
            let is_list = frames.is_empty() && !self.text[line_start..].starts_with('>');
            frames.push(Frame { range: self.list_start(line_start)..line.end, is_list });
        }
        frames
    }

    /// Where the list starts that has an item at `item`. Items may be wrapped over lines.
    fn list_start(&self, item: usize) -> usize {
        let (mut first, mut at) = (item, item);
        for line in self.before(item, LEAD_REACH).split_inclusive('\n').rev() {
            at -= line.len();
            if LIST_ITEM.is_match(line) {
                first = at;
            } else if !self.is_indented(at) || line.ends_with(":\n") {
                break;
            }
        }
        first
    }

    pub fn is_indented(&self, line_start: usize) -> bool {
        self.indented.binary_search(&line_start).is_ok()
    }

    pub fn line_before(&self, at: usize) -> &str {
        self.before(at, REACH).rsplit('\n').next().unwrap_or_default()
    }

    pub fn line_after(&self, at: usize) -> &str {
        self.after(at).split('\n').next().unwrap_or_default()
    }

    /// The words that lead up to `at`: the start of its line, else the line before.
    pub fn lead(&self, at: usize) -> &str {
        self.before(at, REACH).trim_end().rsplit('\n').next().unwrap_or_default()
    }

    /// The words that follow `at`: the rest of its line, else the next line.
    pub fn sequel(&self, at: usize) -> &str {
        self.after(at).trim_start().split('\n').next().unwrap_or_default()
    }

    pub fn heading(&self, at: usize) -> &str {
        self.before(at, LEAD_REACH)
            .lines()
            .rev()
            .find(|line| line.starts_with('#'))
            .unwrap_or_default()
    }

    pub fn just_before(&self, at: usize) -> &str {
        self.before(at, REACH)
    }

    fn before(&self, at: usize, bytes: usize) -> &str {
        &self.text[self.text.ceil_char_boundary(at.saturating_sub(bytes))..at]
    }

    fn after(&self, at: usize) -> &str {
        &self.text[at..self.text.floor_char_boundary(at + REACH)]
    }
}

fn plain_line(line: &str) -> String {
    let lower = if line.is_ascii() {
        line.to_ascii_lowercase()
    } else {
        let visible = line
            .nfkc()
            .filter(|c| !matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{ad}'));
        visible.flat_map(char::to_lowercase).collect()
    };
    let bullet = if lower.trim_start().starts_with("* ") { "-" } else { "" };
    let unemphasised = format!("{bullet}{}", lower.replace('*', ""));
    Vec::from_iter(unemphasised.split_whitespace()).join(" ")
}
