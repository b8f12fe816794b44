//! What becomes of a source's skills.

use super::{ImportRules, Layout, Moved, Plan};
use crate::path::MemoryPath;
use crate::pinned::readable;
use crate::scan::fingerprint;
use crate::skills::index::{Index, Listed};
use crate::skills::{Skill, is_skill, is_skill_file, place};
use crate::text::grouped;
use crate::warning::Warning;

const SCRIPTS: [&str; 7] = [".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".ps1"];

impl Plan {
    /// Each with its file's text.
    pub(super) fn skills(&self) -> impl Iterator<Item = (Skill, String)> {
        self.files.iter().filter(|(path, _)| is_skill(path)).map(|(path, bytes)| {
            let text = readable(path, bytes).0;
            (Skill::read(path, &text), text)
        })
    }

    /// Skills that were switched off keep their files, and stay out of the prompt.
    pub(super) fn shelve_disabled_skills(&mut self) {
        let is_off = |skill: &Skill| {
            self.disabled_skills
                .iter()
                .any(|name| *name == skill.name || name == place(&skill.path).1)
        };
        let off = self.skills().filter(|(skill, _)| is_off(skill)).map(|(skill, _)| skill.path);
        for from in Vec::from_iter(off) {
            let to = MemoryPath::parse(&format!("{from}.disabled"));
            let Some(to) = to.ok().filter(|to| !self.files.keys().any(|path| path.is_within(to)))
            else {
                continue;
            };
            let bytes = self.files.remove(&from).unwrap_or_default();
            self.files.insert(to.clone(), bytes);
            let detail = format!(
                "{from} was disabled, so it is not listed. Rename {} to use it.",
                to.file_name()
            );
            self.report.flagged.push(Warning::about("skill_disabled", &from, detail));
            self.report.taken.retain(|path| *path != from);
            self.report.moved.push(Moved { from, to });
        }
    }

    /// After the scan, which decides what is withheld.
    pub(super) fn report_on_skills(&mut self, rules: ImportRules) {
        let (mut notes, mut listed) = (Vec::new(), Vec::new());
        for (skill, text) in self.skills() {
            notes.extend(skill.warning());
            listed.push(match !rules.trust && self.flagged.contains(&fingerprint(&text)) {
                true => Listed::unread(&skill.path, Listed::WITHHELD),
                false => skill.into(),
            });
        }
        notes.extend(Index::of(listed, rules.window).warnings);
        if self.report.layout != Layout::Soulkeep {
            let strays =
                self.files.keys().filter(|path| is_skill_file(path.file_name()) && !is_skill(path));
            notes.extend(strays.map(|path| {
                let detail = format!("{path} is not listed as a skill where it lies. Move its folder into skills/ to use it.");
                Warning::about("not_in_prompt", path, detail)
            }));
            notes.extend(self.scripts());
        }
        self.report.flagged.append(&mut notes);
    }

    fn scripts(&self) -> Option<Warning> {
        let paths = self.files.keys().map(MemoryPath::as_str);
        let is_script = |path: &&str| {
            path.starts_with("skills/") && SCRIPTS.iter().any(|end| path.ends_with(end))
        };
        let count = Some(paths.filter(is_script).count()).filter(|count| *count > 0)?;
        let detail = format!(
            "Scripts among the skills: {}. The bot can read them, but has no shell to run them or any command.",
            grouped(count)
        );
        Some(Warning::new("scripts_not_run", detail))
    }
}
