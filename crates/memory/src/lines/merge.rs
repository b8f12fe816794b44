//! A three-way merge. Memory is mostly lists, so unlike git it lets neighbouring lines change
//! independently, and keeps both of two additions at one place. That needs a base that is certain,
//! so work found on disk is merged by git's warier rule instead, unless it only adds lines.

use std::collections::HashMap;

use soulkeep_core::text::Document;

use super::{Hunk, hunks, text_of};

/// `ours` with the changes that lead from `base` to `theirs`. `None` if both changed the same line,
/// or both changed a file that is new, not text or too large to compare.
pub fn merge_lines(base: Option<&[u8]>, ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if ours == theirs || base == Some(theirs) {
        return Some(ours.to_vec());
    }
    if base == Some(ours) {
        return Some(theirs.to_vec());
    }
    let sound = |bytes: &[u8]| Document::decode(bytes).filter(|document| !document.is_damaged());
    let document = sound(ours)?;
    let [base, ours, theirs] = [&sound(base?)?, &document, &sound(theirs)?].map(text_of);
    let (our_hunks, their_hunks) = (finely(hunks(&base, &ours)?), finely(hunks(&base, &theirs)?));
    let [ours, theirs] = [&ours, &theirs].map(|text| Vec::from_iter(text.split_terminator('\n')));

    let (raw, newline) = (document.raw(), document.newline());
    let starts = line_starts(raw);
    let start_of = |line: usize| starts.get(line).copied().unwrap_or(raw.len());
    let (mut merged, mut copied) = (String::new(), 0);
    for hunk in &their_hunks {
        let added = &theirs[hunk.new.clone()];
        let earlier = our_hunks.partition_point(|our| our.old.end <= hunk.old.start);
        let (before, next) =
            (earlier.checked_sub(1).map(|at| &our_hunks[at]), our_hunks.get(earlier));
        let has_it = |our: &Hunk| match &ours[our.new.clone()] {
            lines if hunk.old.is_empty() => framed(lines).contains(&framed(added)),
            lines => lines == added,
        };
        if before.into_iter().chain(next).any(|our| our.old == hunk.old && has_it(our)) {
            continue;
        }
        if next.is_some_and(|our| our.old.start < hunk.old.end) {
            return None;
        }
        let at = before.map_or(hunk.old.start, |our| our.new.end + (hunk.old.start - our.old.end));
        merged += raw.get(copied..start_of(at))?;
        if !added.is_empty() && !merged.is_empty() && !merged.ends_with(['\n', '\r']) {
            merged += newline;
        }
        merged.extend(added.iter().flat_map(|&line| [line, newline]));
        copied = start_of(at + hunk.old.len());
    }
    merged += &raw[copied..];
    if !raw.ends_with(['\n', '\r']) && copied == raw.len() && merged.ends_with(newline) {
        merged.truncate(merged.len() - newline.len());
    }
    Some(document.with_raw(merged).encode())
}

/// As [`merge_lines`], for taking back the change from `theirs` to `base`. A line that the change
/// added goes even if it has been moved since.
pub fn merge_reversal(base: Option<&[u8]>, ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let merged = merge_lines(base, ours, theirs)?;
    let documents = [base.unwrap_or_default(), ours, &merged, theirs].map(Document::decode);
    let [Some(base), Some(ours), Some(document), Some(theirs)] = documents else {
        return Some(merged);
    };
    let [base, ours, now, theirs] = [&base, &ours, &document, &theirs].map(|it| counts(it.raw()));
    // A second copy is someone else's.
    let is_single = |line: &str| [&ours, &now].iter().all(|it| it.get(line) == Some(&1));
    let was_added =
        |line: &str| base.contains_key(line) && !theirs.contains_key(line) && is_single(line);
    let lines = document.raw().split_inclusive('\n');
    let kept: String = lines.filter(|line| !line.lines().any(was_added)).collect();
    Some(if kept == document.raw() { merged } else { document.clone().with_raw(kept).encode() })
}

