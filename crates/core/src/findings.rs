//! What the names in a tree alone give away.

use crate::layout::{self, Pinned};
use crate::path::MemoryPath;
use crate::tree::Tree;
use crate::warning::Warning;

/// Whether [`of_names`] may have something to say of a person's file. Stored with each file.
pub fn is_odd(path: &MemoryPath) -> bool {
    layout::is_conflict_copy(path) || Pinned::at(path).is_some() && !layout::is_usual_spelling(path)
}

/// Each warning with the file that it is about, so that rights can be applied to it.
pub fn of_names(tree: &Tree) -> Vec<(&MemoryPath, Warning)> {
    let persona = layout::persona().folded();
    let finding = |path: &MemoryPath| {
        let first = tree
            .spellings(path)
            .first()
            .filter(|first| *first != path && Pinned::at(path).is_some());
        if let Some(first) = first {
            let detail = format!(
                "{first} and {path} differ only in case, and only {first} is pinned. Merge them and delete {path}."
            );
            Some(Warning::about("two_spellings", path, detail))
        } else if path.folded() == persona {
            let detail = format!(
                "{path} is not used, because the bot has a SOUL.md of its own. Merge it into that, or delete SOUL.md to use {path}."
            );
            Some(Warning::about("persona_ignored", path, detail))
        } else if layout::is_conflict_copy(path) {
            let detail = format!(
                "{path} holds text that conflicted with another change. Merge it into the original and delete it."
            );
            Some(Warning::about("conflict_copy", path, detail))
        } else {
            None
        }
    };
    tree.entries().filter_map(|entry| Some((&entry.path, finding(&entry.path)?))).collect()
}
