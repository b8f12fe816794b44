//! Reading one bot's files and history, from a folder and from an archive alike.

use soulkeep_core::quota;
use soulkeep_core::transfer::{BUNDLE, DEEPSEEKBOT_BUNDLE, Files, Shelf, Source};
use soulkeep_core::warning::Warning;
use soulkeep_memory::{History, head_of};

use super::archive::too_large;
use crate::Result;

pub trait Supply: Shelf {
    fn read(&self, name: &str) -> Result<Vec<u8>>;

    /// Makes the objects of the repository at `git_dir`, which ends in a slash, readable.
    fn lend_objects(&self, git_dir: &str, history: &mut History) -> Result<()>;
}

pub struct Load {
    /// Without any bundle.
    pub files: Files,
    /// Sieved. It has no commits if the source has none.
    pub history: History,
    /// What the history lost.
    pub notes: Vec<Warning>,
}

pub fn load(supply: &dyn Supply, source: &Source, history_room: u64) -> Result<Load> {
    if source.wanted.iter().map(|(.., bytes)| bytes).sum::<u64>() > quota::ARCHIVE_BYTES as u64 {
        return Err(too_large());
    }
    let (mut files, mut history, mut head) = (Files::new(), History::new(history_room)?, None);
    for (path, name, _) in &source.wanted {
        let is_bundle = [BUNDLE, DEEPSEEKBOT_BUNDLE].contains(&path.as_str())
            && source.layout.bars(path, false).is_some();
        if is_bundle {
            head = Some(history.add_bundle(&supply.read(name)?)?);
        } else {
            files.insert(path.clone(), supply.read(name)?);
        }
    }
    let mut notes = Vec::new();
    if head.is_none() && source.has_git_folder {
        let git_dir = format!("{}.git/", source.root);
        head = head_of(|name| supply.read(&format!("{git_dir}{name}")).ok());
        match head {
            Some(_) => supply.lend_objects(&git_dir, &mut history)?,
            None => notes.push(Warning::about(
                "no_history",
                &".git/",
                ".git/ is skipped: its HEAD names no commit by a SHA-1 id.",
            )),
        }
    }
    if let Some(head) = head {
        notes = history.sieve(head, |path, is_folder| source.layout.bars(path, is_folder))?;
    }
    Ok(Load { files, history, notes })
}
