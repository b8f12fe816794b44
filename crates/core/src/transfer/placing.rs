//! Puts a source's files where Soulkeep expects them.

use std::collections::BTreeSet;

use super::{Fate, Files, Layout, Moved, Plan, Reason};
use crate::path::MemoryPath;
use crate::text::Document;
use crate::warning::Warning;
use crate::{layout, quota};

/// Files that other systems put into the prompt, and the file that carries each there now.
const JOINED: [(&str, &str); 2] = [("IDENTITY.md", "SOUL.md"), ("TOOLS.md", "AGENTS.md")];

impl Plan {
    pub(super) fn place(&mut self, files: Files) {
        let from = self.report.layout;
        let has_soul = files.keys().any(|path| path.folded() == "soul.md");
        let mut arrivals = Vec::new();
        for (path, bytes) in files {
            let to = match from.fate(&path, false) {
                Fate::Move(to) if to == "USER.md" && !self.pins_profile => {
                    MemoryPath::parse("private/owner/USER.md")
                }
                Fate::Move(to) => MemoryPath::parse(&to),
                Fate::Take if path == layout::persona() && !has_soul => Ok(layout::soul()),
                Fate::Take => Ok(path.clone()),
                Fate::Consult | Fate::Leave(_) | Fate::Bar(_) => continue,
            };
            match to {
                Ok(to) => arrivals.push((path, to, bytes)),
                Err(_) => self.report.skipped.push(Reason::BAD_NAME.about(path.as_str())),
            }
        }
        // A file that was in the old prompt has the first claim to its new place.
        arrivals.sort_by_key(|(path, to, _)| (path == to, !layout::is_usual_spelling(to)));
        let mut places = Places::default();
        for (path, to, bytes) in arrivals {
            // A memory root may hold two spellings of one name, and its export must come back whole.
            if !places.claim(if from == Layout::Soulkeep { to.to_string() } else { to.folded() }) {
                self.report.skipped.push(Reason::CLASH.about(path.as_str()));
                continue;
            }
            if path == to {
                self.report.taken.push(path);
            } else {
                self.report.moved.push(Moved { from: path, to: to.clone() });
            }
            self.files.insert(to, bytes);
        }
        if matches!(from, Layout::OpenClaw | Layout::Nanobot) {
            JOINED.into_iter().for_each(|(part, whole)| self.join(part, whole));
        }
        self.report.taken.sort();
    }

    /// `path` as the files already spell it.
    pub(super) fn spelling(&self, path: MemoryPath) -> MemoryPath {
        let folded = path.folded();
        self.files.keys().find(|known| known.folded() == folded).cloned().unwrap_or(path)
    }

    fn join(&mut self, part: &str, whole: &str) {
        let [from, to] = [part, whole].map(|name| self.spelling(MemoryPath::known(name)));
        let Some(part) = self.files.get(&from) else { return };
        let texts = [self.files.get(&to).map_or(&[][..], Vec::as_slice), part];
        let texts: Option<Vec<_>> =
            texts.iter().map(|bytes| Some(Document::decode(bytes)?.normalised())).collect();
        let joined = texts.map(|texts| format!("{}\n", texts.join("\n\n").trim()));
        let is_folder = self.files.keys().any(|path| *path != to && path.is_within(&to));
        let Some(joined) = joined.filter(|text| text.len() <= quota::FILE_BYTES && !is_folder)
        else {
            let detail = format!("{from} cannot be joined to {to}, so it is not in the prompt.");
            return self.report.flagged.push(Warning::about("not_in_prompt", &from, detail));
        };
        self.files.remove(&from);
        self.files.insert(to.clone(), joined.into_bytes());
        self.report.taken.retain(|path| *path != from);
        self.report.moved.push(Moved { from, to });
    }
}

/// An archive, unlike a disk, can name one place twice, or as both a file and a folder.
#[derive(Default)]
struct Places(BTreeSet<String>);

impl Places {
    fn claim(&mut self, path: String) -> bool {
        let folder = format!("{path}/");
        let is_folder =
            self.0.range(folder.clone()..).next().is_some_and(|next| next.starts_with(&folder));
        let below_a_file = path.match_indices('/').any(|(at, _)| self.0.contains(&path[..at]));
        !is_folder && !below_a_file && self.0.insert(path)
    }
}
