//! The `memory` tool: one entry at a time, within the file's limit.

use super::call::{Action, MemoryArguments, Target, required};
use super::{Outcome, Refusal, Workspace};
use crate::access::{Operation, Rights};
use crate::entries::{Entries, Entry, holds_separator};
use crate::layout::Pinned;
use crate::limits::CharLimit;
use crate::names::Prose;
use crate::path::MemoryPath;
use crate::text::{self, excerpt, grouped};

pub fn target(
    arguments: &MemoryArguments,
    rights: &Rights,
) -> Result<(MemoryPath, Pinned), Refusal> {
    match (arguments.target, rights.profile()) {
        (None | Some(Target::User), Some(profile)) => Ok((profile, Pinned::Profile)),
        (None | Some(Target::Memory), _) => {
            let instead = match rights.guest_folder() {
                Some(folder) => format!("target user, or a note in {folder}"),
                None => "write_file or edit_file on a topic file".to_owned(),
            };
            let switched_off =
                || format!("Core Memory is switched off for this bot. Use {instead}.");
            let path = rights.core_memory().ok_or_else(switched_off)?;
            Ok((path, Pinned::Memory))
        }
        (Some(Target::User), None) => {
            Err("this conversation has no profile. Target memory is open, but everyone can see it."
                .into())
        }
    }
}

pub fn run(workspace: &Workspace<'_>, arguments: &MemoryArguments) -> Result<Outcome, Refusal> {
    let (path, kind) = target(arguments, workspace.rights)?;
    let path = workspace.open(Operation::Write, &path)?;
    let bytes =
        if workspace.tree.exact(&path).is_some() { workspace.existing(&path)? } else { &[] };
    let document = workspace.editable(&path, bytes)?;
    let file = File {
        entries: Entries::of(&document),
        chars: text::count(document.raw()),
        limit: workspace.limits.of(kind),
        page_chars: workspace.page_chars,
        path,
    };
    let File { entries, path, limit, .. } = &file;
    let (edited, message, done, gone) = match arguments.action {
        Action::Add => {
            let content = content(arguments)?;
            if entries.contains(content.as_str()) {
                let usage = limit.usage(file.chars);
                return Ok(Outcome::answer(format!(
                    "{path} already has that entry; nothing changed. {usage}"
                )));
            }
            (entries.added(content.as_str()), "Add an entry to", "Added to", None)
        }
        Action::Replace => {
            let (content, old) = (content(arguments)?, file.find(arguments)?);
            let edited = entries.replaced(old, content.as_str());
            (edited, "Replace an entry in", "Replaced in", Some(old))
        }
        Action::Remove => {
            let old = file.find(arguments)?;
            (entries.removed(old), "Remove an entry from", "Removed from", Some(old))
        }
    };
    let chars = text::count(edited.raw());
    if chars > limit.get() && chars > file.chars {
        return Err(format!(
            "{path} would have {} characters, and its limit is {}. Shorten or remove entries, or move detail to {}.\n{}",
            grouped(chars),
            grouped(limit.get()),
            workspace.place_for_detail(),
            file.listing(entries.all())
        ));
    }
    let done = format!("{done} {path}. {}", limit.usage(chars));
    let mut outcome = workspace.save(format!("{message} {path}"), path, edited.encode(), done)?;
    // A quote of one word takes its whole entry, which may have said more.
    if let Some(gone) = gone.filter(|_| outcome.is_applied()) {
        let gone = excerpt(entries.text(gone), workspace.page_chars);
        outcome.text += &format!("\nThis whole entry is gone: {gone}");
    }
    Ok(outcome)
}

fn content(arguments: &MemoryArguments) -> Result<Prose, Refusal> {
    let content = required("content", arguments.content.as_deref())?;
    if holds_separator(content.as_str()) {
        return Err("content is one entry, so it must not hold a line with only §. Add the parts one by one.".into());
    }
    Ok(content)
}

struct File<'a> {
    path: MemoryPath,
    entries: Entries<'a>,
    chars: usize,
    limit: CharLimit,
    page_chars: usize,
}

impl File<'_> {
    fn find(&self, arguments: &MemoryArguments) -> Result<&Entry, Refusal> {
        let quote = required("old_text", arguments.old_text.as_deref())?;
        let shown = excerpt(quote.as_str(), 80);
        match self.entries.matching(quote.as_str())[..] {
            [entry] => Ok(entry),
            [] => Err(format!(
                "no entry holds \"{shown}\". Quote from one of these.\n{}",
                self.listing(self.entries.all())
            )),
            ref several => Err(format!(
                "{} entries hold \"{shown}\". Quote more of the one that you mean.\n{}",
                several.len(),
                self.listing(several.iter().copied())
            )),
        }
    }

    fn listing<'e>(&self, entries: impl IntoIterator<Item = &'e Entry>) -> String {
        let lines = entries
            .into_iter()
            .map(|entry| format!("\n- {}", text::unix_lines(self.entries.text(entry))));
        let lines: String = lines.collect();
        let shown = text::head(&lines, self.page_chars);
        let rest = if shown.len() < lines.len() { "\n[read_file shows the rest.]" } else { "" };
        format!("{} {}{shown}{rest}", self.path, self.limit.usage(self.chars))
    }
}