/// For a file on disk that has only gained lines. `ours` may have some of them already, as when
/// they were stored just before a crash. `None` where a line would then come twice.
pub fn merge_addition(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let text = |bytes: &[u8]| Document::decode(bytes).map(|document| text_of(&document));
    let [base_text, our_text, their_text] = [text(base)?, text(ours)?, text(theirs)?];
    if !only_adds(&base_text, &their_text) {
        return None;
    }
    if only_adds(&base_text, &our_text) && only_adds(&our_text, &their_text) {
        return Some(theirs.to_vec());
    }
    let merged = merge_lines(Some(base), ours, theirs)?;
    let merged_text = text(&merged)?;
    let [ours, theirs] = [&our_text, &their_text].map(|text| counts(text));
    let is_doubled =
        |(line, count): (&str, usize)| Some(&count) > ours.get(line).max(theirs.get(line));
    (!counts(&merged_text).into_iter().any(is_doubled)).then_some(merged)
}

fn only_adds(old: &str, new: &str) -> bool {
    let mut new = new.lines();
    old.lines().all(|line| new.any(|kept| kept == line))
}

/// Without blank lines and separators.
fn counts(text: &str) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    let lines = text.lines().filter(|line| line.contains(char::is_alphanumeric));
    lines.for_each(|line| *counts.entry(line).or_default() += 1);
    counts
}

fn framed(lines: &[&str]) -> String {
    format!("\n{}\n", lines.join("\n"))
}

/// Splits deletions and line-for-line rewrites, so that only the same line can conflict.
fn finely(hunks: Vec<Hunk>) -> Vec<Hunk> {
    let split = |Hunk { old, new }: Hunk| {
        if old.is_empty() || !(new.is_empty() || new.len() == old.len()) {
            return vec![Hunk { old, new }];
        }
        let width = new.len().min(1);
        let line = |n: usize| Hunk {
            old: old.start + n..old.start + n + 1,
            new: new.start + n * width..new.start + (n + 1) * width,
        };
        (0..old.len()).map(line).collect()
    };
    hunks.into_iter().flat_map(split).collect()
}

fn line_starts(text: &str) -> Vec<usize> {
    let ends = text.match_indices(['\n', '\r']).filter(|(at, _)| !text[*at..].starts_with("\r\n"));
    [0].into_iter().chain(ends.map(|(at, _)| at + 1)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merge(base: &str, ours: &str, theirs: &str) -> Option<String> {
        merge_lines(Some(base.as_bytes()), ours.as_bytes(), theirs.as_bytes())
            .map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn neighbouring_lines_change_independently() {
        assert_eq!(merge("a\nb\nc\n", "A\nb\nc\n", "a\nB\nc\n").unwrap(), "A\nB\nc\n");
        assert_eq!(merge("a\n梦", "a\n梦\n后来", "a").unwrap(), "a\n后来");
        assert_eq!(merge("a\nx\ny\n", "a\nx\nnew\ny\n", "a\n").unwrap(), "a\nnew\n");
        assert_eq!(merge("a\nx\ny\n", "a\ny\nz\n", "a\n").unwrap(), "a\nz\n");
    }

    #[test]
    fn two_additions_at_one_place_are_both_kept_and_twins_once() {
        assert_eq!(merge("a", "a\nours", "a\ntheirs").unwrap(), "a\nours\ntheirs");
        assert_eq!(merge("a\nb\n", "A\nb\nsame\n", "a\nb\nsame\n").unwrap(), "A\nb\nsame\n");
        assert_eq!(merge("a\n", "a\nsame\nmore\n", "a\nsame\n").unwrap(), "a\nsame\nmore\n");
    }

    #[test]
    fn an_addition_that_is_partly_stored_already_is_not_doubled() {
        let merge = |ours: &str| merge_addition(b"a\n", ours.as_bytes(), b"a\nb\nc\n");
        assert_eq!(merge("a\nb\n").unwrap(), b"a\nb\nc\n");
        assert_eq!(merge("a\nx\n").unwrap(), b"a\nx\nb\nc\n");
        assert_eq!(merge("a\nb\nx\n"), None);
    }

    #[test]
    fn the_same_line_conflicts() {
        assert_eq!(merge("a\nb\n", "a\nours\n", "a\ntheirs\n"), None);
        assert_eq!(merge("a\nb\n", "a\nours\n", "a\n"), None);
        assert_eq!(merge("a\nb\n", "one\n", "a\nbetween\nb\n"), None);
    }

    #[test]
    fn our_encoding_and_line_ends_are_kept() {
        assert_eq!(
            merge("a\nb\n", "\u{feff}a\r\nb\r\n", "a\nb\n茶\n").unwrap(),
            "\u{feff}a\r\nb\r\n茶\r\n"
        );
    }
}
