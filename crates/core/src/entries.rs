//! The entries of a memory file, and edits that leave every other byte alone.

use std::ops::Range;

use crate::text::{Document, unix_lines};

const SEPARATOR: &str = "§";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// Between lines that hold only `§`.
    Section,
    ListItem,
    Paragraph,
    /// One line of a file that is nothing but lines: a list without bullets.
    Line,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    shape: Shape,
    /// In the document's raw text, from its list marker to its last character.
    span: Range<usize>,
    marker_len: usize,
}

pub struct Entries<'a> {
    document: &'a Document,
    sectioned: bool,
    list: Vec<Entry>,
}

impl<'a> Entries<'a> {
    pub fn of(document: &'a Document) -> Self {
        let lines = lines(document.raw());
        let sectioned = lines.iter().any(|(_, line)| line.trim() == SEPARATOR);
        let list = if sectioned { sections(&lines) } else { blocks(&lines) };
        Self { document, sectioned, list }
    }

    pub fn all(&self) -> &[Entry] {
        &self.list
    }

    /// The entry without its list marker.
    pub fn text(&self, entry: &Entry) -> &'a str {
        &self.document.raw()[entry.span.start + entry.marker_len..entry.span.end]
    }

    pub fn contains(&self, content: &str) -> bool {
        let wanted = squeezed(without_marker(content));
        self.list.iter().any(|entry| squeezed(without_marker(self.text(entry))) == wanted)
    }

    /// The entries that `quote` could mean. Twins count once, and an entry quoted whole beats those
    /// that merely contain it, because neither could otherwise be singled out.
    pub fn matching(&self, quote: &str) -> Vec<&Entry> {
        let quote = squeezed(quote);
        let whole = |entry: &&Entry| squeezed(self.text(entry)) == without_marker(&quote);
        if let Some(entry) = self.list.iter().find(whole) {
            return vec![entry];
        }
        let holds =
            |entry: &&Entry| squeezed(&self.document.raw()[entry.span.clone()]).contains(&quote);
        let mut seen = std::collections::HashSet::new();
        self.list.iter().filter(holds).filter(|entry| seen.insert(self.text(entry))).collect()
    }

    pub fn added(&self, content: &str) -> Document {
        let raw = self.document.raw();
        let body = raw.trim_end();
        let last = self.list.last();
        let ends_the_file = last.is_some_and(|entry| entry.span.end == body.len());
        let plain = marker_len(content.trim()) == 0 && !is_furniture(content.trim());
        let (gap, entry) = match last.map(|entry| entry.shape) {
            _ if self.sectioned && ends_the_file => {
                ("\n§\n", unix_lines(content.trim()).into_owned())
            }
            _ if self.sectioned => ("\n", unix_lines(content.trim()).into_owned()),
            Some(Shape::Line) if ends_the_file => {
                let line = format!("\n{}", indented(without_marker(content)));
                return self.document.spliced(body.len()..body.len(), &line);
            }
            Some(Shape::Paragraph) if plain => ("\n\n", indented(content)),
            Some(Shape::ListItem) if ends_the_file => ("\n", self.list_item(content)),
            _ if body.is_empty() => ("", self.list_item(content)),
            _ => ("\n\n", self.list_item(content)),
        };
        // The file's own final line ends stay where they are, and count towards the gap.
        let present = unix_lines(&raw[body.len()..]).matches('\n').count();
        let gap = &gap[present.min(gap.len() - gap.trim_start().len())..];
        let at = raw.rfind(['\r', '\n']).map_or(0, |end| end + 1);
        let at = if present > 0 { at } else { raw.len() };
        // After a stray CR, a first LF only completes that line end.
        let fuses = raw[..at].ends_with('\r') && self.document.newline() == "\n";
        let gap = if fuses && gap.starts_with('\n') { &format!("\n{gap}") } else { gap };
        self.document.spliced(at..at, &format!("{gap}{entry}\n"))
    }

    pub fn replaced(&self, entry: &Entry, content: &str) -> Document {
        let content = match entry.shape {
            Shape::Section => content.trim().to_owned(),
            Shape::ListItem => indented(without_marker(content)),
            Shape::Paragraph | Shape::Line => indented(content),
        };
        self.document.spliced(entry.span.start + entry.marker_len..entry.span.end, &content)
    }

    pub fn removed(&self, entry: &Entry) -> Document {
        let raw = self.document.raw();
        let at = self.list.iter().position(|other| other == entry).unwrap_or_default();
        let before = at.checked_sub(1).and_then(|at| self.list.get(at));
        let gone = match (entry.shape, before, self.list.get(at + 1)) {
            // The last separator stays, so that the remaining entry is still read as one.
            (Shape::Section, Some(before), _) if self.list.len() > 2 => {
                before.span.end..entry.span.end
            }
            (Shape::Section, _, Some(next)) if self.list.len() > 2 => {
                entry.span.start..next.span.start
            }
            (Shape::Paragraph, ..) if starts_a_block(&raw[..entry.span.start]) => {
                entry.span.start..after_line_end(raw, after_line_end(raw, entry.span.end))
            }
            _ => entry.span.start..after_line_end(raw, entry.span.end),
        };
        self.document.spliced(gone, "")
    }

    fn list_item(&self, content: &str) -> String {
        let last = self.list.iter().rfind(|entry| entry.shape == Shape::ListItem);
        let marker =
            last.map_or("- ", |entry| &self.document.raw()[entry.span.start..][..entry.marker_len]);
        let digits = marker.trim_end_matches(|c: char| !c.is_ascii_digit());
        let marker = match digits.parse::<u64>() {
            Ok(number) => format!("{}{}", number + 1, &marker[digits.len()..]),
            Err(_) => marker.to_owned(),
        };
        format!("{marker}{}", indented(without_marker(content)))
    }
}

