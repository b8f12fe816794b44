//! Applying changes that were made against older files, while keeping the edits since.

use std::collections::HashSet;

use soulkeep_core::defaults;
use soulkeep_core::history::{Change, ObjectId};
use soulkeep_core::layout::Area;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::selection::Selection;
use soulkeep_core::text::Document;
use soulkeep_memory::{FileDiff, blob_id, merge_lines, merge_reversal, unified_diff};
use soulkeep_store::commits;

use super::{LockedMemory, blocking};
use crate::{Code, Conflict, Error, Result};

/// One file as it was and as it should be. A side is `None` where the file does not exist.
#[derive(Debug, Clone)]
pub struct FilePatch {
    pub from: Option<(MemoryPath, Vec<u8>)>,
    pub to: Option<(MemoryPath, Vec<u8>)>,
}

/// How far a change goes along with a file that has been renamed since. New text never leaves a
/// private folder that way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Follow {
    /// For a change that was judged or reviewed at its path.
    WithinArea,
    /// For taking a change back.
    Anywhere,
}

impl FilePatch {
    /// The steps that `changes` take from files whose bytes were `bases`. A deletion and a new file
    /// with the same bytes are one move, unless it leaves its area: a move takes later edits along,
    /// and those were not reviewed for where it leads.
    pub fn all(changes: Vec<(Option<Vec<u8>>, Change)>) -> Vec<Self> {
        let mut steps: Vec<Self> = Vec::new();
        for (base, Change { path, content }) in changes {
            let step = Self {
                from: base.map(|base| (path.clone(), base)),
                to: content.map(|content| (path, content)),
            };
            let gave_up = |earlier: &&mut Self| {
                earlier.to.is_none()
                    && step.from.is_none()
                    && bytes(&earlier.from) == bytes(&step.to)
                    && earlier.path().map(Area::of) == step.path().map(Area::of)
            };
            match steps.iter_mut().find(gave_up) {
                Some(earlier) => earlier.to = step.to,
                None => steps.push(step),
            }
        }
        steps
    }

    pub fn diff(&self) -> String {
        unified_diff(&FileDiff { old: side(&self.from), new: side(&self.to) })
    }

    fn path(&self) -> Option<&MemoryPath> {
        self.from.as_ref().or(self.to.as_ref()).map(|(path, _)| path)
    }

    /// The lines that it adds to a file that was there before.
    fn additions(&self) -> Option<(MemoryPath, Vec<u8>)> {
        let (old, (path, new)) = (Document::decode(bytes(&self.from)?)?, self.to.as_ref()?);
        let known: HashSet<&str> = old.raw().lines().collect();
        let new = Document::decode(new)?;
        let is_new = |line: &&str| !known.contains(line) && !line.trim().is_empty();
        let added: String =
            new.raw().lines().filter(is_new).flat_map(|line| [line, "\n"]).collect();
        (!added.is_empty()).then(|| (path.clone(), added.into_bytes()))
    }

    /// The step to take, and where its file is today, if it may go there.
    fn after(
        self,
        renames: &[(MemoryPath, MemoryPath)],
        follow: Follow,
    ) -> (Self, Option<MemoryPath>) {
        let Some((then, _)) = &self.from else {
            let path = self.path().cloned();
            return (self, path);
        };
        let today =
            renames.iter().fold(then, |path, (from, to)| if from == path { to } else { path });
        let area = Area::of(then);
        let is_private = matches!(area, Area::Private(_));
        let stays = area == Area::of(today) && then.is_git_control() == today.is_git_control();
        let may_follow =
            stays || follow == Follow::Anywhere && !(is_private && self.additions().is_some());
        if may_follow {
            let today = today.clone();
            return (self, Some(today));
        }
        match follow {
            // What it has to say stays in the private folder, in a file of its own.
            Follow::WithinArea if is_private => {
                Self { from: None, to: self.additions() }.after(renames, follow)
            }
            _ => (self, None),
        }
    }

