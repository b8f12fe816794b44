//! Reading one bot's files and history, from a folder and from an archive alike.

use soulkeep_core::quota;
use soulkeep_core::transfer::{BUNDLE, DEEPSEEKBOT_BUNDLE, Files, Source, SourceTree};
use soulkeep_core::warning::Warning;
use soulkeep_memory::{History, head_of};

use super::archive::too_large;
use crate::Result;

pub trait ImportSource: SourceTree {
    fn read(&self, name: &str) -> Result<Vec<u8>>;

    /// Makes the objects of the repository at `git_dir`, which ends in a slash, readable.
    fn lend_objects(&self, git_dir: &str, history: &mut History) -> Result<()>;
}

pub struct LoadedSource {
    /// Without any bundle.
    pub files: Files,
    /// Filtered. It has no commits if the source has none.
    pub history: History,
    /// What the history lost.
    pub notes: Vec<Warning>,
}

pub fn load(input: &dyn ImportSource, source: &Source, history_room: u64) -> Result<LoadedSource> {
    if source.wanted.iter().map(|(.., bytes)| bytes).sum::<u64>() > quota::ARCHIVE_BYTES as u64 {
        return Err(too_large());
    }
    let (mut files, mut history, mut head) = (Files::new(), History::new(history_room)?, None);
    for (path, name, _) in &source.wanted {
        let is_bundle = [BUNDLE, DEEPSEEKBOT_BUNDLE].contains(&path.as_str())
            && source.layout.bars(path, false).is_some();
        if is_bundle {
            head = Some(history.add_bundle(&input.read(name)?)?);
        } else {
            files.insert(path.clone(), input.read(name)?);
        }
    }
    let mut notes = Vec::new();
    if head.is_none() && source.has_git_folder {
        let git_dir = format!("{}.git/", source.root);
        head = head_of(|name| input.read(&format!("{git_dir}{name}")).ok());
        match head {
            Some(_) => input.lend_objects(&git_dir, &mut history)?,
            None => notes.push(Warning::about(
                "no_history",
                &".git/",
                ".git/ is skipped: its HEAD names no commit by a SHA-1 id.",
            )),
        }
    }
    if let Some(head) = head {
        notes = history.filter(head, |path, is_folder| source.layout.bars(path, is_folder))?;
    }
    Ok(LoadedSource { files, history, notes })
}
