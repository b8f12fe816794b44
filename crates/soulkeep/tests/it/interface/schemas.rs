//! Routes and fields, from OpenAPI and JSON Schema. A field goes by its place in the JSON, so
//! renaming or splitting a schema changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Interface, REQUIRED};
use crate::world::text;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    /// It may come to take more.
    Request,
    /// It may come to promise more.
    Response,
}

pub fn add_routes(interface: &mut Interface, spec: &Value) {
    for (path, operations) in entries(&spec["paths"]) {
        for (method, operation) in entries(operations) {
            let route = format!("{} {path}", method.to_uppercase());
            interface.add_name(&route);
            let mut add = |name: String, direction, schema: &Value, is_required: bool| {
                add_schema(interface, &name, direction, schema, spec);
                interface.add(name, is_required.then_some(REQUIRED));
            };
            for parameter in list(&operation["parameters"]).iter().filter(|it| it["in"] != "path") {
                let name =
                    format!("{route} {}:{}", text(&parameter["in"]), text(&parameter["name"]));
                add(name, Direction::Request, &parameter["schema"], parameter["required"] == true);
            }
            let body = &operation["requestBody"];
            for (media, content) in entries(&body["content"]) {
                let name = format!("{route} body {}", short(media));
                add(name, Direction::Request, &content["schema"], false);
            }
            if body.is_object() {
                interface
                    .add(format!("{route} body"), (body["required"] == true).then_some(REQUIRED));
            }
            for (status, response) in entries(&operation["responses"]) {
                // All routes fail alike.
                let name =
                    if status == "default" { "error".into() } else { format!("{route} {status}") };
                interface.add(&name, entries(&response["headers"]).map(|(header, _)| header));
                for (media, content) in entries(&response["content"]) {
                    let name = format!("{name} {}", short(media));
                    add_schema(interface, &name, Direction::Response, &content["schema"], spec);
                }
            }
        }
    }
}

/// `document` is what references point into.
pub fn add_schema(
    interface: &mut Interface,
    name: &str,
    direction: Direction,
    schema: &Value,
    document: &Value,
) {
    Shape::of(schema, document, &[]).add_to(interface, name, direction);
}

/// A schema with its references followed and its alternatives merged.
#[derive(Default)]
struct Shape {
    types: BTreeSet<String>,
    values: BTreeSet<String>,
    /// By what each adds to a name: `.field`, `.*` or `[]`.
    parts: BTreeMap<String, Shape>,
    /// The fields that every object has. `None` if it is never an object.
    required: Option<BTreeSet<String>>,
}

impl Shape {
    fn of(schema: &Value, document: &Value, within: &[&str]) -> Self {
        if let Some(reference) = schema["$ref"].as_str() {
            if within.contains(&reference) {
                return Self::default();
            }
            let target = document.pointer(&reference[1..]).expect(reference);
            return Self::of(target, document, &[within, &[reference]].concat());
        }
        let of = |schema| Self::of(schema, document, within);
        let mut shape = Self::default();
        let types = list(&schema["type"]).iter().chain([&schema["type"]]);
        shape.types.extend(types.filter_map(Value::as_str).map(String::from));
        shape
            .values
            .extend(list(&schema["enum"]).iter().chain(schema.get("const")).map(Value::to_string));
        shape
            .parts
            .extend(entries(&schema["properties"]).map(|(name, it)| (format!(".{name}"), of(it))));
        for (keyword, part) in [("items", "[]"), ("additionalProperties", ".*")] {
            if schema[keyword].is_object() {
                shape.parts.insert(part.to_owned(), of(&schema[keyword]));
            }
        }
        if shape.types.contains("object") {
            let required = list(&schema["required"]).iter().map(|name| format!(".{}", text(name)));
            shape.required = Some(required.collect());
        }
        let alternatives = list(&schema["oneOf"]).iter().chain(list(&schema["anyOf"])).map(of);
        let either = alternatives.fold(Self::default(), |a, b| a.merge(b, false));
        list(&schema["allOf"]).iter().map(of).chain([either]).fold(shape, |a, b| a.merge(b, true))
    }

    /// A value has both shapes, or else one of them.
    fn merge(mut self, other: Self, has_both: bool) -> Self {
        self.types.extend(other.types);
        self.values.extend(other.values);
        for (name, part) in other.parts {
            let merged = self.parts.remove(&name).unwrap_or_default().merge(part, has_both);
            self.parts.insert(name, merged);
        }
        self.required = match (self.required, other.required) {
            (Some(a), Some(b)) => Some(if has_both { &a | &b } else { &a & &b }),
            (a, b) => a.or(b),
        };
        self
    }

