//! Which part of a memory root a piece of work needs. One person's work never reads another's
//! files, so its cost does not grow with the number of people.

use std::collections::BTreeSet;

use crate::layout::{self, PRIVATE};
use crate::names::PersonId;
use crate::path::{MemoryPath, fold};

/// All files outside `private/`, and some of the folders inside it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Selection {
    /// By their folded names.
    Only(BTreeSet<String>),
    Everyone,
}

impl Selection {
    pub const NOBODY: Self = Self::Only(BTreeSet::new());

    pub fn of_people<'a>(people: impl IntoIterator<Item = &'a PersonId>) -> Self {
        Self::Only(people.into_iter().map(|person| fold(&person.folder())).collect())
    }

    /// What is needed to read or change `paths`.
    pub fn of_paths<'a>(paths: impl IntoIterator<Item = &'a MemoryPath>) -> Self {
        let mut folders = BTreeSet::new();
        for path in paths {
            if path.folded() == PRIVATE {
                return Self::Everyone;
            }
            folders.extend(layout::person_folder(path.as_str()));
        }
        Self::Only(folders)
    }

    pub fn has_folder(&self, folded: &str) -> bool {
        match self {
            Self::Only(folders) => folders.contains(folded),
            Self::Everyone => true,
        }
    }

    pub fn has_path(&self, path: &str) -> bool {
        layout::person_folder(path).is_none_or(|folder| self.has_folder(&folder))
    }

    /// What this has and `other` lacks. `None` if that is nothing.
    pub fn beyond(self, other: &Self) -> Option<Self> {
        match (self, other) {
            (_, Self::Everyone) => None,
            (Self::Everyone, _) => Some(Self::Everyone),
            (Self::Only(mut folders), _) => {
                folders.retain(|folder| !other.has_folder(folder));
                (!folders.is_empty()).then_some(Self::Only(folders))
            }
        }
    }

    pub fn extend(&mut self, more: Self) {
        match (self, more) {
            (Self::Only(folders), Self::Only(more)) => folders.extend(more),
            (all, _) => *all = Self::Everyone,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_person_has_every_spelling_of_their_folder_and_no_other() {
        let ann = Selection::of_people([&PersonId::parse("ann").unwrap()]);
        for path in ["SOUL.md", "USER.md", "people/bob.md", "Private/ANN/a/b.md", "private/ann"] {
            assert!(ann.has_path(path), "{path}");
        }
        for path in ["private/anna/USER.md", "PRIVATE/bob/ann", "private/README.md"] {
            assert!(!ann.has_path(path), "{path}");
        }
    }
}
