//! Parses Markdown as people who write Chinese, Japanese or Korean mean it.
//!
//! CommonMark expects a space on one side of emphasis that begins or ends with punctuation, and
//! these scripts have none: `**注意：**水温` keeps its asterisks. Delimiters with punctuation on
//! both sides always work, so those are padded for the parser, and the padding is taken out of all
//! that it gives back. pulldown-cmark 0.13 has no option for this.

use pulldown_cmark::{CodeBlockKind, CowStr, Event, Options, Parser, Tag, TagEnd};

/// Rare punctuation. The first that the text does not hold is its padding.
const PADDINGS: std::ops::RangeInclusive<char> = '\u{2e00}'..='\u{2e2e}';

/// What even the shortest text may add.
const ALLOWANCE: usize = 500;

pub struct Source {
    padded: String,
    padding: Option<char>,
}

impl Source {
    pub fn new(markdown: &str) -> Self {
        let padding = PADDINGS.into_iter().find(|padding| !markdown.contains(*padding));
        let mut padded = String::with_capacity(markdown.len());
        let mut rest = markdown;
        while let Some(start) = rest.find(['*', '_', '~', '\\']) {
            padded.push_str(&rest[..start]);
            rest = &rest[start..];
            let before = &markdown[..markdown.len() - rest.len()];
            let length = match rest.as_bytes() {
                [b'\\', next, ..] if next.is_ascii() => 2,
                bytes => bytes.iter().take_while(|byte| **byte == bytes[0]).count(),
            };
            let run;
            (run, rest) = rest.split_at(length);
            let padding = padding.filter(|_| needs_padding(before, run, rest));
            padded.extend(padding.into_iter().chain(run.chars()).chain(padding));
        }
        Self { padded: padded + rest, padding }
    }

    /// Each event, with the source that precedes it. Together they are never much larger than the
    /// source: tables that would be are left as text, and links lose an address repeated too often.
    pub fn events(&self, mut options: Options) -> impl Iterator<Item = (Event<'_>, &str)> {
        if missing_cells(&self.padded) > ALLOWANCE + self.padded.len() / 4 {
            options.remove(Options::ENABLE_TABLES);
        }
        let mut room = 8 * ALLOWANCE + 2 * self.padded.len();
        Parser::new_ext(&self.padded, options).into_offset_iter().map(move |(mut event, range)| {
            match &mut event {
                Event::Text(text)
                | Event::Code(text)
                | Event::Html(text)
                | Event::InlineHtml(text)
                | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(text))) => self.unpad(text),
                Event::Start(
                    Tag::Link { dest_url, title, .. } | Tag::Image { dest_url, title, .. },
                ) => {
                    for text in [dest_url, title] {
                        match room.checked_sub(text.len()) {
                            Some(left) => room = left,
                            None => *text = "".into(),
                        }
                        self.unpad(text);
                    }
                }
                _ => {}
            }
            (event, self.padded.get(..range.start).unwrap_or_default())
        })
    }

    fn unpad(&self, text: &mut CowStr<'_>) {
        if let Some(padding) = self.padding.filter(|padding| text.contains(*padding)) {
            *text = text.replace(padding, "").into();
        }
    }
}

/// `markdown`, which may break off inside a block of code, and then `note` as a paragraph.
pub fn with_note(markdown: &str, note: &str) -> String {
    let joined = format!("{}\n\n{note}", markdown.trim_end());
    match Parser::new(&joined).into_offset_iter().last() {
        Some((Event::End(TagEnd::CodeBlock), block)) => {
            let opening = joined[block].trim_start().chars();
            let fence: String = opening.take_while(|c| matches!(c, '`' | '~')).collect();
            format!("{}\n{fence}\n\n{note}", markdown.trim_end())
        }
        _ => joined,
    }
}

/// At least as many as the parser would add to fill up short rows, which it does before it gives
/// any event.
fn missing_cells(markdown: &str) -> usize {
    let (mut columns, mut missing) = (0, 0_usize);
    for line in markdown.split('\n') {
        if line.trim_matches([' ', '\t']).is_empty() || line == "\r" {
            columns = 0;
        }
        for row in line.split('\r').filter(|row| !row.is_empty()) {
            let cells = row.trim().trim_matches('|').matches('|').count() + 1;
            missing = missing.saturating_add(columns.max(cells) - cells);
            if row.contains('-') && row.chars().all(|c| "|-:>".contains(c) || c.is_whitespace()) {
                columns =
                    columns.max(row.split('|').filter(|cell| cell.contains(['-', ':'])).count());
            }
        }
    }
    missing
}

fn needs_padding(before: &str, run: &str, after: &str) -> bool {
    // Longer runs are blanks to fill in or masked digits, one tilde is a tone of voice, and one
    // underscore is part of a file's name or an address.
    if !matches!(run, "*" | "**" | "***" | "__" | "~~") {
        return false;
    }
    let (Some(left), Some(right)) = (before.chars().next_back(), after.chars().next()) else {
        return false;
    };
    // One star is as often a product, a wildcard, a masked name or a footnote.
    let is_meant =
        run != "*" || "」』”》】。！？：，".contains(left) || "「『“《【".contains(right);
    // Further than the neighbours, since these scripts borrow punctuation: `**价格:**100`.
    let mut nearby = before.chars().rev().take(3).chain(after.chars().take(3));
    !left.is_whitespace()
        && !right.is_whitespace()
        && left.is_alphanumeric() != right.is_alphanumeric()
        && is_meant
        && nearby.any(is_cjk)
}

fn is_cjk(c: char) -> bool {
    matches!(c,
        '\u{1100}'..='\u{11ff}'
        | '\u{2e80}'..='\u{a4cf}'
        | '\u{ac00}'..='\u{d7ff}'
        | '\u{f900}'..='\u{faff}'
        | '\u{fe10}'..='\u{fe1f}'
        | '\u{fe30}'..='\u{fe6f}'
        | '\u{ff00}'..='\u{ffef}'
        | '\u{20000}'..='\u{3ffff}')
}
