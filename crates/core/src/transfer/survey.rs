//! Finds the bots in a folder or an archive, and the files that each needs. Only names and
//! the other program's configuration are read.

use std::collections::HashSet;

use super::fate::is_packaging;
use super::{Fate, Layout, Reason, nanobot, services, skill_folders};
use crate::path::MemoryPath;
use crate::text::{excerpt, grouped};
use crate::warning::Warning;
use crate::{Invalid, quota};

/// How many folders may be wrapped around a bot.
const WRAPPERS: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    File {
        bytes: u64,
    },
    Folder,
    /// A link, a device or the like.
    Other,
}

/// A folder or an archive.
pub trait SourceTree {
    /// What lies directly in `folder`, which is empty or ends in a slash.
    fn list(&self, folder: &str) -> Result<Vec<(String, Entry)>, Invalid>;

    /// The file `name`, if it is a regular one of no more than a memory file's size.
    fn peek(&self, name: &str) -> Option<Vec<u8>>;
}

/// One bot on a input.
#[derive(Debug, Clone)]
pub struct Source {
    pub layout: Layout,
    /// Empty, or ends in a slash.
    pub root: String,
    /// Its name among the profiles of a Hermes home.
    pub profile: Option<String>,
    /// Each file to be read: its path from `root` or below `skills/`, its name on the input, and its size.
    pub wanted: Vec<(MemoryPath, String, u64)>,
    pub has_git_folder: bool,
    /// What stays behind, and where skills from other folders go.
    pub notes: Vec<Warning>,
}

/// An archive's name for an entry, with `/` between its parts and none at either end.
pub fn entry_name(raw: &[u8]) -> Result<String, Invalid> {
    // Windows writes names in its own code page, and does not say which.
    let name = str::from_utf8(raw)
        .map_or_else(|_| encoding_rs::GB18030.decode_without_bom_handling(raw).0, Into::into);
    let name = name.replace('\\', "/");
    let parts: Vec<_> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let has_drive =
        matches!(name.as_bytes(), [letter, b':', b'/', ..] if letter.is_ascii_alphabetic());
    if name.starts_with('/') || has_drive || parts.contains(&"..") {
        return Err(Invalid(format!(
            "the archive's entry {:?} leads out of its folder, so nothing of the archive is used",
            excerpt(&name, 80)
        )));
    }
    Ok(parts.join("/"))
}

/// The main bot first.
pub fn survey(input: &dyn SourceTree) -> Result<Vec<Source>, Invalid> {
    let (mut sources, mut outside) = (Vec::new(), Vec::new());
    if let Some((layout, root)) = find_root(input, &mut outside)? {
        // nanobot and OpenClaw keep their workspace beside their configuration.
        let around =
            root.strip_suffix("workspace/").filter(|home| home.is_empty() || home.ends_with('/'));
        let home = around.filter(|_| layout != Layout::Hermes).unwrap_or(&root);
        sources.push(Source::walk(input, layout, (&root, home), None)?);
        // OpenClaw's skills beside the workspace do come along.
        let came = |note: &Warning| {
            note.code == skill_folders::MOVED && note.path.as_deref() == Some("skills/")
        };
        if sources[0].notes.iter().any(came) {
            outside.retain(|note| note.path.as_deref() != Some("../skills"));
        }
        sources[0].notes.extend(outside);
        let profiles = format!("{root}profiles/");
        if layout == Layout::Hermes
            && input.list(&root)?.contains(&("profiles".into(), Entry::Folder))
        {
            for (name, entry) in input.list(&profiles)? {
                if entry == Entry::Other {
                    sources[0].notes.push(Reason::LINK.about(&format!("profiles/{name}")));
                } else if entry == Entry::Folder && !name.starts_with('.') {
                    sources.push(Source::walk(
                        input,
                        layout,
                        (&format!("{profiles}{name}/"), home),
                        Some(name),
                    )?);
                }
                if sources.len() > quota::IMPORTED_BOTS {
                    return Err(Invalid(format!(
                        "an import makes at most {} bots; import the profiles one by one",
                        quota::IMPORTED_BOTS
                    )));
                }
            }
        }
    }
    sources.retain(Source::holds_a_bot);
    if sources.is_empty() {
        return Err(Invalid("no bot was found: expected a Soulkeep or DeepSeekBot export, a Hermes home, a nanobot or OpenClaw workspace, or a folder with SOUL.md, MEMORY.md or skills/. Links are not followed".into()));
    }
    Ok(sources)
}

