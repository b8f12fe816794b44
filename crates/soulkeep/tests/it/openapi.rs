//! The OpenAPI document, which also tells other tests what routes there are.

use std::collections::BTreeSet;

use serde_json::Value;
use soulkeep_testkit::Client;

use crate::world::{Session, text};

/// Every method and route, in the order of the routes.
pub async fn operations(api: &Client) -> Vec<(String, String)> {
    let spec = api.anonymous().get("/openapi.json").await.expect(200);
    let mut operations = Vec::new();
    for (route, methods) in spec["paths"].as_object().expect("a map of paths") {
        let methods = methods.as_object().expect("a map of methods").keys();
        operations.extend(methods.map(|method| (method.to_uppercase(), route.clone())));
    }
    operations.sort_by(|a, b| (&a.1, &a.0).cmp(&(&b.1, &b.0)));
    operations
}

/// A URL for `route` in the world's bot. What the world has none of gets an id that names nothing.
pub fn address(route: &str, session: &Session) -> String {
    let fill = |segment| match segment {
        "{bot}" => "ada",
        "{session}" => &session.id,
        "{path}" => "MEMORY.md",
        "{name}" => "write_file",
        _ if str::starts_with(segment, '{') => "01900000-0000-7000-8000-000000000000",
        _ => segment,
    };
    route.split('/').map(fill).collect::<Vec<_>>().join("/")
}

fn references(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(references).collect(),
        Value::Object(fields) => {
            fields.values().flat_map(references).chain(fields.get("$ref").map(text)).collect()
        }
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn the_document_is_valid_and_lists_the_routes() {
    let server = crate::soulkeep().start().await;
    let spec = server.api().anonymous().get("/openapi.json").await.expect(200);
    assert!(text(&spec["openapi"]).starts_with("3.1."));
    assert_eq!(spec["info"]["version"], env!("CARGO_PKG_VERSION"));
    let mut dangling = references(&spec);
    assert!(!dangling.is_empty());
    dangling.retain(|reference| spec.pointer(reference.trim_start_matches('#')).is_none());
    assert_eq!(dangling, [""; 0]);

    let (mut ids, mut listing) = (BTreeSet::new(), String::new());
    for (method, route) in operations(&server.api()).await {
        let operation = &spec["paths"][&route][method.to_lowercase()];
        assert!(ids.insert(text(&operation["operationId"])), "{method} {route}");
        assert_eq!(operation["security"].is_array(), route.starts_with("/v1"), "{route}");
        let parameters = operation["parameters"].as_array().unwrap().iter();
        let in_path = parameters.filter(|parameter| parameter["in"] == "path");
        let in_path: Vec<_> = in_path.map(|p| format!("{{{}}}", text(&p["name"]))).collect();
        assert_eq!(in_path, Vec::from_iter(route.split('/').filter(|s| s.starts_with('{'))));
        for (status, response) in operation["responses"].as_object().unwrap() {
            assert!(response["description"].is_string(), "{method} {route} {status}");
        }
        listing += &format!("{method:6} {route}\n");
    }
    insta::assert_snapshot!("routes", listing);
}

#[tokio::test]
async fn the_reference_shows_every_route_and_links_only_to_itself() {
    let server = crate::soulkeep().start().await;
    let api = server.api().anonymous();
    let (spec, reply) = (api.get("/openapi.json").await.expect(200), api.get("/docs").await);
    assert_eq!(reply.status, 200);
    let page = reply.text();
    for (method, route) in operations(&api).await {
        let id = text(&spec["paths"][&route][method.to_lowercase()]["operationId"]);
        let heading = format!(r##"{method}</span> <a href="#{id}"><code>{route}</code>"##);
        assert!(page.contains(&heading), "{method} {route}");
    }
    for link in page.split(" href=\"").skip(1).filter_map(|rest| rest.split('"').next()) {
        match link.strip_prefix('#') {
            Some(id) => assert_eq!(page.matches(&format!(" id=\"{id}\"")).count(), 1, "{link}"),
            None => assert!(["openapi.json", "data:,"].contains(&link), "{link}"),
        }
    }
    assert!(!["<script", " src=", "url(", "@import"].iter().any(|load| page.contains(load)));
}
