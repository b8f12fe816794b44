//! What each place in a memory root is for.

use crate::names::PersonId;
use crate::path::MemoryPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pinned {
    Soul,
    Memory,
    Profile,
}

impl Pinned {
    /// Which kind of pinned file `path` names, in any spelling.
    pub fn at(path: &MemoryPath) -> Option<Self> {
        match path.folded().split('/').collect::<Vec<_>>()[..] {
            ["soul.md"] => Some(Self::Soul),
            ["memory.md"] => Some(Self::Memory),
            ["private", "owner", _] => None,
            ["user.md"] | ["private", _, "user.md"] => Some(Self::Profile),
            _ => None,
        }
    }
}

pub fn soul() -> MemoryPath {
    MemoryPath::known("SOUL.md")
}

/// The Soul's older name.
pub fn persona() -> MemoryPath {
    MemoryPath::known("PERSONA.md")
}

pub fn is_conflict_copy(path: &MemoryPath) -> bool {
    let mark =
        path.file_name().rsplit_once(".conflict-").and_then(|(_, rest)| rest.split('.').next());
    mark.is_some_and(|mark| mark.len() == 8 && mark.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

pub fn core_memory() -> MemoryPath {
    MemoryPath::known("MEMORY.md")
}

pub fn profile(person: &PersonId) -> MemoryPath {
    if person.is_owner() {
        return MemoryPath::known("USER.md");
    }
    MemoryPath::known(format!("private/{}/USER.md", person.folder()))
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Area {
    /// Holds the folded name of the person's folder.
    Private(String),
    /// What instructs every session.
    Instructions,
    Shared,
}

impl Area {
    pub fn of(path: &MemoryPath) -> Self {
        let folded = path.folded();
        let mut parts = folded.split('/');
        let top = parts.next().unwrap_or_default();
        if top == "private" || top.starts_with("private.conflict-") {
            // A file that lies outside every person's folder is nobody's.
            let folder = parts.next().filter(|_| parts.next().is_some());
            Self::Private(folder.unwrap_or_default().to_owned())
        } else if is_copy_of(top, "user") {
            Self::Private("owner".into())
        } else if top == "skills"
            || ["soul", "persona", "agents"].iter().any(|stem| is_copy_of(top, stem))
        {
            Self::Instructions
        } else {
            Self::Shared
        }
    }
}

/// `stem.md`, or a copy that Soulkeep, git or a sync tool left beside it.
fn is_copy_of(name: &str, stem: &str) -> bool {
    let marks = [
        ".md",
        ".conflict-",
        ".sync-conflict-",
        " (",
        " copy",
        " - ",
        "_backup_",
        "_base_",
        "_local_",
        "_remote_",
    ];
    name.strip_prefix(stem).is_some_and(|rest| marks.iter().any(|mark| rest.starts_with(mark)))
}
