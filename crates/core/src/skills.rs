//! Skills: `skills/**/SKILL.md`, each opening with YAML front matter.

use serde_json::Value;

use crate::names::Slug;
use crate::path::MemoryPath;
use crate::text::excerpt;
use crate::tree::Tree;

const DESCRIPTION_CHARS: usize = 1024;
const FRONT_MATTER_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skill {
    pub name: Slug,
    /// On one line.
    pub description: String,
    /// Its body is in every prompt.
    pub always: bool,
    pub body: String,
}

pub fn is_skill(path: &MemoryPath) -> bool {
    let folded = path.folded();
    folded.starts_with("skills/") && folded.ends_with("/skill.md")
}

pub fn paths(tree: &Tree) -> impl Iterator<Item = &MemoryPath> {
    tree.below("skills").map(|entry| &entry.path).filter(|path| is_skill(path))
}

impl Skill {
    /// From normalised text. The error says what is broken.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut lines = text.trim_start().split_inclusive('\n');
        if lines.next().map(str::trim_end) != Some("---") {
            return Err("it does not start with front matter between two --- lines".into());
        }
        let lines: Vec<&str> = lines.collect();
        let end = lines
            .iter()
            .position(|line| line.trim_end() == "---")
            .ok_or("its front matter has no closing --- line")?;
        let front = Some(lines[..end].concat())
            .filter(|front| front.len() <= FRONT_MATTER_BYTES)
            .ok_or("its front matter is over 16 KiB")?;
        let front: Value = serde_saphyr::from_str(&front).map_err(|error| {
            format!(
                "its front matter is not YAML (a value that holds a colon needs quotes): {}",
                excerpt(error.to_string().lines().next().unwrap_or_default(), 160)
            )
        })?;

        let field = |name: &str| match &front[name] {
            Value::String(text) if !text.trim().is_empty() && !text.contains('\0') => {
                Ok(text.trim().to_owned())
            }
            Value::Number(number) => Ok(number.to_string()),
            _ => Err(format!("its front matter has no {name}")),
        };
        let name =
            Slug::parse(&field("name")?).map_err(|why| format!("its name is not valid: {why}"))?;
        let description = field("description")?;
        if description.chars().count() > DESCRIPTION_CHARS {
            return Err(format!("its description is over {DESCRIPTION_CHARS} characters"));
        }
        let always = front["always"] == true || marks_always(&front["metadata"], 3);
        Ok(Self {
            name,
            description: excerpt(&description, DESCRIPTION_CHARS),
            always,
            body: lines[end + 1..].concat().trim().to_owned(),
        })
    }
}

/// Other systems nest the mark under their own name, and some write the whole as a JSON string.
fn marks_always(metadata: &Value, depth: u8) -> bool {
    match metadata {
        _ if depth == 0 => false,
        Value::Object(fields) => {
            metadata["always"] == true
                || fields.values().any(|inner| marks_always(inner, depth - 1))
        }
        Value::String(json) => {
            serde_json::from_str(json).is_ok_and(|inner| marks_always(&inner, depth - 1))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(front: &str) -> Result<Skill, String> {
        Skill::parse(&format!("---\n{front}\n---\n\n先温杯。\n---\n再注水。"))
    }

    #[test]
    fn reads_quoted_and_folded_descriptions() {
        for description in ["\"泡茶: 步骤\"", ">-\n  泡茶:\n  步骤", "|\n  泡茶:\n  步骤"]
        {
            let skill = parse(&format!("name: brew\ndescription: {description}")).unwrap();
            assert_eq!((skill.description.as_str(), skill.always), ("泡茶: 步骤", false));
            assert_eq!(skill.body, "先温杯。\n---\n再注水。");
        }
    }

    #[test]
    fn finds_the_always_mark_wherever_it_is_put() {
        for mark in [
            "always: true",
            "metadata:\n  always: true",
            r#"metadata: {"nanobot":{"always":true}}"#,
            r#"metadata: '{"nanobot":{"always":true}}'"#,
        ] {
            assert!(parse(&format!("name: a\ndescription: b\n{mark}")).unwrap().always, "{mark}");
        }
    }

    #[test]
    fn says_what_is_broken() {
        assert!(Skill::parse("# Brew").unwrap_err().contains("front matter"));
        assert!(parse("name: [a").unwrap_err().contains("YAML"));
        assert!(parse("name: a").unwrap_err().contains("description"));
        assert!(parse("- a").unwrap_err().contains("name"));
        assert!(parse("name: Not A Slug\ndescription: b").unwrap_err().contains("name"));
    }
}
