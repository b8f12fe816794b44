//! `soulkeep memory put` for a folder.

use std::fs;
use std::path::{Path, PathBuf};

use reqwest::header::HeaderMap;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::quota;

use super::{Change, Memory};
use crate::api::types::Page;
use crate::cli::failure::Outcome;
use crate::cli::input;
use crate::cli::output::Tone;

impl Memory<'_> {
    /// A commit for each file. Names and sizes are checked before any is sent, and nothing is deleted.
    pub fn put_folder(&self, change: &Change, folder: &Path) -> Outcome {
        let mut files = Vec::new();
        let root = change.path.trim_end_matches('/');
        self.gather(folder, if root == "." { "" } else { root }, &mut files)?;
        if files.is_empty() {
            return Err(format!("{} has no files", folder.display()).into());
        }
        let mut items = Vec::new();
        for (path, source) in files {
            let change = Change { path: path.to_string(), message: change.message.clone() };
            let written = self.write(&change, input::bytes(&source)?, HeaderMap::new())?;
            if !self.out.json {
                self.tell("Saved", &change, &written)?;
            }
            items.push(written);
        }
        self.out.show(&Page { items, next_cursor: None }, || Ok(()))
    }

    /// `into` is empty for the memory root.
    fn gather(&self, folder: &Path, into: &str, files: &mut Vec<(MemoryPath, PathBuf)>) -> Outcome {
        let unreadable = |error| format!("cannot read {}: {error}", folder.display());
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut entries = entries.map_err(unreadable)?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let (source, about) = (entry.path(), entry.metadata().map_err(unreadable)?);
            let name = entry.file_name().into_string();
            let name =
                name.map_err(|_| format!("the name of {} is not UTF-8", source.display()))?;
            // Such files hold credentials, or a program's own state.
            if name.starts_with('.') || !(about.is_dir() || about.is_file()) {
                let note =
                    format!("Skipped {}, which is hidden or no plain file.", source.display());
                self.out.note(Tone::Faint, &note);
                continue;
            }
            let path = if into.is_empty() { name } else { format!("{into}/{name}") };
            let path = MemoryPath::parse(&path)?;
            if about.is_dir() {
                self.gather(&source, path.as_str(), files)?;
            } else if about.len() > quota::FILE_BYTES as u64 {
                let most = quota::FILE_BYTES;
                return Err(format!("{} is larger than {most} bytes", source.display()).into());
            } else {
                files.push((path, source));
            }
        }
        Ok(())
    }
}
