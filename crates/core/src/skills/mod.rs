//! Skills: `skills/**/SKILL.md`. Every such file is one, however loosely it is written.

mod front_matter;
pub mod index;
#[cfg(test)]
mod tests;

use serde_json::Value;

use crate::path::MemoryPath;
use crate::scan::{Finding, scan};
use crate::text::{excerpt, head};
use crate::tree::Tree;
use crate::warning::Warning;

pub const FOLDER: &str = "skills";
const NAME_CHARS: usize = 100;
const DESCRIPTION_CHARS: usize = 1024;
/// Of a body's first lines, where they stand in for a description.
const OPENING_CHARS: usize = 200;
/// Of a body, scanned along with those lines.
const CONTEXT_CHARS: usize = 1_000;
/// Where other programs keep retired skills, unchecked downloads and a skill's dependencies.
const NOT_OFFERED: [&str; 4] = ["/.archive/", "/.hub/", "/node_modules/", "/site-packages/"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skill {
    pub path: MemoryPath,
    /// On one line, as is the description.
    pub name: String,
    pub description: String,
    /// Its body is in every prompt.
    pub always: bool,
    pub body: String,
}

pub fn is_skill_file(name: &str) -> bool {
    name.eq_ignore_ascii_case("SKILL.md")
}

pub fn is_skill(path: &MemoryPath) -> bool {
    is_skill_file(path.file_name()) && {
        let folded = path.folded();
        folded.starts_with("skills/") && !NOT_OFFERED.iter().any(|part| folded.contains(part))
    }
}

pub fn paths(tree: &Tree) -> impl Iterator<Item = &MemoryPath> {
    tree.below(FOLDER).map(|entry| &entry.path).filter(|path| is_skill(path))
}

/// The path of the folder that holds a skill's folder, with its last slash, and that folder's name.
pub fn place(path: &MemoryPath) -> (&str, &str) {
    let folder = path.as_str().rsplit_once('/').map_or("", |(folder, _)| folder);
    folder.split_at(folder.rfind('/').map_or(0, |slash| slash + 1))
}

/// Whether a skill's folders spell an attack, which its path would carry into a prompt.
pub fn has_flagged_path(path: &MemoryPath) -> bool {
    let path = path.as_str();
    let has_marks = path.contains(|c: char| !c.is_alphanumeric() && !"/-_.".contains(c));
    !scan(&path.replace('/', "\n").replace(['-', '_'], " ")).is_empty()
        || (has_marks && !scan(path).is_empty())
}

impl Skill {
    /// From normalised text. The folder's name and the first lines stand in for what is missing.
    pub fn read(path: &MemoryPath, text: &str) -> Self {
        let (front, body) = front_matter::split(text);
        let field = |name: &str, chars: usize| {
            Some(excerpt(&flattened(&front[name]), chars)).filter(|text| !text.is_empty())
        };
        Self {
            path: path.clone(),
            name: field("name", NAME_CHARS).unwrap_or_else(|| place(path).1.to_owned()),
            description: field("description", DESCRIPTION_CHARS)
                .or_else(|| field("summary", DESCRIPTION_CHARS))
                .unwrap_or_else(|| opening(body)),
            always: is_always(&front) || marks_always(&front["metadata"], 3),
            body: body.trim().to_owned(),
        }
    }

    /// What the prompt would hold, without the quotes and escapes that hide it in the file.
    pub fn shown(&self) -> String {
        let Self { name, description, body, .. } = self;
        match self.always {
            // First lines are judged in their place, as the cut may fall inside a quotation.
            false if *description == opening(body) => {
                format!("{name}\n\n{}", around_opening(body, description))
            }
            true if *description == opening(body) => format!("{name}\n\n{body}"),
            true => format!("{name}\n{description}\n\n{body}"),
            false => format!("{name}\n{description}"),
        }
    }

    pub fn finding(&self) -> Option<Finding> {
        scan(&self.shown()).into_iter().next()
    }

    pub fn warning(&self) -> Option<Warning> {
        let path = &self.path;
        self.description.is_empty().then(|| {
            let detail = format!(
                "{path} is listed by its name alone, as it has no description and no text. Write what it is for."
            );
            Warning::about("broken_skill", path, detail)
        })
    }
}

/// An unquoted `[draft] Brews tea` or `Use when: asked` can be a list or a table to YAML.
fn flattened(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace(|c: char| c.is_control(), " "),
        Value::Array(items) => Vec::from_iter(items.iter().map(flattened)).join(", "),
        Value::Object(fields) => {
            let pair = |(key, value): (&String, _)| {
                format!("{}: {}", flattened(&key.as_str().into()), flattened(value))
            };
            Vec::from_iter(fields.iter().map(pair)).join(" ")
        }
        other => other.to_string(),
    }
}

fn opening(body: &str) -> String {
    let prose = body.lines().map(str::trim).take_while(|line| !line.starts_with("```"));
    let prose = prose.map(|line| line.trim_start_matches(['#', '>', ' ']));
    let lines = prose.filter(|line| line.contains(char::is_alphanumeric)).take(4);
    let opening = excerpt(&Vec::from_iter(lines).join(" "), OPENING_CHARS);
    if opening.is_empty() { excerpt(body, OPENING_CHARS) } else { opening }
}

/// The start of `body` that holds its first lines, cut where a quotation is least likely to be open.
fn around_opening<'a>(body: &'a str, first_lines: &str) -> &'a str {
    let start = head(body, CONTEXT_CHARS);
    let ends = [start.rfind("\n\n"), start.rfind('\n'), Some(start.len())];
    let mut cuts = ends.into_iter().flatten().map(|end| &start[..end]);
    cuts.find(|cut| start.len() < body.len() && opening(cut) == first_lines).unwrap_or(body)
}

fn is_always(fields: &Value) -> bool {
    ["true", "yes", "on"].contains(&flattened(&fields["always"]).to_lowercase().as_str())
}

/// Other systems nest the mark under their own name, and some write the whole as a JSON string.
fn marks_always(metadata: &Value, depth: u8) -> bool {
    match metadata {
        _ if depth == 0 => false,
        Value::Object(fields) => {
            is_always(metadata) || fields.values().any(|inner| marks_always(inner, depth - 1))
        }
        Value::String(json) => {
            serde_json::from_str(json).is_ok_and(|inner| marks_always(&inner, depth - 1))
        }
        _ => false,
    }
}
