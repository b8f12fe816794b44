//! Blame from a file's own versions alone, so that its cost does not grow with the rest of history.

use std::collections::HashMap;

use soulkeep_core::history::ObjectId;
use soulkeep_core::text::Document;

use super::{hunks, lines_of};

/// Is shown the file's changes newest first, each under a label of the caller's.
pub struct Blame {
    lines: Vec<(String, Option<i64>)>,
    /// The lines not yet explained, by the version that holds them: their number there, and now.
    open: HashMap<ObjectId, Vec<(usize, usize)>>,
}

impl Blame {
    pub fn of(blob: ObjectId, document: &Document) -> Self {
        let lines: Vec<_> = lines_of(document).into_iter().map(|line| (line, None)).collect();
        let open =
            (!lines.is_empty()).then(|| (blob, (0..lines.len()).map(|at| (at, at)).collect()));
        Self { lines, open: open.into_iter().collect() }
    }

    pub fn is_complete(&self) -> bool {
        self.open.is_empty()
    }

    /// The change `label` made `blob` from the versions `earlier`, whose bytes are in `contents`.
    pub fn explain(
        &mut self,
        label: i64,
        blob: ObjectId,
        earlier: &[ObjectId],
        contents: &HashMap<ObjectId, Vec<u8>>,
    ) {
        let Some(mut open) = self.open.remove(&blob) else { return };
        let read = |blob: &ObjectId| {
            contents
                .get(blob)
                .and_then(|bytes| Document::decode(bytes))
                .map(|document| lines_of(&document))
                .unwrap_or_default()
        };
        // It answers for them until an earlier change is found to.
        open.iter().for_each(|(_, now)| self.lines[*now].1 = Some(label));
        let lines = read(&blob);
        for parent in earlier {
            let hunks = hunks(&read(parent), &lines);
            open.retain(|(line, now)| {
                let before = hunks.partition_point(|hunk| hunk.new.end <= *line);
                let changed_here = hunks.get(before).is_some_and(|hunk| hunk.new.contains(line));
                if !changed_here {
                    let there = before
                        .checked_sub(1)
                        .map_or(*line, |at| hunks[at].old.end + (line - hunks[at].new.end));
                    self.open.entry(*parent).or_default().push((there, *now));
                }
                changed_here
            });
        }
    }

    /// Each line, with the label of the change that wrote it.
    pub fn into_lines(self) -> Vec<(String, Option<i64>)> {
        self.lines
    }
}
