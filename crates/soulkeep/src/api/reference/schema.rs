//! A JSON Schema in words and tables. A reference is a link, so no cycle is ever followed.

use maud::{Markup, html};
use serde_json::Value;

const BOUNDS: [(&str, &str); 9] = [
    ("format", ""),
    ("minimum", "at least "),
    ("maximum", "at most "),
    ("minLength", "length at least "),
    ("maxLength", "length at most "),
    ("minItems", "items at least "),
    ("maxItems", "items at most "),
    ("pattern", "matching "),
    ("default", "default "),
];

pub fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Paragraphs, with what stands between backticks as code.
pub fn prose(text: &Value) -> Markup {
    html! {
        @for paragraph in word(text).split("\n\n").filter(|it| !it.trim().is_empty()) {
            p { @for (n, part) in paragraph.split('`').enumerate() {
                @if n % 2 == 1 { code { (part) } } @else { (part) }
            } }
        }
    }
}

/// In full: an object's fields, and otherwise its kind.
pub fn shape(schema: &Value) -> Markup {
    if !schema["properties"].is_object() {
        return kind(schema);
    }
    let is_required = |name: &str| items(&schema["required"]).iter().any(|it| it == name);
    html! {
        table { @for (name, field) in entries(&schema["properties"]) {
            tr {
                th scope="row" {
                    code { (name) }
                    @if is_required(name) { " " span.tag { "required" } }
                }
                td { (kind(field)) (prose(description(field))) }
            }
        } }
    }
}

/// In brief. The fields of an object that has no name of its own are folded.
pub fn kind(schema: &Value) -> Markup {
    if let Some((_, name)) = word(&schema["$ref"]).rsplit_once('/') {
        return html! { a href={ "#schema-" (name) } { (name) } };
    }
    if let Some(parts) = schema["allOf"].as_array() {
        return joined(parts.iter().map(shape), " with ");
    }
    if let Some(choices) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        return joined(choices.iter().map(kind), " or ");
    }
    if let Some(values) = schema["enum"].as_array() {
        return joined(values.iter().map(|value| html! { code { (value) } }), " or ");
    }
    if schema["properties"].is_object() {
        return html! { details { summary { "object" } (shape(schema)) } };
    }
    let types = match &schema["type"] {
        Value::Array(types) => types.as_slice(),
        one => std::slice::from_ref(one),
    };
    let values = &schema["additionalProperties"];
    let named = types.iter().map(|name| match word(name) {
        "" => html! { "any" },
        "array" => html! { "list of " (kind(&schema["items"])) },
        "object" if values.is_object() => html! { "map of " (kind(values)) },
        name => html! { (name) },
    });
    let bounds = BOUNDS.iter().filter_map(|(field, label)| {
        let bound = schema.get(field)?;
        Some(format!("{label}{}", bound.as_str().map_or_else(|| bound.to_string(), str::to_owned)))
    });
    let bounds = bounds.collect::<Vec<_>>().join(", ");
    html! {
        (joined(named, " or "))
        @if !bounds.is_empty() { " " span.faint { "(" (bounds) ")" } }
    }
}

/// An optional reference carries its description inside its choices.
fn description(field: &Value) -> &Value {
    let mut candidates = [field].into_iter().chain(items(&field["oneOf"]));
    candidates.find_map(|schema| schema.get("description")).unwrap_or(&Value::Null)
}

fn joined(parts: impl Iterator<Item = Markup>, separator: &str) -> Markup {
    html! { @for (n, part) in parts.enumerate() { @if n > 0 { (separator) } (part) } }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_stays_text() {
        let shown = prose(&json!("<b> and `<i>`")).into_string();
        assert_eq!(shown, "<p>&lt;b&gt; and <code>&lt;i&gt;</code></p>");
    }

    #[test]
    fn a_nullable_list_links_to_its_items() {
        let schema =
            json!({"type": ["array", "null"], "items": {"$ref": "#/components/schemas/Key"}});
        assert_eq!(
            kind(&schema).into_string(),
            r##"list of <a href="#schema-Key">Key</a> or null"##
        );
    }
}
