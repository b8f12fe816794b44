//! `write_file`, `edit_file`, `move_file` and `delete_file`.

use super::call::{DeleteArguments, EditArguments, MoveArguments, WriteArguments};
use super::{Outcome, Refusal, Workspace, missing};
use crate::access::Operation;
use crate::history::Change;
use crate::layout::Pinned;
use crate::path::MemoryPath;
use crate::pinned::{PinnedText, readable};
use crate::skills::{Skill, is_skill};

pub fn write(workspace: &Workspace<'_>, arguments: &WriteArguments) -> Result<Outcome, Refusal> {
    let path = workspace.open(Operation::Write, &arguments.path)?;
    refuse_nul(&arguments.content)?;
    let unseen = |bytes: &[u8]| {
        !workspace.reads.knows_whole(&path, bytes) && bytes != arguments.content.as_bytes()
    };
    if workspace.tree.content(&path).is_some_and(unseen) {
        return Err(format!(
            "{path} exists, and you have not seen all of it in its present state. Read it first, or use edit_file."
        ));
    }
    let bytes = arguments.content.clone().into_bytes();
    let done = format!("Wrote {path}.{}", usage(workspace, &path, &bytes));
    workspace.save(format!("Write {path}"), &path, bytes, done)
}

pub fn edit(workspace: &Workspace<'_>, arguments: &EditArguments) -> Result<Outcome, Refusal> {
    let path = workspace.open(Operation::Write, &arguments.path)?;
    refuse_nul(&arguments.new_text)?;
    if arguments.old_text.is_empty() {
        return Err("old_text is empty. Quote the passage to replace.".into());
    }
    let document = workspace.editable(&path, workspace.existing(&path)?)?;
    let bytes = match &document.locate(&arguments.old_text)[..] {
        [place] => document.spliced(place.clone(), &arguments.new_text).encode(),
        [] => {
            return Err(format!("old_text is not in {path}. Read the file and quote it exactly."));
        }
        places => {
            return Err(format!(
                "old_text stands {} times in {path}. Quote more around it.",
                places.len()
            ));
        }
    };
    let done = format!("Edited {path}.{}", usage(workspace, &path, &bytes));
    workspace.save(format!("Edit {path}"), &path, bytes, done)
}

pub fn rename(workspace: &Workspace<'_>, arguments: &MoveArguments) -> Result<Outcome, Refusal> {
    let from = workspace.open(Operation::Write, &arguments.from)?;
    let taken = workspace.open(Operation::Write, &arguments.to)?;
    let bytes = workspace.existing(&from)?;
    let to = &arguments.to;
    let changes_case = taken == from && *to != from;
    if workspace.tree.exact(&taken).is_some() && !changes_case {
        return Err(format!("{taken} already exists. Delete it first, or choose another name."));
    }
    let changes = vec![
        Change { path: from.clone(), content: None },
        Change { path: to.clone(), content: Some(bytes.to_vec()) },
    ];
    let done = format!("Moved {from} to {to}.{}", usage(workspace, to, bytes));
    let mut outcome = workspace.change(format!("Move {from} to {to}"), changes, done)?;
    if workspace.reads.knows_whole(&from, bytes) && outcome.is_applied() {
        outcome.reads.saw_whole(to, bytes);
    }
    Ok(outcome)
}

pub fn delete(workspace: &Workspace<'_>, arguments: &DeleteArguments) -> Result<Outcome, Refusal> {
    let path = workspace.open(Operation::Write, &arguments.path)?;
    workspace.tree.exact(&path).ok_or_else(|| missing(&path))?;
    let changes = vec![Change { path: path.clone(), content: None }];
    workspace.change(format!("Delete {path}"), changes, format!("Deleted {path}."))
}

fn refuse_nul(text: &str) -> Result<(), Refusal> {
    if text.contains('\0') { Err("text must not hold a NUL character.".into()) } else { Ok(()) }
}

/// How full a pinned file is, with a warning if it is over or if a skill is empty.
fn usage(workspace: &Workspace<'_>, path: &MemoryPath, bytes: &[u8]) -> String {
    if is_skill(path) && Skill::read(path, &readable(path, bytes).0).warning().is_some() {
        return " Warning: this skill has no description and no text.".to_owned();
    }
    let Some(kind) = Pinned::at(path) else { return String::new() };
    let pinned = PinnedText::read(path, bytes, workspace.limits.of(kind));
    let warning = if pinned.is_over() {
        " Warning: it is over its limit, so the prompt will show only its start. Shorten it."
    } else {
        ""
    };
    format!(" {}{warning}", pinned.limit.usage(pinned.chars))
}
