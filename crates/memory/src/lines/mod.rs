//! Comparing files line by line. Lines are compared as text, so a file that was only saved again
//! with another encoding or other line ends has the same lines.

mod blame;
mod merge;
mod unified;

use std::ops::Range;

pub use blame::Blame;
use git2::{DiffOptions, Patch};
pub use merge::merge_lines;
use soulkeep_core::text::{Document, unix_lines};
pub use unified::{FileDiff, unified_diff};

/// Lines of the old text, and those of the new text that stand in their place.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Hunk {
    old: Range<usize>,
    new: Range<usize>,
}

fn lines_of(document: &Document) -> Vec<String> {
    unix_lines(document.raw()).lines().map(str::to_owned).collect()
}

/// Git's diff stays quick on large files that have nothing in common.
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

fn hunks(old: &[String], new: &[String]) -> Vec<Hunk> {
    let joined = |lines: &[String]| lines.iter().flat_map(|line| [line, "\n"]).collect::<String>();
    let (old_text, new_text) = (joined(old), joined(new));
    // An empty range is numbered by the line before it, and any other from 1.
    let range = |start: u32, count: u32| {
        let start = start.saturating_sub(count.min(1)) as usize;
        start..start + count as usize
    };
    let found = patch(old_text.as_bytes(), new_text.as_bytes(), 0).and_then(|patch| {
        let hunk = |at| {
            patch.hunk(at).map(|(h, _)| Hunk {
                old: range(h.old_start(), h.old_lines()),
                new: range(h.new_start(), h.new_lines()),
            })
        };
        (0..patch.num_hunks()).map(hunk).collect()
    });
    found.unwrap_or_else(|_| vec![Hunk { old: 0..old.len(), new: 0..new.len() }])
}
