//! The OpenAPI document: what the handlers declare, plus what all of them share.

use axum::http::StatusCode;
use serde_json::{Map, Value, json};
use utoipa::PartialSchema;
use utoipa::openapi::OpenApi;

use super::openai;
use super::problem::Problem;

pub fn document(declared: &OpenApi) -> String {
    let mut spec = json!(declared);
    spec["info"] = json!({
        "title": "Soulkeep",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "PersonaBots with git-versioned memory. Ignore fields, events and enum values that you do not know.",
        "license": {"name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE")},
    });
    spec["components"]["schemas"]["Problem"] = json!(Problem::schema());
    spec["components"]["schemas"]["OpenAiFailure"] = json!(openai::Failure::schema());
    spec["components"]["securitySchemes"] = json!({"key": {"type": "http", "scheme": "bearer"}});
    add_settings_patch(&mut spec["components"]["schemas"]);

    let mut paths = Map::new();
    for (path, mut operations) in spec["paths"].as_object().cloned().unwrap_or_default() {
        let path = path.replace("{*", "{");
        for (method, operation) in operations.as_object_mut().into_iter().flatten() {
            complete(&path, method, operation);
        }
        paths.insert(path, operations);
    }
    spec["paths"] = paths.into();
    spec.to_string()
}

/// Generated clients send every default that a schema has, which would reset the other settings.
fn add_settings_patch(schemas: &mut Value) {
    let mut fields = schemas["Settings"]["properties"].clone();
    for field in fields.as_object_mut().into_iter().flat_map(Map::values_mut) {
        let Some(schema) = field.as_object_mut() else { continue };
        let (was_null, description) =
            (schema.remove("default").is_none_or(|it| it.is_null()), schema.remove("description"));
        if let Some([only]) = schema.get("oneOf").and_then(Value::as_array).map(Vec::as_slice) {
            *field = only.clone();
        }
        if !was_null {
            *field = json!({"oneOf": [field, {"type": "null"}]});
        }
        if let Some(description) = description {
            field["description"] = description;
        }
    }
    let description = "Only the named settings change; null restores one's default.";
    schemas["SettingsPatch"] =
        json!({"type": "object", "description": description, "properties": fields});
    for request in ["NewBot", "BotPatch"] {
        schemas[request]["properties"]["settings"] =
            json!({"oneOf": [{"type": "null"}, {"$ref": "#/components/schemas/SettingsPatch"}]});
    }
}

fn complete(path: &str, method: &str, operation: &mut Value) {
    let segments =
        path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<Value> = segments.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}})).collect();
    parameters.extend(
        operation["parameters"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|declared| declared["in"] != "path")
            .cloned(),
    );
    if path.starts_with("/v1") {
        operation["security"] = json!([{"key": []}]);
        if method == "post" {
            parameters.push(json!({"name": "Idempotency-Key", "in": "header", "schema": {"type": "string", "minLength": 1, "maxLength": 255}}));
        }
    }
    operation["parameters"] = parameters.into();
    // OpenAPI 3.1 requires a description of every response.
    for (status, response) in operation["responses"].as_object_mut().into_iter().flatten() {
        if response["description"].is_null() {
            let status = status.parse::<StatusCode>().unwrap_or_default();
            response["description"] = status.canonical_reason().unwrap_or_default().into();
        }
    }
    let (media, schema) = if openai::owns(path) {
        ("application/json", "OpenAiFailure")
    } else {
        ("application/problem+json", "Problem")
    };
    operation["responses"]["default"] = json!({
        "description": "A refusal or failure",
        "content": {media: {"schema": {"$ref": format!("#/components/schemas/{schema}")}}},
    });
}
