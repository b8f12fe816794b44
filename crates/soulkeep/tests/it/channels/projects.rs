//! A channel's project, and `/project`.

use serde_json::json;
use soulkeep_testkit::platforms::{ANN, Kind, MING};

use super::Stage;
use crate::workshop::{Workshop, assert_holds, assert_lacks};
use crate::world::items;

#[tokio::test]
async fn chats_follow_their_channel_and_only_the_trusted_choose_another() {
    let shop = Workshop::new(&[("AGENTS.md", "Prices are in yuan.")]);
    let fields = json!({"access": "open", "rate_per_minute": 100});
    let stage = Stage::with(Kind::Telegram, fields, |server| shop.allow(server)).await;
    stage.api.patch(&stage.channel_url(), json!({"project": "shop"})).await.expect(422);
    stage.api.post("/v1/projects", json!({"name": "shop", "path": shop.dir()})).await.expect(201);
    let account = json!({"platform": "telegram", "account": Kind::Telegram.account(ANN)});
    stage.bot.post("/people/owner/accounts", account).await.expect(201);
    let system_for = async |said| {
        stage.ask(said).await;
        stage.model.last_request().system()
    };

    assert_holds(&stage.ask(MING.says("/project shop")).await.text, "Only the owner");
    assert_lacks(&system_for(ANN.says("early words")).await, "yuan");
    assert_holds(&stage.ask(ANN.says("/project nothing")).await.text, "Projects: shop");
    stage.ask(ANN.says("/project shop")).await;
    assert_holds(&system_for(ANN.says("now")).await, "yuan");
    assert!(stage.model.last_request().mentions("early words"));
    stage.ask(ANN.says("/project none")).await;
    assert_lacks(&system_for(ANN.says("later")).await, "yuan");

    stage.set(json!({"project": "shop"})).await;
    assert_holds(&system_for(MING.says("hi").in_group(7).to_bot()).await, "yuan");
    let projects = async || {
        let sessions = items(&stage.bot.get("/sessions").await);
        Vec::from_iter(sessions.iter().map(|session| session["project"] == "shop"))
    };
    assert_eq!(projects().await.iter().filter(|has| !**has).count(), 1, "Ann chose none");
    assert_lacks(&system_for(ANN.says("still")).await, "yuan");
    assert_holds(&system_for(MING.says("mine")).await, "yuan");
    stage.set(json!({"project": null})).await;
    assert_eq!(projects().await, [false; 3]);
    assert_lacks(&system_for(MING.says("again").in_group(7).to_bot()).await, "yuan");
}
