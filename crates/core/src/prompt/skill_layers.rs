//! The bodies of always-on skills, and the index of all skills.

use super::Tier;
use super::draft::Draft;
use crate::path::MemoryPath;
use crate::pinned::readable;
use crate::quota;
use crate::scan::Clearance;
use crate::skills::index::{Index, Listed};
use crate::skills::{self, Skill};

/// With less room than this, a cut body says nothing useful.
const SMALLEST_BODY: usize = 500;

impl Draft<'_> {
    pub fn skill_layers(&mut self) {
        let (mut bodies, mut listed, mut room) =
            (Vec::new(), Vec::new(), self.from.instruction_cap);
        let paths = skills::paths(self.from.tree).filter(|path| self.from.rights.may_read(path));
        for (position, path) in Vec::from_iter(paths).into_iter().enumerate() {
            let (entry, body) = match position < quota::SKILLS_READ {
                true => self.skill(path, room),
                false => self.unread_skill(path, ""),
            };
            room = room.saturating_sub(body.chars().count());
            bodies.extend(Some(body).filter(|body| !body.is_empty()));
            listed.push(entry);
        }
        self.titled(
            "always_on_skills",
            Tier::Context,
            "Skills that always apply",
            &bodies.join("\n\n"),
        );
        if !self.from.has_tools {
            return;
        }
        let Index { text, warnings } = Index::of(listed, self.from.window);
        self.snapshot.warnings.extend(warnings);
        self.titled(
            "skills_index",
            Tier::Context,
            "Skills: read one's file before you use it",
            &text,
        );
    }

    /// A skill's entry in the index, and its body if that belongs in the prompt.
    fn skill(&mut self, path: &MemoryPath, body_room: usize) -> (Listed, String) {
        let (text, warning) = readable(path, self.from.tree.content(path).unwrap_or_default());
        let skill = Skill::read(path, &text);
        let clearance = self.from.screening.clear_skill(&skill, &text);
        self.snapshot.warnings.extend(warning.or(skill.warning()));
        self.snapshot.warnings.extend(clearance.warning(path));
        if let Clearance::Withheld(_) = clearance {
            return self.unread_skill(path, Listed::WITHHELD);
        }
        let body = match skill.always && !skills::has_flagged_path(path) {
            true if body_room >= SMALLEST_BODY => {
                let front = text.trim_end().chars().count() - skill.body.chars().count();
                format!("### {}\n{}", skill.name, self.capped(path, &skill.body, front, body_room))
            }
            true => {
                self.warn("cut", path, format!("{path} is only listed, as other always-on skills fill the bot's instruction_cap. Shorten them or raise it."));
                String::new()
            }
            false => String::new(),
        };
        let source = format!("- {}: {} ({path})\n{body}", skill.name, skill.description);
        self.snapshot.sources.record(path, source);
        (skill.into(), body)
    }

    fn unread_skill(&mut self, path: &MemoryPath, remark: &str) -> (Listed, String) {
        self.snapshot.sources.record(path, remark);
        (Listed::unread(path, remark), String::new())
    }
}
