//! Comparing files line by line. Lines are compared as text, so a file that was only saved again
//! with another encoding or other line ends has the same lines.

mod blame;
mod merge;
mod unified;

use std::ops::Range;

pub use blame::{Blame, TooManyLines};
use git2::{DiffOptions, Patch};
pub(crate) use merge::merge_addition;
pub use merge::{merge_lines, merge_reversal};
use soulkeep_core::quota;
use soulkeep_core::text::{Document, unix_lines};
pub use unified::{FileDiff, unified_diff};

/// So few are quickly compared with any number.
const FEW_LINES: usize = 100;

/// Lines of the old text, and those of the new text that stand in their place.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Hunk {
    old: Range<usize>,
    new: Range<usize>,
}

/// With `\n` after each line.
fn text_of(document: &Document) -> String {
    let mut text = unix_lines(document.raw()).to_string();
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

fn count_lines(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count()
}

/// How many bytes of whole lines two texts share at their start, and then at their end.
fn shared_ends(old: &[u8], new: &[u8]) -> (usize, usize) {
    let same = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let start = old[..same].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
    let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
    let same = ends.take_while(|(a, b)| a == b).count();
    let newline = old[old.len() - same..].iter().position(|&byte| byte == b'\n');
    (start, newline.map_or(0, |at| same - at - 1))
}

/// Whether git's diff would soon be done. Its time grows faster than the number of lines.
pub(crate) fn is_comparable(old: &[u8], new: &[u8]) -> bool {
    let (start, end) = shared_ends(old, new);
    let [old, new] = [old, new].map(|text| count_lines(&text[start..text.len() - end]));
    old.min(new) <= FEW_LINES || old + new <= quota::COMPARED_LINES
}

fn patch<'a>(old: &'a [u8], new: &'a [u8], context: u32) -> Result<Patch<'a>, git2::Error> {
    crate::git::init();
    Patch::from_buffers(
        old,
        None,
        new,
        None,
        Some(DiffOptions::new().context_lines(context).force_text(true)),
    )
}

/// `None` if the texts are too large to compare.
fn hunks(old: &str, new: &str) -> Option<Vec<Hunk>> {
    let (old, new) = (old.as_bytes(), new.as_bytes());
    if !is_comparable(old, new) {
        return None;
    }
    // An empty range is numbered by the line before it, and any other from 1.
    let range = |start: u32, count: u32| {
        let start = start.saturating_sub(count.min(1)) as usize;
        start..start + count as usize
    };
    let patch = patch(old, new, 0).ok()?;
    let hunk = |at| {
        patch.hunk(at).ok().map(|(h, _)| Hunk {
            old: range(h.old_start(), h.old_lines()),
            new: range(h.new_start(), h.new_lines()),
        })
    };
    (0..patch.num_hunks()).map(hunk).collect()
}
