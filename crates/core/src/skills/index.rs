//! The list of skills in the prompt. Descriptions shrink first, then paths, and names go last.

use super::{DESCRIPTION_CHARS, Skill, has_flagged_path, place};
use crate::path::MemoryPath;
use crate::text::{estimate_tokens, excerpt, grouped};
use crate::warning::Warning;

/// Descriptions are cut to no less than this while each line has its own path.
const USEFUL_CHARS: usize = 80;
/// A description that is shorter than this says nothing.
const FEWEST_CHARS: usize = 16;

#[derive(Debug, Default)]
pub struct Index {
    pub text: String,
    pub warnings: Vec<Warning>,
}

/// A skill as the index knows it.
pub struct Listed {
    path: MemoryPath,
    name: String,
    description: String,
}

impl From<Skill> for Listed {
    fn from(Skill { path, name, description, .. }: Skill) -> Self {
        Self { path, name, description }
    }
}

impl Listed {
    pub const WITHHELD: &str = "[withheld until an admin trusts it]";

    /// One whose text is withheld, or was not read.
    pub fn unread(path: &MemoryPath, remark: &str) -> Self {
        Self { path: path.clone(), name: place(path).1.to_owned(), description: remark.to_owned() }
    }

    fn described(&self, chars: usize) -> String {
        match chars == 0 || self.description.is_empty() {
            true => String::new(),
            false => format!(": {}", excerpt(&self.description, chars)),
        }
    }
}

impl Index {
    /// `window` is the model's, in tokens. Names alone may take more of it than descriptions may.
    pub fn of(skills: Vec<Listed>, window: usize) -> Self {
        let (flagged, skills): (Vec<_>, _) =
            skills.into_iter().partition(|skill| has_flagged_path(&skill.path));
        let mut index = Self::fitted(skills, window);
        if !flagged.is_empty() {
            let count = grouped(flagged.len());
            let line =
                format!("[Skills that are not listed, as their paths are flagged: {count}.]");
            index.text = format!("{}\n{line}", index.text).trim_start().to_owned();
        }
        index.warnings.extend(flagged.iter().map(|Listed { path, .. }| {
            let detail = format!(
                "{path} is not in the prompt, as the scan flags its path. Rename its folder."
            );
            Warning::about("not_in_prompt", path, detail)
        }));
        index
    }

    fn fitted(mut skills: Vec<Listed>, window: usize) -> Self {
        let (room, room_for_names) = ((window / 16).clamp(500, 8_000), (window / 6).max(500));
        let fits = |text: &str| estimate_tokens(text) <= room;
        let whole = with_paths(&skills, DESCRIPTION_CHARS + 1);
        if fits(&whole) {
            return Self { text: whole, warnings: Vec::new() };
        }
        if let Some(chars) =
            most(USEFUL_CHARS, DESCRIPTION_CHARS, |n| fits(&with_paths(&skills, n)))
        {
            return Self::shortened(with_paths(&skills, chars), skills.len(), chars);
        }
        skills.sort_by(|a, b| place(&a.path).cmp(&place(&b.path)));
        let chars = most(FEWEST_CHARS, DESCRIPTION_CHARS, |n| fits(&by_folder(&skills, n)));
        let chars = chars.unwrap_or(0);
        let named = most(0, skills.len(), |count| {
            estimate_tokens(&by_folder(&skills[..count], chars)) <= room_for_names
        });
        let (named, rest) = skills.split_at(named.unwrap_or(0));
        let text = by_folder(named, chars);
        match rest.first() {
            None => Self::shortened(text, skills.len(), chars),
            Some(first) => Self::partial(&text, rest.len(), &first.path),
        }
    }

    fn shortened(text: String, count: usize, chars: usize) -> Self {
        let how = match chars {
            0 => "without descriptions".to_owned(),
            _ => format!("with descriptions of up to {} characters", grouped(chars)),
        };
        let detail = format!(
            "The prompt names all {} skills, {how}. Fewer skills, or a model with a larger window, leave room for more.",
            grouped(count)
        );
        Self {
            text: format!(
                "{text}\n[This list is shortened. search finds a skill by what it does.]"
            ),
            warnings: vec![Warning::new("skills_shortened", detail)],
        }
    }

    fn partial(text: &str, left_out: usize, first: &MemoryPath) -> Self {
        let left_out = grouped(left_out);
        let detail = format!(
            "{left_out} skills, from {first} on, are not named in the prompt, and the bot must look for them. Remove skills, or use a model with a larger window."
        );
        Self {
            text: format!(
                "{text}\n[{left_out} more are not listed. list_files with the path skills names them all, and search finds a skill by what it does.]"
            ),
            warnings: vec![Warning::new("skills_unlisted", detail)],
        }
    }
}

fn with_paths(skills: &[Listed], chars: usize) -> String {
    let line =
        |skill: &Listed| format!("- {}{} ({})", skill.name, skill.described(chars), skill.path);
    Vec::from_iter(skills.iter().map(line)).join("\n")
}

/// Skills of one folder share a heading that gives their paths.
fn by_folder(skills: &[Listed], chars: usize) -> String {
    let mut lines = Vec::new();
    for group in skills.chunk_by(|a, b| place(&a.path).0 == place(&b.path).0) {
        lines.push(format!("In {}NAME/SKILL.md:", place(&group[0].path).0));
        for skill in group {
            let folder = place(&skill.path).1;
            let alias =
                if skill.name == folder { String::new() } else { format!(" ({})", skill.name) };
            lines.push(format!("- {folder}{alias}{}", skill.described(chars)));
        }
    }
    lines.join("\n")
}

/// The largest number from `least` to `limit` that `fits`, given that smaller ones fit too.
fn most(least: usize, limit: usize, fits: impl Fn(usize) -> bool) -> Option<usize> {
    let candidates = Vec::from_iter(Some(least).filter(|least| fits(*least))?..=limit);
    candidates[..candidates.partition_point(|number| fits(*number))].last().copied()
}
