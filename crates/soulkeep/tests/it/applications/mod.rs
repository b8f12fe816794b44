//! What an application with many bots and many users relies on.

mod bots;
mod fallback;
mod feed;
mod keys;
mod models;
mod running;
mod tools;

use serde_json::{Value, json};
use soulkeep_testkit::Client;
use soulkeep_testkit::model::FakeModel;

/// Adds a fake model under `name`, with `more` beside its `model`.
async fn add_model(api: &Client, name: &str, more: Value) -> FakeModel {
    let (fake, key) = (FakeModel::start().await, format!("sk-made-up-for-{}", name.len()));
    fake.require_key(&key).set_default(format!("I am {name}."));
    let mut body = more;
    body["name"] = json!(name);
    for (field, value) in [
        ("url", json!(fake.url())),
        ("name", json!("scripted")),
        ("key", json!(key)),
        ("retries", json!(0)),
    ] {
        body["model"][field] = value;
    }
    api.post("/v1/model-configs", body).await.expect(201);
    fake
}
