//! Moving a file or a folder, as one commit that history and blame follow.

use serde::{Deserialize, Deserializer};
use soulkeep_core::history::{Change, ObjectId};
use soulkeep_core::names::CommitMessage;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::selection::Selection;
use soulkeep_core::tree::Tree;
use soulkeep_core::{defaults, layout};
use soulkeep_store::bots::Bot;
use utoipa::ToSchema;

use super::files::no_file;
use super::{Files, Look, retrying};
use crate::access::Caller;
use crate::{Code, Error, Result};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Move {
    /// A file or a folder.
    #[serde(deserialize_with = "file_or_folder")]
    pub from: MemoryPath,
    /// Its whole new path.
    #[serde(deserialize_with = "file_or_folder")]
    pub to: MemoryPath,
    /// The commit's message.
    #[schema(value_type = Option<String>)]
    pub message: Option<CommitMessage>,
}

#[derive(Debug)]
pub struct FilesMoved {
    /// The new commit, or the head if `to` is `from`.
    pub commit: ObjectId,
    pub changed: bool,
    /// Where the files are now.
    pub paths: Vec<MemoryPath>,
    /// `SOUL.md` was moved away, and the default Soul takes its place.
    pub resets_soul: bool,
}

impl Files {
    /// Replaces no file but an untouched default Soul.
    pub async fn move_path(&self, caller: &Caller, bot: &Bot, asked: &Move) -> Result<FilesMoved> {
        retrying(|| async {
            let selection = Selection::of_paths([&asked.from, &asked.to]);
            let mut locked = self.memory.lock(bot, selection, Look::Whole).await?;
            let (from, to) = (locked.view.tree.addressed(&asked.from), &asked.to);
            locked.view.load(&[layout::soul()]).await?;
            let (old, paths): (Vec<_>, Vec<_>) =
                destinations(&locked.view.tree, &from, to)?.into_iter().unzip();
            if from == *to {
                let commit = locked.view.head();
                return Ok(FilesMoved { commit, changed: false, paths, resets_soul: false });
            }
            locked.view.load(&old).await?;
            let deletions = old.iter().map(|path| Change { path: path.clone(), content: None });
            let mut changes = Vec::from_iter(deletions);
            for (old, path) in old.iter().zip(paths.clone()) {
                let content = locked.view.tree.content(old).ok_or_else(|| no_file(old))?;
                changes.push(Change { path, content: Some(content.to_vec()) });
            }
            let message = asked.message.as_ref();
            let message =
                message.map_or_else(|| format!("Move {from} to {to}"), CommitMessage::to_string);
            let (changed, view) = locked.commit(changes, caller.cause(), message).await?;
            let is_soul = |path: &MemoryPath| path.folded() == layout::soul().folded();
            let resets_soul = is_soul(&from) && !is_soul(to);
            Ok(FilesMoved { commit: view.head(), changed, paths, resets_soul })
        })
        .await
    }
}

/// Each file within `from`, and where it goes.
fn destinations(
    tree: &Tree,
    from: &MemoryPath,
    to: &MemoryPath,
) -> Result<Vec<(MemoryPath, MemoryPath)>> {
    let conflict = |detail: String| Error::new(Code::PathConflict, detail);
    if to != from && to.is_within(from) {
        return Err(conflict(format!("{to} lies inside {from}; choose a path outside it")));
    }
    let paths = tree.entries().map(|entry| &entry.path).filter(|path| path.is_within(from));
    let moves = paths.map(|path| {
        let new = MemoryPath::parse(&path.as_str().replacen(from.as_str(), to.as_str(), 1))
            .map_err(|why| Error::new(Code::InvalidPath, why.0))?;
        let is_default = tree.content(&new).is_some_and(|it| defaults::is_untouched_soul(&new, it));
        match tree.find(&new).filter(|taken| taken.path != *path && !is_default) {
            Some(taken) => Err(conflict(format!(
                "{} already exists; delete it first, or choose another path",
                taken.path
            ))),
            None => Ok((path.clone(), new)),
        }
    });
    let moves = moves.collect::<Result<Vec<_>>>()?;
    if moves.is_empty() { Err(no_file(from)) } else { Ok(moves) }
}

/// People write a folder with a slash at its end.
fn file_or_folder<'de, D: Deserializer<'de>>(input: D) -> Result<MemoryPath, D::Error> {
    let text = String::deserialize(input)?;
    MemoryPath::parse(text.strip_suffix('/').unwrap_or(&text)).map_err(serde::de::Error::custom)
}
