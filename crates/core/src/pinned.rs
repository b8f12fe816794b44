//! A pinned file measured against its limit.

use crate::limits::CharLimit;
use crate::path::MemoryPath;
use crate::text::{self, Document, grouped};
use crate::warning::Warning;

#[derive(Debug, Clone)]
pub struct PinnedText {
    pub path: MemoryPath,
    /// Normalised and whole.
    pub text: String,
    pub chars: usize,
    pub limit: CharLimit,
    pub warnings: Vec<Warning>,
}

impl PinnedText {
    pub fn read(path: &MemoryPath, bytes: &[u8], limit: CharLimit) -> Self {
        let (text, warning) = readable(path, bytes);
        let mut pinned = Self::new(path, text, limit);
        pinned.warnings.extend(warning);
        pinned
    }

    /// `text` is normalised.
    pub fn new(path: &MemoryPath, text: String, limit: CharLimit) -> Self {
        let chars = text.chars().count();
        let mut pinned = Self { path: path.clone(), text, chars, limit, warnings: Vec::new() };
        if pinned.is_over() {
            let detail = format!(
                "{path} has {} characters and its limit is {}, so the prompt shows only its start. The file is intact: shorten it or raise the limit.",
                grouped(chars),
                grouped(limit.get())
            );
            pinned.warnings.push(Warning::about("over_limit", path, detail));
        }
        pinned
    }

    pub fn is_over(&self) -> bool {
        self.chars > self.limit.get()
    }

    /// The text as the prompt holds it.
    pub fn shown(&self) -> String {
        if !self.is_over() {
            return self.text.clone();
        }
        format!(
            "{}\n[{} is cut here: it has {} characters and its limit is {}. The whole file is intact and wants tidying.]",
            text::head(&self.text, self.limit.get()),
            self.path,
            grouped(self.chars),
            grouped(self.limit.get())
        )
    }
}

/// The normalised text of a file bound for the prompt, and what its reader should know.
pub fn readable(path: &MemoryPath, bytes: &[u8]) -> (String, Option<Warning>) {
    match Document::decode(bytes) {
        Some(document) => (document.normalised(), document.warning(path)),
        None => {
            let detail = format!(
                "{path} is not text, so it is left out of the prompt. Save it as UTF-8 without NUL bytes."
            );
            (String::new(), Some(Warning::about("not_text", path, detail)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout;

    fn read(text: &str) -> PinnedText {
        PinnedText::read(&layout::core_memory(), text.as_bytes(), CharLimit::try_from(500).unwrap())
    }

    #[test]
    fn exactly_at_the_limit_is_not_over() {
        let full = read(&format!("{}\r\n\r\n", "茶".repeat(500)));
        assert_eq!((full.shown(), full.warnings), ("茶".repeat(500), vec![]));
    }

    #[test]
    fn over_the_limit_the_head_ends_between_graphemes() {
        let over = read(&format!("{}👨\u{200d}🏫", "茶".repeat(498)));
        let shown = over.shown();
        let (head, note) = shown.split_once('\n').unwrap();
        assert_eq!(head, "茶".repeat(498));
        assert!(["MEMORY.md", "501", "500", "intact"].iter().all(|part| note.contains(part)));
        assert_eq!(over.warnings[0].code, "over_limit");
    }
}
