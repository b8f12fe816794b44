//! Blame from a file's own versions alone, so that its cost does not grow with the rest of history.

use std::collections::HashMap;

use soulkeep_core::history::ObjectId;
use soulkeep_core::quota;
use soulkeep_core::text::Document;

use super::{count_lines, hunks, text_of};

/// The file's versions are too large or too many to compare.
#[derive(Debug)]
pub struct TooManyLines;

/// Is shown the file's changes newest first, each under a label of the caller's.
pub struct Blame {
    text: String,
    labels: Vec<Option<i64>>,
    /// How many more lines it may read.
    room: usize,
    /// The lines not yet explained, by the version that holds them: their number there, and now.
    open: HashMap<ObjectId, Vec<(usize, usize)>>,
}

impl Blame {
    pub fn of(blob: ObjectId, document: &Document) -> Self {
        let text = text_of(document);
        let labels = vec![None; count_lines(text.as_bytes())];
        let open =
            (!text.is_empty()).then(|| (blob, (0..labels.len()).map(|at| (at, at)).collect()));
        Self { text, labels, room: quota::BLAMED_LINES, open: open.into_iter().collect() }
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
    ) -> Result<(), TooManyLines> {
        let Some(mut open) = self.open.remove(&blob) else { return Ok(()) };
        let read = |blob: &ObjectId| {
            contents
                .get(blob)
                .and_then(|bytes| Document::decode(bytes))
                .map(|document| text_of(&document))
                .unwrap_or_default()
        };
        // It answers for them until an earlier change is found to.
        open.iter().for_each(|(_, now)| self.labels[*now] = Some(label));
        let text = read(&blob);
        self.room = self.room.checked_sub(count_lines(text.as_bytes())).ok_or(TooManyLines)?;
        for parent in earlier {
            let hunks = hunks(&read(parent), &text).ok_or(TooManyLines)?;
            let mut kept = Vec::new();
            open.retain(|(line, now)| {
                let before = hunks.partition_point(|hunk| hunk.new.end <= *line);
                let changed_here = hunks.get(before).is_some_and(|hunk| hunk.new.contains(line));
                if !changed_here {
                    let there = before
                        .checked_sub(1)
                        .map_or(*line, |at| hunks[at].old.end + (line - hunks[at].new.end));
                    kept.push((there, *now));
                }
                changed_here
            });
            if !kept.is_empty() {
                self.open.entry(*parent).or_default().append(&mut kept);
            }
        }
        Ok(())
    }

    /// Each line, with the label of the change that wrote it.
    pub fn lines(&self) -> impl Iterator<Item = (&str, Option<i64>)> {
        self.text.split_terminator('\n').zip(self.labels.iter().copied())
    }
}