fn find_root(
    input: &dyn SourceTree,
    outside: &mut Vec<Warning>,
) -> Result<Option<(Layout, String)>, Invalid> {
    let (mut root, mut only_skills) = (String::new(), None);
    for _ in 0..=WRAPPERS {
        if let Some(layout) = recognise(input, &root)? {
            return Ok(Some((layout, root)));
        }
        let mut entries = input.list(&root)?;
        entries.retain(|(name, _)| !is_packaging(name));
        if entries.contains(&("skills".into(), Entry::Folder)) {
            only_skills = Some((root.clone(), outside.len()));
        }
        let Some(name) = inner_folder(input, &root, &entries)? else { break };
        let beside = entries.iter().filter(|(other, _)| other != name);
        outside.extend(beside.map(|(other, _)| Reason::OUTSIDE.about(&format!("../{other}"))));
        root = format!("{root}{name}/");
    }
    Ok(only_skills.map(|(root, noted)| {
        outside.truncate(noted);
        (Layout::Plain, root)
    }))
}

/// Which of the `entries` of a folder that is no bot leads to one.
fn inner_folder<'a>(
    input: &dyn SourceTree,
    root: &str,
    entries: &'a [(String, Entry)],
) -> Result<Option<&'a str>, Invalid> {
    let folders = entries.iter().filter(|(_, entry)| *entry == Entry::Folder);
    let mut folders = Vec::from_iter(folders.map(|(name, _)| name.as_str()));
    let holds = |name: &str, marks: &[&str]| {
        let inside = input.list(&format!("{root}{name}/")).unwrap_or_default();
        inside.iter().any(|(inner, _)| marks.contains(&inner.to_ascii_lowercase().as_str()))
    };
    if let ([only], 1) = (&folders[..], entries.len()) {
        // A wrapper may happen to be named `skills`.
        return Ok(
            Some(*only).filter(|name| *name != "skills" || holds(name, &["skills", ".soulkeep"]))
        );
    }
    let has_skills = folders.contains(&"skills");
    // A skill may bring a SOUL.md as a template.
    folders
        .retain(|name| *name != "skills" && (*name == "workspace" || !holds(name, &["skill.md"])));
    if folders.contains(&"workspace") {
        return Ok(Some("workspace"));
    }
    // A published backup has its README beside the bot's folder. Beside skills, a Soul alone is no bot.
    let holds_bot = |name: &&str| {
        holds(name, &["memories", "workspace"])
            || (holds(name, &["soul.md"])
                && (!has_skills || holds(name, &["skills", "config.yaml", "state.db"])))
    };
    match Vec::from_iter(folders.into_iter().filter(holds_bot))[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        ref several => Err(Invalid(format!(
            "there are several bots, in {:?}; import each folder by itself",
            excerpt(&several.join(", "), 200)
        ))),
    }
}

fn recognise(input: &dyn SourceTree, root: &str) -> Result<Option<Layout>, Invalid> {
    let mut names = Vec::new();
    for (name, entry) in input.list(root)? {
        if entry == Entry::Folder && [".soulkeep", "memory", "memories"].contains(&name.as_str()) {
            let inner = input.list(&format!("{root}{name}/"))?;
            names.extend(inner.into_iter().map(|(inner, _)| format!("{name}/{inner}")));
        }
        names.push(name.to_ascii_lowercase());
    }
    let any = |marks: &[&str]| names.iter().any(|name| marks.contains(&name.as_str()));
    // The other systems' marks are ordinary names in a root whose MEMORY.md is already in place.
    let in_place = any(&["memory.md"]);
    let marks = [
        (Layout::Soulkeep, any(&[super::MANIFEST])),
        (Layout::DeepSeekBot, any(&[".botharness"])),
        (
            Layout::Nanobot,
            any(&[nanobot::HISTORY, nanobot::CURSOR]) || (!in_place && any(&["memory/MEMORY.md"])),
        ),
        // Before the looser marks, as a home taken for anything else would give up its tokens.
        (Layout::Hermes, any(&["memories"]) && any(&["config.yaml", "state.db"])),
        (Layout::Hermes, !in_place && any(&["memories/MEMORY.md", "memories/USER.md"])),
        (Layout::OpenClaw, any(&["identity.md", "tools.md"])),
        (
            Layout::Hermes,
            !any(&["memory.md", "user.md", "workspace"])
                && any(&["config.yaml", "state.db", "profiles"]),
        ),
        (Layout::Plain, any(&["soul.md", "persona.md", "memory.md"])),
    ];
    Ok(marks.into_iter().find(|(_, found)| *found).map(|(layout, _)| layout))
}

