//! The files that a new bot starts with, and the upkeep of those that nobody has touched.

use crate::history::Change;
use crate::layout::{self, Pinned};
use crate::path::MemoryPath;
use crate::settings::Language;
use crate::text::{Document, normalise};
use crate::tree::Tree;

const SOULS: [&str; 3] =
    [include_str!("soul.en.md"), include_str!("soul.zh-hans.md"), include_str!("soul.zh-hant.md")];

/// Whoever rewords a default Soul moves its old text here, so that untouched copies are upgraded.
const EARLIER_SOULS: &[&str] = &[include_str!("earlier-1.en.md")];

/// A heading, so that it is no entry for the `memory` tool.
const MEMORY_TEMPLATES: [&str; 3] = [
    "# Memory: an index of what I know, and where\n",
    "# 记忆：我知道什么、记在哪里的索引\n",
    "# 記憶：我知道什麼、記在哪裡的索引\n",
];

pub fn soul(language: Language) -> &'static str {
    SOULS[language as usize]
}

pub fn is_memory_template(text: &str) -> bool {
    MEMORY_TEMPLATES.iter().any(|template| same(text, template))
}

pub fn is_untouched_soul(path: &MemoryPath, bytes: &[u8]) -> bool {
    Pinned::at(path) == Some(Pinned::Soul)
        && Document::decode(bytes).is_some_and(|document| is_default_soul(document.raw()))
}

fn is_default_soul(text: &str) -> bool {
    SOULS.iter().chain(EARLIER_SOULS).any(|default| same(text, default))
}

/// For a Soul that is no longer a default, and so is not upgraded.
pub fn opens_with_outdated_default(text: &str) -> bool {
    let opening = |soul: &'static str| soul.split("\n\n").next().unwrap_or(soul);
    let outdated = |old: &&str| !SOULS.map(opening).contains(old);
    EARLIER_SOULS
        .iter()
        .copied()
        .map(opening)
        .filter(outdated)
        .any(|old| text.trim_start().starts_with(old))
}

fn same(text: &str, default: &str) -> bool {
    normalise(text).trim() == normalise(default).trim()
}

pub fn first_files(own_soul: Option<&str>, language: Language) -> Vec<Change> {
    vec![
        write(layout::soul(), own_soul.unwrap_or(soul(language))),
        write(layout::core_memory(), MEMORY_TEMPLATES[language as usize]),
    ]
}

/// A `system` commit that a memory root is due.
#[derive(Debug, PartialEq, Eq)]
pub struct Upkeep {
    pub message: &'static str,
    pub changes: Vec<Change>,
}

/// The files that [`upkeep`] reads.
pub fn upkeep_needs() -> Vec<MemoryPath> {
    vec![layout::soul(), layout::persona()]
}

pub fn upkeep(tree: &Tree, language: Language) -> Option<Upkeep> {
    let path = tree.resolve(&layout::soul());
    let current = match tree.content(&path) {
        // Whatever someone put in a folder of that name is theirs to move.
        None if tree.below(path.as_str()).next().is_some() => return None,
        None => None,
        Some(bytes) => {
            Some(Document::decode(bytes).filter(|document| is_default_soul(document.raw()))?)
        }
    };
    if let Some(persona) = tree.content(&layout::persona()) {
        let changes = vec![
            Change { path: tree.resolve(&layout::persona()), content: None },
            Change { path, content: Some(persona.to_vec()) },
        ];
        return Some(Upkeep { message: "Rename PERSONA.md to SOUL.md", changes });
    }
    let message = match current {
        None => "Seed the default Soul",
        Some(document) if same(document.raw(), soul(language)) => return None,
        Some(_) => "Upgrade the default Soul",
    };
    Some(Upkeep { message, changes: vec![write(path, soul(language))] })
}

fn write(path: MemoryPath, text: &str) -> Change {
    Change { path, content: Some(text.as_bytes().to_vec()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn due(soul: &str) -> Option<&'static str> {
        upkeep(&Tree::of(&[("SOUL.md", soul)]), Language::English).map(|upkeep| upkeep.message)
    }

    #[test]
    fn only_an_untouched_default_is_upgraded() {
        for other in SOULS[1..].iter().chain(EARLIER_SOULS) {
            let resaved = format!("\u{feff}\n {}\n\n", other.replace('\n', "\r\n"));
            assert_eq!(due(&resaved), Some("Upgrade the default Soul"));
            assert_eq!(due(&format!("{other}!")), None);
        }
        assert_eq!(due(&SOULS[0].replace('\n', "\r\n")), None);
        assert_eq!(due(""), None);
    }

    #[test]
    fn a_missing_soul_is_seeded() {
        let upkeep = upkeep(&Tree::default(), Language::TraditionalChinese).unwrap();
        assert_eq!(upkeep.changes, [write(layout::soul(), SOULS[2])]);
    }
}
