//! Blocking anyone, withdrawing approvals, and the rate of chatter.

use serde_json::json;
use soulkeep_testkit::platforms::{ANN, Kind, MING};

use super::{GROUP, Stage};
use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{column, items, text};

on_platforms!(an_open_channel_ignores_a_blocked_sender_until_unblocked);
async fn an_open_channel_ignores_a_blocked_sender_until_unblocked(kind: Kind) {
    let stage = Stage::open(kind).await;
    let body = json!({"platform": kind.name(), "account": kind.account(ANN)});
    let block = stage.bot.post("/blocks", body.clone()).await.expect(201);
    assert_eq!(stage.bot.post("/blocks", body).await.expect(201)["id"], block["id"]);
    stage.tell(ANN.says("spam").in_group(GROUP).to_bot()).await;
    assert_eq!(stage.ask(MING.says("hi").in_group(GROUP).to_bot()).await.text, "re: hi");
    assert_lacks(stage.model.last_request().body(), "spam");

    stage.api.delete(&format!("{}/blocks/{}", stage.bot.url, text(&block["id"]))).await.expect(204);
    assert_eq!(stage.ask(ANN.says("sorry")).await.text, "re: sorry");
}

#[tokio::test]
async fn a_whole_chat_is_blocked() {
    let stage = Stage::open(Kind::Telegram).await;
    stage.ask(ANN.says("one").in_group(GROUP).to_bot()).await;
    let chat = &stage.deliveries("sent", 1).await[0]["chat"];
    for bad in [json!({"platform": "telegram"}), json!({"platform": "fax", "chat": chat})] {
        stage.bot.post("/blocks", bad).await.expect(422);
    }
    stage.bot.post("/blocks", json!({"platform": "telegram", "chat": chat})).await.expect(201);
    stage.tell(ANN.says("two").in_group(GROUP).to_bot()).await;
    stage.until_idle().await;
    assert_eq!(stage.ask(ANN.says("three")).await.text, "re: three");
    assert_eq!(stage.model.request_count(), 2);
}

#[tokio::test]
async fn a_withdrawn_approval_makes_a_stranger_again() {
    let stage = Stage::new(Kind::Telegram, json!({})).await;
    for said in [|| ANN.says("hello"), || MING.says("hello").in_group(GROUP).to_bot()] {
        stage.ask(said()).await;
        let code = column(&stage.bot.get("/pairings?status=pending").await, "code").remove(0);
        stage.bot.post(&format!("/pairings/{code}/approve"), json!({})).await.expect(200);
        assert_eq!(stage.ask(said()).await.text, "re: hello");
        stage.bot.post(&format!("/pairings/{code}/block"), json!({})).await.expect(200);
        stage.api.delete(&format!("{}/pairings/{code}", stage.bot.url)).await.expect(204);
        assert_holds(&stage.ask(said()).await.text, "pairing code");
    }
}

#[tokio::test]
async fn chatter_past_its_rate_is_dropped_and_costs_no_answer() {
    let fields = json!({"access": "open", "rate_per_minute": 1, "chatter_per_minute": 2});
    let stage = Stage::new(Kind::Telegram, fields).await;
    for text in ["kettle", "teapot", "strainer"] {
        stage.tell(ANN.says(text).in_group(GROUP)).await;
    }
    stage.tell(MING.says("saucer").in_group(GROUP)).await;
    assert_eq!(stage.ask(ANN.says("well").in_group(GROUP).to_bot()).await.text, "re: well");
    let request = stage.model.last_request();
    let heard = ["kettle", "teapot", "strainer", "saucer"].map(|word| request.mentions(word));
    assert_eq!(heard, [true, true, false, true]);
}

#[tokio::test]
async fn a_token_that_is_used_twice_is_warned_of() {
    let stage = Stage::open(Kind::Telegram).await;
    assert_eq!(stage.channel["shares_account"], false);
    let twin = json!({"platform": "telegram", "config": stage.fake.config()});
    let twin = stage.api.post("/v1/bots/starter/channels", twin).await.expect(201);
    assert_eq!(
        [&twin["shares_account"], &items(&stage.bot.get("/channels").await)[0]["shares_account"]],
        [true; 2]
    );
    assert!(stage.bot.findings().await.contains(&"channel_shared".into()));
}

#[tokio::test]
async fn an_admins_retry_reaches_the_chat() {
    let stage = Stage::open(Kind::Telegram).await;
    stage.ask(ANN.says("hello")).await;
    let session = format!("/v1/sessions/{}", column(&stage.bot.get("/sessions").await, "id")[0]);
    let turn = column(&stage.api.get(&format!("{session}/turns")).await.json, "id").remove(0);
    stage.model.push("A better answer");
    stage.api.post(&format!("{session}/turns/{turn}/retry"), json!({})).await.expect(200);
    stage.deliveries("sent", 2).await;
    assert_eq!(stage.fake.texts(), ["re: hello", "A better answer"]);
}