impl Source {
    fn walk(
        input: &dyn SourceTree,
        layout: Layout,
        (root, home): (&str, &str),
        profile: Option<String>,
    ) -> Result<Self, Invalid> {
        let mut notes = services::left_behind(input, layout, root, home);
        let further = skill_folders::find(input, layout, (root, home), &mut notes);
        let (root, wanted) = (root.to_owned(), Vec::new());
        // Each folder's name on the input, and its path in the bot.
        let mut folders =
            Vec::from_iter(further.iter().map(|folder| (folder.from.clone(), folder.to.clone())));
        folders.push((root.clone(), String::new()));
        let mut source = Self { layout, root, profile, wanted, has_git_folder: false, notes };
        let mut seen = 0;
        while let Some((from, to)) = folders.pop() {
            for (name, entry) in input.list(&from)? {
                seen += 1;
                let inner = format!("{from}{name}/");
                if !further.iter().any(|folder| folder.from == inner) {
                    let next = source.sort(format!("{from}{name}"), format!("{to}{name}"), entry);
                    folders.extend(next.map(|to| (inner, to)));
                }
            }
            if seen > quota::ARCHIVE_ENTRIES {
                return Err(Invalid(format!(
                    "there are more than {} files and folders; remove what is not the bot's",
                    grouped(quota::ARCHIVE_ENTRIES)
                )));
            }
        }
        // A folder of skills may have been put where the source has one already.
        let mut paths = HashSet::new();
        for (path, ..) in
            Vec::from_iter(source.wanted.extract_if(.., |(path, ..)| !paths.insert(path.clone())))
        {
            source.notes.push(Reason::CLASH.about(path.as_str()));
        }
        Ok(source)
    }

    /// Returns the folder to look into next, if `name` is one.
    fn sort(&mut self, on_shelf: String, name: String, entry: Entry) -> Option<String> {
        let is_folder = entry == Entry::Folder;
        let shown = if is_folder { format!("{name}/") } else { name.clone() };
        self.has_git_folder |= shown == ".git/";
        let is_home = self.layout == Layout::Hermes && self.profile.is_none();
        if shown == ".git/" || (is_home && shown == "profiles/") {
            return None;
        }
        let Ok(path) = MemoryPath::parse(&name) else {
            let reason = if name == ".git" { Reason::LINK } else { Reason::BAD_NAME };
            self.notes.push(reason.about(&shown));
            return None;
        };
        let reason = match (self.layout.fate(&path, is_folder), entry) {
            (Fate::Leave(reason) | Fate::Bar(reason), _) => reason,
            (_, Entry::Other) => Reason::LINK,
            (_, Entry::Folder) => return Some(shown),
            (Fate::Take | Fate::Move(_), Entry::File { bytes })
                if bytes > quota::FILE_BYTES as u64 =>
            {
                Reason::TOO_LARGE
            }
            (_, Entry::File { bytes }) => {
                self.wanted.push((path, on_shelf, bytes));
                return None;
            }
        };
        self.notes.push(reason.about(&shown));
        None
    }

    fn holds_a_bot(&self) -> bool {
        self.layout == Layout::Soulkeep
            || self.wanted.iter().any(|(path, ..)| self.layout.fate(path, false) != Fate::Consult)
    }
}