/// Whether `content` would split itself into several entries.
pub fn holds_separator(content: &str) -> bool {
    unix_lines(content).lines().any(|line| line.trim() == SEPARATOR)
}

/// Each line's offset and text, without its line end.
fn lines(text: &str) -> Vec<(usize, &str)> {
    let mut lines = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let end = text[at..].find(['\r', '\n']).map_or(text.len(), |found| at + found);
        lines.push((at, &text[at..end]));
        at = after_line_end(text, end);
    }
    lines
}

/// Past the line end at `at`, if only blanks stand before it.
fn after_line_end(text: &str, at: usize) -> usize {
    let rest = text[at..].trim_start_matches([' ', '\t']);
    let after = ["\r\n", "\n", "\r"].iter().find_map(|end| rest.strip_prefix(end));
    after.map_or(at, |after| text.len() - after.len())
}

fn starts_a_block(before: &str) -> bool {
    before.is_empty() || unix_lines(before).ends_with("\n\n")
}

fn sections(lines: &[(usize, &str)]) -> Vec<Entry> {
    let section = |lines: &[(usize, &str)]| {
        let mut filled = lines.iter().filter(|(_, line)| !line.trim().is_empty());
        let first = filled.next()?;
        let (at, last) = filled.next_back().unwrap_or(first);
        Some(Entry {
            shape: Shape::Section,
            span: first.0..at + last.trim_end().len(),
            marker_len: 0,
        })
    };
    lines.split(|(_, line)| line.trim() == SEPARATOR).filter_map(section).collect()
}

fn blocks(lines: &[(usize, &str)]) -> Vec<Entry> {
    let paragraphs = group(lines, Shape::Paragraph);
    if let [Entry { shape: Shape::Paragraph, .. }] = paragraphs[..] {
        let single_lines = group(lines, Shape::Line);
        if single_lines.len() > 1 {
            return single_lines;
        }
    }
    paragraphs
}

fn group(lines: &[(usize, &str)], prose: Shape) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut open = false;
    for (at, line) in lines {
        if line.trim().is_empty() || is_furniture(line) {
            open = false;
            continue;
        }
        let (marker_len, end) = (marker_len(line.trim_end()), at + line.trim_end().len());
        let indented = line.starts_with([' ', '\t']);
        match entries.last_mut() {
            // An indented list is a list of its own unless it hangs from an item.
            Some(last)
                if open
                    && indented
                    && last.shape == Shape::ListItem
                    && !is_sibling(lines, last, line) =>
            {
                last.span.end = end
            }
            Some(last)
                if open && marker_len == 0 && (indented || last.shape == Shape::Paragraph) =>
            {
                last.span.end = end
            }
            _ => {
                let shape = if marker_len > 0 { Shape::ListItem } else { prose };
                entries.push(Entry { shape, span: *at..end, marker_len });
            }
        }
        open = true;
    }
    entries
}

/// Whether `line` is a list item that is indented no deeper than `item`.
fn is_sibling(lines: &[(usize, &str)], item: &Entry, line: &str) -> bool {
    let depth = |line: &str| line.len() - line.trim_start().len();
    let first = lines
        .binary_search_by_key(&item.span.start, |(at, _)| *at)
        .map_or("", |found| lines[found].1);
    marker_len(line) > 0 && depth(line) <= depth(first)
}

/// Headings and rules belong to no entry.
fn is_furniture(line: &str) -> bool {
    let heading = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
    heading || matches!(line.trim_end(), "---" | "***" | "___")
}

/// The length of the indent and bullet or number that open `line`, or 0.
fn marker_len(line: &str) -> usize {
    let item = line.trim_start_matches([' ', '\t']);
    let after_digits = item.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = match item.len() - after_digits.len() {
        0 => ["- ", "* ", "+ ", "• "].iter().find_map(|bullet| item.strip_prefix(bullet)),
        1..=3 => [". ", ") ", "、"].iter().find_map(|mark| after_digits.strip_prefix(mark)),
        _ => None,
    };
    rest.map_or(0, |rest| line.len() - rest.len())
}

/// `content` without a bullet. A leading number may be part of what it says, and stays.
fn without_marker(content: &str) -> &str {
    let content = content.trim();
    ["- ", "* ", "• "].iter().find_map(|bullet| content.strip_prefix(bullet)).unwrap_or(content)
}

