//! A chat that is stopped, retried, cut off or renamed.

use serde_json::json;
use soulkeep_testkit::browser::ENTER;
use soulkeep_testkit::model::{Gate, Step};

use super::Tab;
use crate::workshop::assert_lacks;
use crate::world::{World, column, items};

const LONG: &str = "The first words of an answer that goes on for a good while longer.";

#[tokio::test]
#[ignore = "needs Chromium"]
async fn stop_keeps_the_text_and_a_turn_is_retried_or_edited() {
    let World { server, model, .. } = &World::start().await;
    let (tab, gate) = (Tab::on(server).await, Gate::new());
    tab.visit("/bots/ada/chat").await;
    model.push(Step::text(LONG).paused(&gate));
    tab.say("Tell me").await;
    tab.sees(".streamed", "The").await;
    tab.click("#stop").await;
    tab.sees(".partial", "The").await;
    assert_lacks(&tab.property("#transcript", "innerText").await, "No reply");

    model.script([Step::error(401, "no credit"), "At last".into(), "换个答案".into()]);
    tab.say("A walrus?").await;
    tab.sees("#transcript .notice", "no credit").await;
    tab.click("#retry").await;
    tab.sees(".from-bot", "At last").await;
    tab.click("#edit summary").await;
    tab.fill("#edit textarea", "一只猫？").await;
    tab.click("#edit button").await;
    tab.sees(".from-bot", "换个答案").await;
    for gone in ["walrus", "At last", "no credit", "epoch"] {
        assert_lacks(&tab.property("#transcript", "innerText").await, gone);
    }
    assert_lacks(model.last_request().body(), "walrus");
    tab.assert_no_complaints().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn waiting_retrying_and_compacting_say_so_and_stop_ends_a_compaction() {
    let World { server, model, bot, .. } =
        &World::with(|it| it.env("SOULKEEP_MAX_TURNS", "1")).await;
    let (tab, session, gate) =
        (Tab::on(server).await, bot.session_with("owner").await, Gate::new());
    tab.visit(&format!("/bots/ada/chat?session={}", session.id)).await;
    model.script([Step::error(503, "busy"), Step::text("Done").held(&gate)]);
    tab.say("One").await;
    tab.sees("#activity", "Trying again").await;
    gate.release();
    tab.sees(".usage", "cached").await;

    session.fill().await;
    bot.write("SOUL.md", "Changed").await;
    tab.reload().await;
    model.push(Step::stall());
    tab.click("[data-api$='/compact']").await;
    tab.sees("#activity", "Compacting").await;
    model.wait_for_request(3).await;

    // The compaction has the only place at the model.
    let (other, waiting) = (bot.session_with("ann").await, Tab::with_key(server).await);
    waiting.visit(&format!("/bots/ada/chat?session={}", other.id)).await;
    waiting.say("Two").await;
    waiting.sees("#activity", "Waiting").await;
    tab.click("#stop").await;
    tab.sees("#toast", "It was stopped").await;
    waiting.sees(".usage", "cached").await;
    assert_eq!(session.get("").await["epoch"], 1);
    tab.assert_no_complaints().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_message_is_sent_once_across_a_lost_answer_a_reload_and_a_restart() {
    let World { mut server, model, bot, .. } = World::start().await;
    let address = server.url().replace("http://", "");
    server.set_env("SOULKEEP_LISTEN", address);
    let (tab, gate) = (Tab::on(&server).await, Gate::new());
    tab.visit("/bots/ada/chat").await;
    // The server gets the message, and the page never hears of it.
    let lose_answers = "const real = fetch;
        window.fetch = (url, ...rest) => real(url, ...rest).then((answer) => url.endsWith('/turns') ? Promise.reject() : answer)";
    tab.run(lose_answers, json!([])).await;
    model.script([Step::text(LONG).paused(&gate), "After the restart".into()]);
    tab.say("Only once").await;
    tab.sees("#activity", "Reconnecting").await;
    tab.reload().await;
    tab.sees("[data-unfinished] .streamed", "The").await;
    tab.until("return document.querySelector('#message').value === ''", json!([])).await;

    server.kill9().await;
    tab.sees("#activity", "Reconnecting").await;
    server.restart().await;
    tab.sees(".from-bot", "After the restart").await;
    let sessions = column(&bot.get("/sessions").await, "id");
    let turns = bot.api.get(&format!("/v1/sessions/{}/turns", sessions[0])).await.json;
    assert_eq!((sessions.len(), items(&turns).len()), (1, 1));
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn chats_are_found_again_on_a_phone_and_after_a_new_slug() {
    let World { server, bot, api, .. } = &World::start().await;
    let (older, newer) = (bot.session_with("owner").await, bot.session_with("owner").await);
    newer.exchange("About kettles", "Yes.").await;
    older.exchange("About 茶壶", "Yes.").await;
    let tab = Tab::on(server).await;
    let screen = json!({"width": 375, "height": 800, "deviceScaleFactor": 1, "mobile": true});
    tab.devtools("Emulation.setDeviceMetricsOverride", screen).await;
    tab.visit("/bots/ada/chat").await;
    tab.click("#chats summary").await;
    tab.sees("#recent a:first-child", "About 茶壶").await;
    tab.follow("#recent a:nth-child(2)").await;
    tab.click(".rename summary").await;
    tab.fill("[name=title]", "Kettles").await;
    tab.follow(".rename [type=submit]").await;
    tab.follow("nav a[href$='/limits']").await;
    tab.follow("nav a[data-last-chat]").await;
    tab.sees("#title", "Kettles").await;

    api.patch(&bot.url, json!({"slug": "renamed"})).await.expect(200);
    tab.press("#message", &format!("one{ENTER}two")).await;
    tab.click("#send").await;
    tab.sees(".usage", "cached").await;
    tab.reload().await;
    tab.sees(".bubble", "one\ntwo").await;
    tab.assert_no_complaints().await;
}
