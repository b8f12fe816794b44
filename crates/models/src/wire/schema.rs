//! Tools' schemas as providers take them: Anthropic and OpenAI want a plain object at the top.

use std::{borrow::Cow, collections::BTreeMap};

use serde_json::{Value, json};

const REFUSED_AT_THE_TOP: [&str; 6] = ["anyOf", "oneOf", "allOf", "$ref", "not", "enum"];
/// References may form a cycle.
const MAX_SCHEMAS_VISITED: usize = 200;

#[derive(Default)]
struct Shape<'a> {
    /// Each property's schemas, one of which it must meet.
    properties: BTreeMap<&'a str, Vec<&'a Value>>,
    required: Vec<&'a str>,
    /// What each alternative requires.
    forms: Vec<Vec<&'a str>>,
}

/// Takes all that `schema` takes. The tool's own server still checks its arguments in full.
pub(super) fn portable(schema: &Value) -> Cow<'_, Value> {
    let is_refused = |fields: &&serde_json::Map<_, _>| {
        REFUSED_AT_THE_TOP.iter().any(|key| fields.contains_key(*key))
    };
    let Some(mut fields) = schema.as_object().filter(is_refused).cloned() else {
        return Cow::Borrowed(schema);
    };
    fields.retain(|key, _| !REFUSED_AT_THE_TOP.contains(&key.as_str()) && key != "required");
    let Shape { properties, required, forms } =
        Shape::of(schema, schema, &mut { MAX_SCHEMAS_VISITED });
    let property = |(name, schemas): (&str, Vec<&Value>)| match schemas[..] {
        [only] => (name.to_owned(), only.clone()),
        _ => (name.to_owned(), json!({"anyOf": schemas})),
    };
    let mut flat = Value::Object(fields);
    flat["type"] = json!("object");
    flat["properties"] = Value::Object(properties.into_iter().map(property).collect());
    if !required.is_empty() {
        flat["required"] = json!(required);
    }
    if forms.iter().any(|form| form.iter().any(|name| !required.contains(name))) {
        let forms: Vec<_> = forms.iter().map(|form| format!("({})", form.join(", "))).collect();
        let own = flat["description"].as_str().unwrap_or_default();
        flat["description"] = json!(format!("{own} Give {}.", forms.join(" or ")).trim_start());
    }
    Cow::Owned(flat)
}

impl<'a> Shape<'a> {
    fn of(schema: &'a Value, root: &'a Value, budget: &mut usize) -> Self {
        let Some(left) = budget.checked_sub(1) else { return Self::default() };
        *budget = left;
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let own = schema["properties"].as_object().into_iter().flatten();
        let mut shape = Self {
            properties: own.map(|(name, schema)| (name.as_str(), vec![schema])).collect(),
            required: list("required").filter_map(Value::as_str).collect(),
            forms: Vec::new(),
        };
        let referred = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
        for part in referred.into_iter().chain(list("allOf")) {
            shape.include(Self::of(part, root, budget));
        }
        for key in ["anyOf", "oneOf"] {
            shape.include(Self::either(
                list(key).map(|form| Self::of(form, root, budget)).collect(),
            ));
        }
        shape
    }

    fn include(&mut self, other: Self) {
        for (name, schemas) in other.properties {
            self.properties.entry(name).or_insert(schemas);
        }
        add_new(&mut self.required, other.required);
        add_new(&mut self.forms, other.forms);
    }

    fn either(forms: Vec<Self>) -> Self {
        let mut shape = Self::default();
        for (place, form) in forms.into_iter().enumerate() {
            for (name, schemas) in form.properties {
                add_new(shape.properties.entry(name).or_default(), schemas);
            }
            match place {
                0 => shape.required.clone_from(&form.required),
                _ => shape.required.retain(|name| form.required.contains(name)),
            }
            add_new(&mut shape.forms, vec![form.required]);
        }
        shape
    }
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alternatives_become_one_object_that_takes_them_all() {
        let by_id = json!({"properties": {"by": {"const": "id"}, "id": {"type": "integer"}}, "required": ["by", "id"]});
        let schema = json!({
            "$defs": {"id": by_id, "loop": {"$ref": "#/$defs/loop"}},
            "oneOf": [
                {"$ref": "#/$defs/id"},
                {"properties": {"by": {"const": "name"}, "name": {"type": "string"}}, "required": ["by", "name"]},
            ],
            "allOf": [{"properties": {"all": {}}}],
        });
        let flat = portable(&schema);
        let properties = json!({
            "all": {}, "by": {"anyOf": [{"const": "id"}, {"const": "name"}]},
            "id": {"type": "integer"}, "name": {"type": "string"},
        });
        let expected = json!({
            "$defs": schema["$defs"], "type": "object", "properties": properties, "required": ["by"],
            "description": "Give (by, id) or (by, name).",
        });
        assert_eq!(*flat, expected);
        assert!(matches!(portable(&flat), Cow::Borrowed(_)));
        let cycle = json!({"$ref": "#"});
        assert_eq!(*portable(&cycle), json!({"type": "object", "properties": {}}));
    }
}
