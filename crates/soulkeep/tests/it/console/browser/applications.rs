//! The first model, and what an application has put on bots, keys and sessions.

use serde_json::json;
use soulkeep_testkit::model::{FakeModel, Step};

use super::Tab;
use crate::world::{MODEL_KEY, World, text};

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_first_run_ends_in_a_reply() {
    let (server, model) = (crate::soulkeep().start().await, FakeModel::start().await);
    model.require_key(MODEL_KEY).set_default("你好！");
    let tab = Tab::on(&server).await;
    tab.follow("#no-model + a").await;
    tab.fill("[name='model.url']", &model.url()).await;
    tab.click("#list-models").await;
    tab.sees("#add-model [role=alert]", "nothing was saved").await;
    tab.fill("[name='model.key']", MODEL_KEY).await;
    tab.click("#list-models").await;
    tab.sees("#listed", "qwen/scripted-large").await;
    tab.fill("[name='model.name']", "scripted").await;
    tab.follow("#add-model [type=submit]").await;
    tab.say("hi").await;
    tab.sees("#transcript .model", "main").await;
    tab.sees("#transcript", "你好！").await;

    tab.visit("/models?edit=main").await;
    tab.fill("#edited [name='model.extra_body']", r#"{"seed": 7}"#).await;
    tab.follow("#edited [type=submit]").await;
    tab.click("[data-try]").await;
    tab.sees("[data-verdict=model_calls_no_tools]", "did not call a tool").await;
    assert_eq!(model.last_request().json["seed"], 7);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn settings_metadata_keys_and_a_waiting_turn() {
    let world = World::start().await;
    let tab = Tab::on(&world.server).await;
    world.api.patch(&world.bot.url, json!({"metadata": {"gone": 1, "kept": 2}})).await.expect(200);
    tab.visit("/bots/ada/settings").await;
    tab.fill("[name=metadata]", r#"{"kept": 2, "租户": "甲"}"#).await;
    tab.fill("[name='settings.temperature']", "0.7").await;
    tab.follow("[data-api^=PATCH] [type=submit]").await;
    let bot = world.bot.get("").await;
    assert_eq!(
        (&bot["metadata"], &bot["settings"]["temperature"]),
        (&json!({"kept": 2, "租户": "甲"}), &json!(0.7))
    );

    let old = world.key(json!({"role": "chat", "person": "ann"})).await;
    tab.visit("/keys").await;
    tab.click("[data-api$=rotate]").await;
    tab.click("#confirm [value=yes]").await;
    tab.sees("#issued code", "sk_").await;
    old.get("/v1/models").await.expect(401);

    let session = world.bot.session(json!({"person": "ann", "tools": [{"name": "order"}]})).await;
    world.model.script([Step::call("order", json!({})), Step::text("已发货。")]);
    let call = text(&session.say("where?").await["tool_calls"][0]["id"]);
    tab.visit(&format!("/bots/ada/sessions/{}", session.id)).await;
    tab.click("#awaiting summary").await;
    tab.fill("[name=results]", &json!([{"call_id": call, "text": "shipped"}]).to_string()).await;
    tab.follow("#awaiting [type=submit]").await;
    tab.sees(".transcript", "已发货。").await;
    tab.assert_no_complaints().await;
}
