//! The fields between a skill's two `---` lines, which are often not quite YAML.

use serde_json::{Map, Value};

use crate::text::yaml;

/// Longer front matter is only read line by line.
const YAML_BYTES: usize = 16 << 10;

const KNOWN: [&str; 5] = ["name", "description", "summary", "always", "metadata"];

/// The fields, and the text after them.
pub fn split(text: &str) -> (Value, &str) {
    let Some((front, body)) = delimited(text) else { return (Value::Null, text) };
    let parsed = Some(front).filter(|front| front.len() <= YAML_BYTES).and_then(yaml);
    let fields = match parsed {
        Some(Value::Object(fields)) => as_written(fields, front),
        _ => by_line(front),
    };
    let is_known = |key: &String| KNOWN.contains(&key.to_lowercase().as_str());
    let is_prose = fields.is_empty() || (body.trim().is_empty() && !fields.keys().any(is_known));
    if is_prose && !front.trim().is_empty() {
        // It was prose between two rules.
        return (Value::Null, text);
    }
    (fields.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect(), body)
}

/// To YAML, `no` is false and `007` is seven.
fn as_written(mut fields: Map<String, Value>, front: &str) -> Map<String, Value> {
    for (key, value) in
        fields.iter_mut().filter(|(_, value)| value.is_boolean() || value.is_number())
    {
        let written =
            front.lines().rev().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        let word = written.and_then(|rest| rest.split_whitespace().next());
        if let Some(word) = word.filter(|_| !key.eq_ignore_ascii_case("always")) {
            *value = word.into();
        }
    }
    fields
}

fn delimited(text: &str) -> Option<(&str, &str)> {
    let is_rule =
        |line: &str| line.starts_with("---") && line.trim_end().bytes().all(|b| b == b'-');
    let text = text.trim_start();
    // Licence headers and generators put a comment first.
    let after_comment = text.strip_prefix("<!--").and_then(|rest| rest.split_once("-->"));
    let text = after_comment.map_or(text, |(_, rest)| rest.trim_start());
    let (_, rest) = text.split_once('\n').filter(|(first, _)| is_rule(first))?;
    let mut at = 0;
    for line in rest.split_inclusive('\n') {
        if is_rule(line) || line.trim_end() == "..." {
            return Some((&rest[..at], &rest[at + line.len()..]));
        }
        at += line.len();
    }
    // Never closed, it ends with its paragraph.
    Some(rest.split_once("\n\n").unwrap_or((rest, "")))
}

/// Each `key: value` at the margin, with the lines that follow it.
fn by_line(front: &str) -> Map<String, Value> {
    let is_key = |key: &str| {
        key.starts_with(|c: char| c.is_ascii_alphabetic())
            && key.trim_end().chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let mut fields: Vec<(&str, String)> = Vec::new();
    for line in front.lines() {
        match (line.split_once([':', '：']).filter(|(key, _)| is_key(key)), fields.last_mut()) {
            (Some((key, value)), _) => fields.push((key.trim_end(), value.to_owned())),
            (None, Some((_, value))) => value.extend(["\n", line]),
            (None, None) => {}
        }
    }
    fields.into_iter().map(|(key, value)| (key.to_owned(), loose_value(key, &value))).collect()
}

fn loose_value(key: &str, raw: &str) -> Value {
    if key == "metadata"
        && raw.len() <= YAML_BYTES
        && let Some(table) = yaml(raw)
    {
        return table;
    }
    let raw = raw.trim();
    let block = raw.strip_prefix(['|', '>']).map(|rest| rest.trim_start_matches(['-', '+']));
    let quoted =
        ['"', '\''].into_iter().find_map(|mark| raw.strip_prefix(mark)?.strip_suffix(mark));
    block.or(quoted).unwrap_or(raw).into()
}
