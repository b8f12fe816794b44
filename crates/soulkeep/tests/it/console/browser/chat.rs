//! From a new bot to a compacted session.

use serde_json::json;
use soulkeep_testkit::browser::ENTER;
use soulkeep_testkit::eventually;
use soulkeep_testkit::model::{Gate, Step};

use super::Tab;
use crate::talk::remember;
use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{World, column, items};

#[tokio::test]
#[ignore = "needs Chromium"]
async fn create_a_bot_chat_pass_a_limit_raise_it_and_compact() {
    let World { server, model, api, .. } = &World::start().await;
    let tab = Tab::on(server).await;
    tab.follow("a[href='/new']").await;
    tab.press("[name=name]", "Tea 博士").await;
    tab.click(".preset:nth-of-type(2)").await;
    tab.follow("#new-bot [type=submit]").await;
    let bot = "/bots/tea-博士";
    assert_eq!(api.get(&format!("/v1{bot}")).await.expect(200)["name"], "Tea 博士");

    let gate = Gate::new();
    model.script([
        remember("小王喜欢乌龙茶"),
        Step::text("**Noted**, and I will keep it in mind for good.").paused(&gate),
    ]);
    tab.press("#message", &format!("记住：小王喜欢乌龙茶{ENTER}")).await;
    tab.sees(".tools summary", "memory").await;
    tab.sees(".streamed strong", "Noted").await;
    gate.release();
    tab.sees(".usage", "% cached").await;
    tab.sees(".from-bot", "for good.").await;
    assert_eq!((tab.count("details.tool").await, tab.count("details.tool[open]").await), (1, 0));
    assert!(model.last_request().system().starts_with("You are a patient tutor"));
    let chat = tab.property("html", "baseURI").await;
    tab.follow(".commit-link").await;
    tab.sees(".added", "小王喜欢乌龙茶").await;
    tab.visit(&format!("{bot}/files/MEMORY.md?view=blame")).await;
    tab.follow(".blame:last-child tr:last-child a").await;
    tab.sees(".to-bot:target", "记住：小王喜欢乌龙茶").await;

    let count = "#tree [data-path='MEMORY.md'] .count";
    tab.visit(&format!("{bot}/files/MEMORY.md?view=edit")).await;
    assert!(!tab.is_red(count).await);
    tab.fill("#text", &format!("{}超出的部分", "茶".repeat(3000))).await;
    tab.sees("#count", "3,005 / 3,000").await;
    assert!(tab.is_red("#count").await);
    tab.follow("#save").await;
    tab.sees(".left-out", "超出的部分").await;
    assert!(tab.is_red(count).await);
    assert_eq!(tab.property(count, "title").await, "100%");

    tab.follow("nav a[href$='/limits']").await;
    tab.fill("[name=memory]", "6000").await;
    tab.sees(".card:has([name=memory]) .estimates", "1,000").await;
    tab.follow("main [type=submit]").await;
    tab.sees("#stale", "earlier limits: 1").await;
    assert!(!tab.is_red(".card:has([name=memory]) .count").await);

    tab.open(&chat).await;
    tab.sees("#stale", "MEMORY.md, limits").await;
    tab.follow("#stale a").await;
    tab.sees(".added", "超出的部分").await;
    tab.follow("[data-api$='/compact']").await;
    tab.sees("main", "The frozen prompt is current").await;
    tab.open(&chat).await;
    tab.sees(".divider", "epoch 2").await;
    assert_eq!(tab.count("#stale").await, 0);
    model.push("好的");
    tab.press("#message", &format!("Hello{ENTER}")).await;
    tab.sees(".from-bot", "好的").await;
    assert_holds(&model.last_request().system(), "超出的部分");

    tab.visit(&format!("{bot}/limits")).await;
    tab.follow("[data-api^=DELETE]").await;
    assert_eq!(tab.property("[name=memory]", "value").await, "3000");
    tab.assert_no_complaints().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn enter_belongs_to_the_input_method_while_it_composes() {
    let World { server, model, bot, .. } = &World::start().await;
    model.set_default("好");
    let tab = Tab::on(server).await;
    tab.visit("/bots/ada/chat").await;
    tab.fill("#person", "小王").await;
    tab.click("#message").await;
    let enter =
        |code: u8| json!({"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": code});
    tab.devtools(
        "Input.imeSetComposition",
        json!({"text": "nihao", "selectionStart": 5, "selectionEnd": 5}),
    )
    .await;
    tab.devtools("Input.dispatchKeyEvent", enter(13)).await;
    tab.devtools("Input.insertText", json!({"text": "你"})).await;
    // Safari's order: the composition has ended when the key arrives.
    tab.devtools("Input.dispatchKeyEvent", enter(229)).await;
    tab.press("#message", &format!("好{ENTER}")).await;
    tab.sees(".usage", "cached").await;

    let sessions = bot.get("/sessions").await;
    assert_eq!(column(&sessions, "person"), ["小王"]);
    let turns = bot.api.get(&format!("/v1/sessions/{}/turns", column(&sessions, "id")[0])).await;
    assert_eq!(column(&turns.json, "text"), ["你好"]);
    tab.assert_no_complaints().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_turn_can_fail_be_refused_outlive_a_reload_and_be_stopped() {
    let World { server, model, bot, .. } = &World::start().await;
    let tab = Tab::on(server).await;
    tab.visit("/bots/ada/chat").await;
    model.push(Step::error(400, "the provider is unhappy"));
    tab.say("one").await;
    tab.sees("#transcript .notice", "the provider is unhappy").await;

    bot.set(json!({"daily_token_budget": 0})).await;
    tab.say("two").await;
    tab.sees("#composer [role=alert]", "budget").await;
    assert_eq!(tab.property("#message", "value").await, "two");
    bot.set(json!({"daily_token_budget": null})).await;

    let gate = Gate::new();
    model.script([Step::text("A late answer").held(&gate), Step::stall()]);
    tab.say("three").await;
    tab.sees(".bubble", "three").await;
    tab.open(&tab.property("html", "baseURI").await).await;
    tab.sees("#stop", "Stop").await;
    gate.release();
    tab.sees(".from-bot", "A late answer").await;

    tab.say("four").await;
    eventually(async || model.pending() == 0).await;
    tab.click("#stop").await;
    tab.sees(".badge", "Stopped").await;

    tab.say("/new").await;
    tab.sees(".greeting", "Say something").await;
    assert_eq!(items(&bot.get("/sessions").await).len(), 2);
    assert_lacks(&tab.property("#transcript", "innerText").await, "three");
    tab.assert_no_complaints().await;
}
