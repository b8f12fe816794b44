//! `/docs`: the OpenAPI document as one page, with no script and nothing loaded from anywhere.

mod schema;

use std::sync::Arc;

use axum::http::header;
use axum::routing::{MethodRouter, get};
use bytes::Bytes;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;
use soulkeep_engine::Engine;

use self::schema::{entries, items, kind, prose, shape, word};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; \
    base-uri 'none'; frame-ancestors 'none'";
const METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];

struct Operation<'a> {
    method: &'static str,
    path: &'a str,
    spec: &'a Value,
}

pub fn route(document: &[u8]) -> MethodRouter<Arc<Engine>> {
    let document = serde_json::from_slice(document).unwrap_or_default();
    let page = Bytes::from(page(&document).into_string());
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
    ];
    get(async move || (headers, page))
}

fn by_tag(document: &Value) -> Vec<(&str, Vec<Operation<'_>>)> {
    let mut groups = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (path, methods) in entries(&document["paths"]) {
        for method in METHODS {
            let Some(spec) = methods.get(method) else { continue };
            let tag = spec["tags"][0].as_str().unwrap_or("other");
            groups.entry(tag).or_default().push(Operation { method, path, spec });
        }
    }
    groups.into_iter().collect()
}

fn page(document: &Value) -> Markup {
    let (info, groups) = (&document["info"], by_tag(document));
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (word(&info["title"])) " API" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                nav aria-label="Contents" {
                    a href="#top" { strong { (word(&info["title"])) " API" } }
                    @for (tag, _) in &groups { a href={ "#tag-" (tag) } { (tag) } }
                    a href="#schemas" { "schemas" }
                }
                main id="top" {
                    h1 { (word(&info["title"])) " API " small { (word(&info["version"])) } }
                    (prose(&info["description"]))
                    p {
                        "A route marked " span.tag { "key" } " needs the header "
                        code { "Authorization: Bearer KEY" } ". This page is made from "
                        a href="openapi.json" { "openapi.json" } "."
                    }
                    @for (tag, operations) in &groups {
                        h2 id={ "tag-" (tag) } { (tag) }
                        @for it in operations { (operation(it)) }
                    }
                    h2 id="schemas" { "schemas" }
                    @for (name, schema) in entries(&document["components"]["schemas"]) {
                        section id={ "schema-" (name) } {
                            h3 { code { (name) } }
                            (prose(&schema["description"]))
                            (shape(schema))
                        }
                    }
                }
            }
        }
    }
}

fn operation(Operation { method, path, spec }: &Operation) -> Markup {
    let (id, parameters) = (word(&spec["operationId"]), items(&spec["parameters"]));
    html! {
        section id=(id) {
            h3 {
                span class={ "method " (method) } { (method.to_uppercase()) } " "
                a href={ "#" (id) } { code { (path) } }
                @if spec["security"].is_array() { " " span.tag { "key" } }
            }
            (prose(&spec["summary"]))
            (prose(&spec["description"]))
            @if !parameters.is_empty() {
                h4 { "Parameters" }
                table { @for parameter in parameters {
                    tr {
                        th scope="row" {
                            code { (word(&parameter["name"])) } " "
                            span.tag { (word(&parameter["in"])) }
                            @if parameter["required"] == true { " " span.tag { "required" } }
                        }
                        td { (kind(&parameter["schema"])) (prose(&parameter["description"])) }
                    }
                } }
            }
            @if spec["requestBody"].is_object() {
                h4 { "Body" }
                (content(&spec["requestBody"]))
            }
            h4 { "Responses" }
            table { @for (status, response) in entries(&spec["responses"]) {
                tr {
                    th scope="row" { code { (status) } " " (word(&response["description"])) }
                    td {
                        (content(response))
                        @for (name, _) in entries(&response["headers"]) {
                            div { "header " code { (name) } }
                        }
                    }
                }
            } }
        }
    }
}

fn content(body: &Value) -> Markup {
    html! {
        @for (media, content) in entries(&body["content"]) {
            div { (kind(&content["schema"])) " " span.faint { (media) } }
        }
    }
}
