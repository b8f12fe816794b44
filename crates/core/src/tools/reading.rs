//! `read_file` and `list_files`.

use super::call::{ListArguments, ReadArguments};
use super::{Outcome, Refusal, Workspace, project};
use crate::access::Operation;
use crate::layout::in_project;
use crate::path::MemoryPath;
use crate::skills;
use crate::text::{self, Document};

pub fn read(workspace: &Workspace<'_>, arguments: &ReadArguments) -> Result<Outcome, Refusal> {
    let path = workspace.open(Operation::Read, &arguments.path)?;
    let bytes = workspace.existing(&path)?;
    let offset = arguments.offset.unwrap_or(0);
    let (text, next) = page(&path, bytes, offset, workspace.page_chars)?;
    let mut outcome = Outcome::answer(text);
    // Only pages that continue from the start add up to having seen the file.
    let known = workspace.reads.known_chars(&path, bytes);
    if offset <= known && next.unwrap_or(usize::MAX) > known {
        outcome.reads.saw_start(&path, bytes, next);
    }
    if in_project(&path) {
        project::discover(workspace, &path, &mut outcome);
    }
    Ok(outcome)
}

/// One page of a file, and the offset of the next if there is one.
fn page(
    path: &MemoryPath,
    bytes: &[u8],
    offset: usize,
    page_chars: usize,
) -> Result<(String, Option<usize>), Refusal> {
    let document = Document::decode(bytes).ok_or_else(|| format!("{path} is not a text file."))?;
    let text = text::unix_lines(document.raw());
    let total = text.chars().count();
    if text.trim().is_empty() {
        return Ok((format!("[{path} is empty.]"), None));
    }
    if offset >= total {
        return Err(format!(
            "{path} has only {total} characters, so offset {offset} is past its end."
        ));
    }
    let mut page: String = text.chars().skip(offset).take(page_chars).collect();
    let next = Some(offset + page_chars).filter(|next| *next < total);
    if let Some(next) = next {
        page += &format!("\n[{path} has {total} characters. Read on with offset {next}.]");
    }
    Ok((page, next))
}

pub fn list(workspace: &Workspace<'_>, arguments: &ListArguments) -> Result<Outcome, Refusal> {
    let folder = arguments.folder().map_err(|why| format!("{why}."))?;
    let itself = folder.as_ref().and_then(|path| workspace.tree.find(path));
    let below = workspace.tree.below(folder.as_ref().map_or("", MemoryPath::as_str));
    let mut visible = Vec::from_iter(
        itself.into_iter().chain(below).filter(|entry| workspace.rights.may_read(&entry.path)),
    );
    // Skills that the prompt has no room for would be lost among their supporting files.
    if folder.as_ref().is_some_and(|folder| folder.folded() == skills::FOLDER) {
        visible.sort_by_cached_key(|entry| !skills::is_skill(&entry.path));
    }
    let lines = visible.into_iter().map(|entry| format!("{} ({} bytes)", entry.path, entry.bytes));
    let mut text = listing(lines, arguments.offset.unwrap_or(0), workspace.page_chars);
    let hint = workspace.private_folder_hint();
    if folder.is_none() && !hint.is_empty() {
        text += &format!("\n[{}]", hint.trim());
    }
    if let (None, Some(name)) = (&folder, workspace.project) {
        text += &format!(
            "\n[project/ holds the read-only files of the project {name}. List it to see them.]"
        );
    }
    Ok(Outcome::answer(text))
}

/// One page of `lines`.
fn listing(lines: impl Iterator<Item = String>, offset: usize, page_chars: usize) -> String {
    let (mut page, mut chars) = (Vec::new(), 0);
    for (at, line) in lines.enumerate().skip(offset) {
        chars += line.chars().count() + 1;
        if chars > page_chars && !page.is_empty() {
            page.push(format!("[There are more. List on with offset {at}.]"));
            break;
        }
        page.push(line);
    }
    if page.is_empty() { "[No files.]".to_owned() } else { page.join("\n") }
}