    fn add_to(mut self, interface: &mut Interface, name: &str, direction: Direction) {
        let mut given = REQUIRED;
        if direction == Direction::Response {
            given = "always";
            let is_never_null = !self.types.remove("null") && !self.types.is_empty();
            // As one trait, so that a further type is a loss.
            let types = Vec::from_iter(std::mem::take(&mut self.types)).join("|");
            self.types.extend(Some(types).filter(|types| !types.is_empty()));
            self.types.extend(is_never_null.then(|| "not-null".to_owned()));
        }
        interface.add(name, self.types.iter().chain(&self.values));
        for (part, shape) in self.parts {
            let is_required = self.required.as_ref().is_some_and(|all| all.contains(&part));
            let name = format!("{name}{part}");
            shape.add_to(interface, &name, direction);
            interface.add(name, is_required.then_some(given));
        }
    }
}

fn short(media: &str) -> &str {
    media.trim_start_matches("application/")
}

pub fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub fn list(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// The breaks of a small document in which the value at `pointer` gains or replaces `fields`.
fn breaks_after(pointer: &str, fields: Value) -> Vec<String> {
    let content =
        |name| json!({"content": {"application/json": {"schema": {"$ref": format!("#/{name}")}}}});
    let fields_of_both =
        json!({"id": {"type": "string"}, "kind": {"type": "string", "enum": ["a", "b"]}});
    let object = json!({"type": "object", "required": ["id"], "properties": fields_of_both});
    let operation = json!({"requestBody": content("in"), "responses": {"200": content("out")}});
    let old = json!({"paths": {"/x": {"post": operation}}, "in": object, "out": object});
    let mut new = old.clone();
    let changed = new.pointer_mut(pointer).unwrap().as_object_mut().unwrap();
    changed.extend(fields.as_object().unwrap().clone());
    let [old, new] = [old, new].map(|spec| {
        let mut interface = Interface::default();
        add_routes(&mut interface, &spec);
        Interface::parse(&interface.to_string())
    });
    old.breaks(&new)
}

#[test]
fn what_a_program_relies_on_cannot_be_taken_away() {
    let query = json!({"parameters": [{"in": "query", "name": "q", "required": true}]});
    let one_more =
        json!({"allOf": [{"type": "object", "required": ["n"], "properties": {"n": {}}}]});
    for (pointer, change, expected) in [
        ("/paths", json!({"/x": {}}), "POST /x is gone"),
        ("/paths/~1x/post", query, "POST /x query:q has become required"),
        (
            "/in",
            json!({"properties": {"id": {"type": "string"}}}),
            "POST /x body json.kind is gone",
        ),
        ("/in", json!({"required": ["id", "kind"]}), "POST /x body json.kind has become required"),
        ("/in", one_more, "POST /x body json.n has become required"),
        ("/in/properties/id", json!({"type": "integer"}), "POST /x body json.id has lost string"),
        ("/in/properties/kind", json!({"enum": ["a"]}), r#"POST /x body json.kind has lost "b""#),
        ("/out", json!({"required": []}), "POST /x 200 json.id has lost always"),
        (
            "/out/properties/id",
            json!({"type": ["string", "null"]}),
            "POST /x 200 json.id has lost not-null",
        ),
        (
            "/out/properties/id",
            json!({"type": ["string", "array"]}),
            "POST /x 200 json.id has lost string",
        ),
        ("/out/properties/kind", json!({"enum": ["b"]}), r#"POST /x 200 json.kind has lost "a""#),
    ] {
        assert_eq!(breaks_after(pointer, change).first().map(String::as_str), Some(expected));
    }
}

#[test]
fn additions_pass() {
    let whole = json!({"type": "object", "required": ["n"], "properties": {"n": {}}});
    for (pointer, change) in [
        ("/paths", json!({"/y": {"post": {"requestBody": {"required": true}}}})),
        ("/paths/~1x/post", json!({"parameters": [{"in": "query", "name": "q"}]})),
        ("/in", json!({"required": []})),
        ("/in/properties", json!({"new": whole})),
        ("/in/properties/id", json!({"type": ["string", "integer", "null"]})),
        ("/out", json!({"required": ["id", "kind"]})),
        ("/out/properties", json!({"new": whole})),
        ("/out/properties/kind", json!({"enum": ["a", "b", "c"]})),
    ] {
        assert_eq!(breaks_after(pointer, change), [""; 0], "{pointer}");
    }
}