    /// `now` is where the file is today and what it holds; `taken` is the blob at its destination.
    fn onto(
        &self,
        now: Option<(MemoryPath, Vec<u8>)>,
        taken: Option<ObjectId>,
        follow: Follow,
    ) -> Option<Vec<Change>> {
        let merge = if follow == Follow::Anywhere { merge_reversal } else { merge_lines };
        let delete = |path: MemoryPath| Change { path, content: None };
        let write = |path: &MemoryPath, content: Vec<u8>| Change {
            path: path.clone(),
            content: Some(content),
        };
        match (&self.from, now, &self.to) {
            (_, None, None) | (None, _, None) => Some(Vec::new()),
            (_, None, Some((_, wanted))) if taken == Some(blob_id(wanted)) => Some(Vec::new()),
            (None, None, Some((path, wanted))) => Some(vec![write(path, wanted.clone())]),
            // It was only seeded because the file was missing.
            (None, Some((path, current)), Some((_, wanted)))
                if defaults::is_untouched_soul(&path, &current) =>
            {
                Some(vec![write(&path, wanted.clone())])
            }
            (Some(_), None, Some(_)) => None,
            // Of a file that should go, what was added since stays.
            (Some((_, base)), Some((path, current)), None) => {
                match merge(Some(base), &current, b"")? {
                    rest if Document::decode(&rest).is_some_and(|rest| rest.raw().is_empty()) => {
                        Some(vec![delete(path)])
                    }
                    rest => Some(vec![write(&path, rest)]),
                }
            }
            (from, Some((path, current)), Some((to, wanted))) => {
                let merged = merge(bytes(from), &current, wanted)?;
                match from {
                    Some((from, _)) if from != to && path != *to => {
                        taken.is_none().then(|| vec![delete(path), write(to, merged)])
                    }
                    _ => Some(vec![write(&path, merged)]),
                }
            }
        }
    }
}

impl LockedMemory {
    /// The changes that take `steps` from today's files, following renames after commit `seq`.
    pub(crate) async fn replay(&mut self, steps: Vec<FilePatch>, seq: i64) -> Result<Vec<Change>> {
        self.replay_following(steps, seq, Follow::WithinArea).await
    }

    pub(super) async fn replay_following(
        &mut self,
        steps: Vec<FilePatch>,
        seq: i64,
        follow: Follow,
    ) -> Result<Vec<Change>> {
        let view = &mut self.view;
        let renames = commits::renames(&view.memory.db, view.bot.id, seq + 1..i64::MAX).await?;
        let steps: Vec<_> =
            blocking(move || steps.into_iter().map(|step| step.after(&renames, follow)).collect())
                .await?;
        let today = Vec::from_iter(steps.iter().filter_map(|(_, today)| today.clone()));
        let targets = steps.iter().filter_map(|(step, _)| Some(&step.to.as_ref()?.0));
        view.widen(Selection::of_paths(today.iter().chain(targets))).await?;
        view.load(&today).await?;
        let situation = |(step, today): (FilePatch, Option<MemoryPath>)| {
            let now = today
                .filter(|path| view.tree.exact(path).is_some())
                .and_then(|path| Some((view.tree.content(&path)?.to_vec(), path)));
            let taken = step.to.as_ref().and_then(|(path, _)| Some(view.tree.exact(path)?.blob));
            (step, now.map(|(bytes, path)| (path, bytes)), taken)
        };
        let situations: Vec<_> = steps.into_iter().map(situation).collect();
        let (changes, conflicts) = blocking(move || {
            let (mut changes, mut conflicts) = (Vec::new(), Vec::new());
            for (step, now, taken) in situations {
                match (step.onto(now.clone(), taken, follow), step.path().cloned()) {
                    (Some(merged), _) => changes.extend(merged),
                    (None, Some(path)) => conflicts.push(Conflict {
                        path,
                        wanted: step.diff(),
                        since: FilePatch { from: step.from, to: now }.diff(),
                    }),
                    (None, None) => {}
                }
            }
            (changes, conflicts)
        })
        .await?;
        if !conflicts.is_empty() {
            let paths = conflicts
                .iter()
                .map(|conflict| conflict.path.as_str())
                .collect::<Vec<_>>()
                .join(", ");
            let detail = format!(
                "later edits changed the same lines of {paths}, or moved it out of reach, so nothing was done; see conflicts, and edit or restore by hand"
            );
            return Err(Error { conflicts, ..Error::new(Code::MergeConflict, detail) });
        }

        Ok(changes)
    }
}

fn side(file: &Option<(MemoryPath, Vec<u8>)>) -> Option<(&MemoryPath, &[u8])> {
    file.as_ref().map(|(path, bytes)| (path, bytes.as_slice()))
}

fn bytes(file: &Option<(MemoryPath, Vec<u8>)>) -> Option<&[u8]> {
    side(file).map(|(_, bytes)| bytes)
}
