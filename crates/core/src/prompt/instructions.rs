//! Instruction files: which one counts, and how a long one is cut.

use unicode_segmentation::UnicodeSegmentation;

use crate::path::MemoryPath;
use crate::pinned::readable;
use crate::text::{grouped, head};
use crate::tree::Tree;

/// In a project's folder, the first of these that exists is its instructions.
const NAMES: [&str; 5] = [".hermes.md", "HERMES.md", "AGENTS.md", "CLAUDE.md", ".cursorrules"];

/// 6% of the window at four characters a token, unless the bot sets its own.
pub fn cap(window: usize, setting: Option<u32>) -> usize {
    setting.map_or((window * 24 / 100).clamp(20_000, 500_000), |chars| chars as usize)
}

/// `folder` is a path such as `project/src`.
pub fn candidates(folder: &str) -> impl Iterator<Item = MemoryPath> {
    NAMES.iter().filter_map(move |name| MemoryPath::parse(&format!("{folder}/{name}")).ok())
}

pub fn of_folder(tree: &Tree, folder: &str) -> Option<MemoryPath> {
    // An empty placeholder does not hide the file after it.
    let speaks = |path: &MemoryPath| {
        tree.content(path).is_some_and(|bytes| !readable(path, bytes).0.is_empty())
    };
    candidates(folder).find(|path| tree.exact(path).is_some() && speaks(path))
}

/// Over `cap` characters: 70% of it from the start and 20% from the end. `None` if `text` fits.
/// `skipped` is how many characters of the file come before `text`, for a reader who has tools.
pub fn cut(path: &MemoryPath, text: &str, skipped: Option<usize>, cap: usize) -> Option<String> {
    let total = skipped.unwrap_or(0) + Some(text.chars().count()).filter(|chars| *chars > cap)?;
    let start = head(text, cap * 7 / 10);
    let mut kept = 0;
    let last = text.grapheme_indices(true).rev().take_while(|(_, grapheme)| {
        kept += grapheme.chars().count();
        kept <= cap / 5
    });
    let end = last.last().map_or("", |(at, _)| &text[at..]);
    let offset = skipped.map(|skipped| skipped + start.chars().count());
    let rest = offset.map(|at| format!(" Use read_file with offset {at} for the rest."));
    Some(format!(
        "{start}\n[{path} has {} characters, and its middle is left out here.{}]\n{end}",
        grouped(total),
        rest.unwrap_or_default()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_follows_the_window() {
        assert_eq!(
            [32_768, 128_000, 1_000_000, 9_000_000].map(|window| cap(window, None)),
            [20_000, 30_720, 240_000, 500_000]
        );
        assert_eq!(cap(1_000_000, Some(1_000)), 1_000);
    }

    #[test]
    fn a_long_file_keeps_its_start_and_its_end() {
        let path = MemoryPath::parse("AGENTS.md").unwrap();
        assert_eq!(cut(&path, &"头".repeat(1000), Some(0), 1000), None);
        let shown = cut(&path, &format!("{}{}", "头".repeat(800), "尾".repeat(201)), Some(0), 1000)
            .unwrap();
        let lines: Vec<&str> = shown.lines().collect();
        assert_eq!([lines[0], lines[2]], ["头".repeat(700), "尾".repeat(200)]);
        assert!(lines[1].contains("read_file with offset 700"));
    }
}