/// Later lines are indented and blank ones dropped, so that `content` reads back as one entry.
fn indented(content: &str) -> String {
    let content = unix_lines(content.trim());
    content.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n  ")
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn document(text: &str) -> Document {
        Document::decode(text.as_bytes()).unwrap()
    }

    fn texts(document: &Document) -> Vec<String> {
        let entries = Entries::of(document);
        entries.all().iter().map(|entry| squeezed(entries.text(entry))).collect()
    }

    #[test]
    fn finds_entries_in_each_style() {
        assert_eq!(texts(&document("a\n- b\n§\nc")), ["a - b", "c"]);
        assert_eq!(
            texts(&document("# T\n- a\n  - b\n* c\nd\n\ne\nf\n1、茶")),
            ["a - b", "c", "d", "e f", "茶"]
        );
        assert_eq!(texts(&document("喜欢:\n  - 茶\n  - 猫\n")), ["喜欢:", "茶", "猫"]);
        assert_eq!(texts(&document("# T\n\n喜欢茶\n住在杭州\n")), ["喜欢茶", "住在杭州"]);
    }

    #[test]
    fn adds_in_the_style_of_the_file() {
        for (before, after) in [
            ("", "- x\n"),
            ("# T\n", "# T\n\n- x\n"),
            ("* a", "* a\n* x\n"),
            ("9. a\r\n", "9. a\r\n10. x\r\n"),
            ("a\n§\nb", "a\n§\nb\n§\nx\n"),
            ("a\n§\n", "a\n§\nx\n"),
            ("a\n\nb\n", "a\n\nb\n\nx\n"),
            ("a\nb\n", "a\nb\nx\n"),
        ] {
            assert_eq!(Entries::of(&document(before)).added("x").raw(), after);
        }
    }

    #[test]
    fn an_entry_inside_another_can_still_be_named() {
        let document = document("- tea\n- green tea\n- green tea\n");
        let entries = Entries::of(&document);
        assert_eq!(entries.matching("- tea"), [&entries.all()[0]]);
        assert_eq!(entries.matching("green"), [&entries.all()[1]]);
        assert_eq!(entries.matching("ea").len(), 2);
    }

    /// A file of three or more entries, and the entries' texts.
    fn file() -> impl Strategy<Value = (String, Vec<String>)> {
        let bodies = prop::collection::vec("[a-c茶猫]{1,4}( [a-c]{1,3})?", 3..7);
        let styles = vec![("", "\n§\n"), ("- ", "\n"), ("* ", "\n\n"), ("", "\n\n"), ("", "\n")];
        let ends = (
            prop::sample::select(vec!["\n", "\r\n"]),
            prop::sample::select(vec!["", "\n", "\n\n"]),
        );
        (bodies, prop::sample::select(styles), ends).prop_map(
            |(bodies, (marker, gap), (newline, end))| {
                let texts: Vec<String> =
                    bodies.iter().enumerate().map(|(n, body)| format!("{body}<{n}>")).collect();
                let items: Vec<String> =
                    texts.iter().map(|text| format!("{marker}{text}")).collect();
                ((items.join(gap) + end).replace('\n', newline), texts)
            },
        )
    }

    #[test]
    fn odd_white_space_at_the_end_does_not_spoil_a_new_entry() {
        for raw in ["a\n\nb\r", "1. a\n2. b\n\u{3000}"] {
            assert_eq!(texts(&Entries::of(&document(raw)).added("new")), ["a", "b", "new"]);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_edit_touches_one_entry((raw, expected) in file(), pick in any::<prop::sample::Index>(), new in "[x-z王]{1,5}(\n\n?[x-z]{1,3})?") {
            let original = document(&raw);
            prop_assert_eq!(&texts(&original), &expected);
            let entries = Entries::of(&original);
            let at = pick.index(expected.len());
            let entry = entries.matching(&format!("<{at}>"))[0];

            let added = entries.added(&new);
            let (body, end) = raw.split_at(raw.trim_end().len());
            prop_assert!(added.raw().strip_prefix(body).is_some_and(|rest| rest.starts_with(end) || rest.ends_with(end)));
            prop_assert_eq!(texts(&added), [expected.clone(), vec![squeezed(&new)]].concat());
            prop_assert!(Entries::of(&added).contains(&new));

            let replaced = entries.replaced(entry, &new);
            let (before, after) = raw.split_once(&expected[at]).unwrap();
            prop_assert!(replaced.raw().starts_with(before) && replaced.raw().ends_with(after));
            prop_assert_eq!(texts(&replaced).len(), expected.len());

            let mut rest = expected.clone();
            rest.remove(at);
            prop_assert_eq!(texts(&entries.removed(entry)), rest);
        }

        #[test]
        fn no_file_breaks_an_edit(raw in "[-*#§ \t\r\n1.a茶\u{3000}]{0,30}") {
            let original = document(&raw);
            let entries = Entries::of(&original);
            prop_assert!(Entries::of(&entries.added("new")).contains("new"));
            for entry in entries.all() {
                prop_assert!(entries.removed(entry).raw().len() < raw.len());
                prop_assert!(entries.replaced(entry, "new").raw().contains("new"));
            }
        }
    }
}
