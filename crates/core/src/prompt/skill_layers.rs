//! The bodies of always-on skills, and a bounded index of all skills.

use super::Tier;
use super::draft::Draft;
use crate::path::MemoryPath;
use crate::quota;
use crate::skills::{self, Skill};
use crate::text::grouped;
use crate::warning::Warning;

/// With less room than this, a cut body says nothing useful.
const SMALLEST_BODY: usize = 500;

impl Draft<'_> {
    pub fn skill_layers(&mut self) {
        let paths: Vec<&MemoryPath> = skills::paths(self.from.tree).collect();
        let (mut bodies, mut index) = (Vec::new(), Vec::new());
        let (mut body_room, mut index_room) = (self.from.instruction_cap, quota::SKILL_INDEX_CHARS);
        let mut unlisted = paths.len().saturating_sub(quota::SKILLS_READ);
        for path in paths.into_iter().take(quota::SKILLS_READ) {
            let Some((mut line, body)) = self.skill(path, body_room) else { continue };
            body_room = body_room.saturating_sub(body.chars().count());
            match index_room.checked_sub(line.chars().count() + 1) {
                Some(left) => index_room = left,
                None => (unlisted, line) = (unlisted + 1, String::new()),
            }
            self.snapshot.sources.record(path, format!("{line}\n{body}"));
            bodies.extend(Some(body).filter(|body| !body.is_empty()));
            index.extend(Some(line).filter(|line| !line.is_empty()));
        }
        if unlisted > 0 {
            index.push(format!(
                "[{unlisted} more are not listed. list_files shows all of skills/.]"
            ));
            let detail = format!(
                "{unlisted} skills are left out of the index, which holds {} characters. Shorten descriptions or remove skills.",
                grouped(quota::SKILL_INDEX_CHARS)
            );
            self.snapshot.warnings.push(Warning::new("skills_unlisted", detail));
        }
        self.titled(
            "always_on_skills",
            Tier::Context,
            "Skills that always apply",
            &bodies.join("\n\n"),
        );
        self.titled(
            "skills_index",
            Tier::Context,
            "Skills: read one's file before you use it",
            &index.join("\n"),
        );
    }

    /// A skill's line in the index, and its body if that belongs in the prompt.
    fn skill(&mut self, path: &MemoryPath, body_room: usize) -> Option<(String, String)> {
        let file = self.admit(path)?;
        if file.withheld {
            return Some((format!("- {}", file.text), String::new()));
        }
        let skill = Skill::parse(&file.text)
            .map_err(|why| {
                self.warn("broken_skill", path, format!("{path} is skipped: {why}. Correct it."))
            })
            .ok()?;
        let body = match skill.always {
            true if body_room >= SMALLEST_BODY => {
                let front = file.text.trim_end().chars().count() - skill.body.chars().count();
                format!("### {}\n{}", skill.name, self.capped(path, &skill.body, front, body_room))
            }
            true => {
                self.warn("cut", path, format!("{path} is only listed, as other always-on skills fill the bot's instruction_cap. Shorten them or raise it."));
                String::new()
            }
            false => String::new(),
        };
        Some((format!("- {}: {} ({path})", skill.name, skill.description), body))
    }
}
