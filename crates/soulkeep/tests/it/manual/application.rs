//! The guide that builds a support bot.

use serde_json::{Value, json};
use soulkeep_testkit::model::{FakeModel, Step};

use super::Reader;
use super::tutorial::{examples, follow};
use crate::world::text;

#[tokio::test]
async fn the_support_bot_looks_up_an_order() {
    let model = FakeModel::start().await;
    model.respond_with(|request| match request.tool_results().last() {
        None => Step::call("find_order", json!({"number": "A7"})),
        Some(order) => {
            let order: Value = serde_json::from_str(order).unwrap();
            Step::text(format!("Your {} is {}.", text(&order["item"]), text(&order["state"])))
        }
    });
    let reader = Reader::start(crate::soulkeep().env("SOULKEEP_MODEL", "scripted"), &model).await;
    follow(&reader, &examples("docs/guides/applications.md")).await;
    assert!(model.last_request().system().starts_with("You answer for a tea shop"));
    model.assert_all_valid();
}
