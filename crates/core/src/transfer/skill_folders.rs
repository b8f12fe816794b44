//! Folders outside `skills/` from which the other program loads skills too.

use super::fate::shown;
use super::services::configuration;
use super::{Entry, Layout, SourceTree, hermes, is_credential};
use crate::skills::is_skill_file;
use crate::warning::Warning;

/// The code of the note that says where such a folder went.
pub(super) const MOVED: &str = "skills_moved";
const MOST_FOLDERS: usize = 32;
/// How many folders are opened to see whether one holds skills.
const MOST_LOOKS: usize = 200;

/// What a Hermes home keeps for other ends.
const OWN_FOLDERS: [&str; 7] =
    ["memories", "sessions", "cron", "logs", "cache", "credentials", "secrets"];

pub(super) struct SkillFolder {
    /// Its name on the input, with the last slash.
    pub from: String,
    /// Its path in the new bot, with the last slash.
    pub to: String,
}

/// `home` is `root`, or the folder around a workspace or a Hermes profile.
pub(super) fn find(
    input: &dyn SourceTree,
    layout: Layout,
    (root, home): (&str, &str),
    notes: &mut Vec<Warning>,
) -> Vec<SkillFolder> {
    let folders = match layout {
        Layout::Hermes => external(input, root, home, notes),
        Layout::OpenClaw => {
            let usual = [format!("{root}.agents/skills/"), format!("{home}skills/")];
            usual.into_iter().filter(|folder| holds_skills(input, folder)).collect()
        }
        _ => Vec::new(),
    };
    let mut found: Vec<SkillFolder> = Vec::new();
    for from in folders {
        let is_taken = from.starts_with(&format!("{root}skills/"))
            || found.iter().any(|other| from.starts_with(&other.from));
        if is_taken {
            continue;
        }
        let inside = from.strip_prefix(root).or(from.strip_prefix(home)).unwrap_or(&from);
        let parts = inside.split('/').map(|part| part.trim_start_matches('.'));
        let name = Vec::from_iter(parts.filter(|part| !matches!(*part, "" | "skills"))).join("-");
        let to = format!("skills/{}/", if name.is_empty() { "shared" } else { &name });
        let detail = shown(&format!("The skills of {inside} are now in {to}."));
        notes.push(Warning::about(MOVED, &shown(inside), detail));
        found.push(SkillFolder { from, to });
    }
    found
}

/// Those of Hermes's `skills.external_dirs` that lie in its home.
fn external(
    input: &dyn SourceTree,
    root: &str,
    home: &str,
    notes: &mut Vec<Warning>,
) -> Vec<String> {
    let config = configuration(input, &format!("{root}{}", hermes::CONFIG)).unwrap_or_default();
    let mut folders = Vec::new();
    for (position, dir) in hermes::names(&config["skills"]["external_dirs"]).iter().enumerate() {
        let mut places = readings(dir, root, home).into_iter().filter(|_| position < MOST_FOLDERS);
        match places.find(|folder| holds_skills(input, folder)) {
            Some(folder) => folders.push(folder),
            None => {
                let dir = shown(dir);
                let detail = format!(
                    "The skills of {dir}, from skills.external_dirs, are skipped: it is no folder of skills inside the home. Copy them into skills/."
                );
                notes.push(Warning::about("external_skills", &dir, detail));
            }
        }
    }
    folders
}

/// The names on the input that `dir` may mean. The home has usually moved since it was written.
fn readings(dir: &str, root: &str, home: &str) -> Vec<String> {
    let dir = dir.replace('\\', "/");
    let parts = Vec::from_iter(dir.split('/').filter(|part| !matches!(*part, "" | ".")).take(64));
    let below = |base: &str, parts: &[&str]| {
        let mut path = Vec::from_iter(base.split_terminator('/'));
        for part in parts {
            match *part {
                ".." => drop(path.pop()?),
                part if is_credential(part) || part == ".git" => return None,
                part => path.push(part),
            }
        }
        let path = format!("{}/", path.join("/"));
        // The whole of a home or a profile would bring its state along.
        let inside = path.strip_prefix(home)?;
        let is_profile = inside.starts_with("profiles/") && inside.matches('/').count() <= 2;
        let top = inside.split('/').nth(if inside.starts_with("profiles/") { 2 } else { 0 });
        let is_known = top.is_some_and(|top| OWN_FOLDERS.contains(&top));
        (!matches!(inside, "" | "/") && !is_profile && !is_known).then_some(path)
    };
    let first = parts.first().copied().unwrap_or_default();
    let places = match parts.iter().rposition(|part| *part == ".hermes") {
        Some(at) => vec![below(home, &parts[at + 1..])],
        None if first.contains("HERMES_HOME") => vec![below(root, &parts[1..])],
        None if first.starts_with(['~', '$', '%']) => Vec::new(),
        // A home of another name shows only by what it holds. Any folder may end in `skills`.
        None if dir.starts_with('/') || first.ends_with(':') => {
            let ends = (1..parts.len()).map(|at| &parts[at..]).filter(|end| *end != ["skills"]);
            ends.map(|end| below(home, end)).collect()
        }
        None => vec![below(root, &parts)],
    };
    places.into_iter().flatten().collect()
}

fn holds_skills(input: &dyn SourceTree, folder: &str) -> bool {
    let mut folders = Vec::from_iter(is_folder(input, folder).then(|| folder.to_owned()));
    for next in 0..MOST_LOOKS {
        let Some(folder) = folders.get(next).cloned() else { break };
        for (name, entry) in input.list(&folder).unwrap_or_default() {
            match entry {
                Entry::File { .. } if is_skill_file(&name) => return true,
                Entry::Folder => folders.push(format!("{folder}{name}/")),
                _ => {}
            }
        }
    }
    false
}

/// Goes down from the top, so that no link on the way is followed.
fn is_folder(input: &dyn SourceTree, folder: &str) -> bool {
    let mut start = 0;
    folder.match_indices('/').all(|(slash, _)| {
        let (parent, name) = (&folder[..start], &folder[start..slash]);
        start = slash + 1;
        input.list(parent).is_ok_and(|entries| entries.contains(&(name.to_owned(), Entry::Folder)))
    })
}
