//! The forms and buttons of the remaining pages.

use serde_json::json;
use soulkeep_testkit::browser::{Browser, ENTER};
use soulkeep_testkit::model::Step;
use soulkeep_testkit::platforms::{FakePlatform, Kind};

use super::Tab;
use crate::console::demo::Demo;
use crate::workshop::assert_holds;
use crate::world::{World, column, items, text};

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_new_read_key_signs_in_by_keyboard_in_either_language() {
    let World { server, .. } = &World::start().await;
    let tab = Tab::on(server).await;
    tab.visit("/keys").await;
    tab.fill("[name=name]", "Auditor").await;
    tab.click("[name=bots]").await;
    tab.click("main [type=submit]").await;
    tab.sees("#keys li:last-child", "Auditor").await;
    let key = tab.property("#issued code", "innerText").await;

    let reader = Browser::start("zh-CN").await;
    reader.open(&format!("{}/bots/ada/limits", server.url())).await;
    reader.press("[name=key]", &format!("{key}{ENTER}")).await;
    reader.sees("h1", "字数上限").await;
    assert_eq!(reader.run("return document.cookie", json!([])).await, "");
    reader.follow("#language").await;
    reader.sees("h1", "Limits").await;
    reader.follow(".current-bot").await;
    assert_eq!(reader.count("a.card").await, 1);

    tab.confirm("#keys li:last-child [data-api^=DELETE]").await;
    reader.follow("a.card").await;
    reader.sees("h1", "Sign in").await;
    tab.follow("#sign-out").await;
    tab.visit("/").await;
    tab.sees("h1", "Sign in").await;
    assert_eq!(reader.complaints().await, [""; 0]);
    tab.assert_no_complaints().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn settings_are_saved_whole_and_a_refusal_is_shown() {
    let World { server, bot, api, .. } = &World::start().await;
    bot.set(json!({"soul_edits": "deny", "instruction_cap": 900, "personalities": {"terse": "\nFew words."}})).await;
    let mut expected = bot.get("").await["settings"].take();
    let tab = Tab::on(server).await;
    tab.visit("/bots/ada/settings").await;
    // A setting that the page lacks would show here.
    for name in expected.as_object().unwrap().keys() {
        assert_eq!(
            tab.count(&format!("[name='settings.{name}'], [data-map='settings.{name}']")).await,
            1,
            "{name}"
        );
    }
    tab.fill("[name='settings.time_zone']", "Mars").await;
    tab.click("main [type=submit]").await;
    tab.sees("main [role=alert]", "IANA time zone").await;

    tab.fill("[name='settings.time_zone']", "Asia/Shanghai").await;
    tab.fill("[name=slug]", "茶").await;
    tab.click("[name='settings.core_memory']").await;
    tab.follow("main [type=submit]").await;
    (expected["time_zone"], expected["core_memory"]) = (json!("Asia/Shanghai"), json!(false));
    assert_eq!(api.get("/v1/bots/茶").await.expect(200)["settings"], expected);

    tab.confirm(".heading [data-api^=DELETE]").await;
    api.get("/v1/bots/茶").await.expect(404);
    tab.follow("[data-api$='/undelete']").await;
    api.get("/v1/bots/茶").await.expect(200);
    tab.assert_no_complaints().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn proposals_dreams_channels_people_and_doctor_can_be_acted_on() {
    let Demo { world, pages, .. } = &Demo::start().await;
    let get = async |route: &str| world.api.get(&format!("/v1/bots/tea{route}")).await;
    let tab = Tab::on(&world.server).await;

    tab.visit("/bots/tea/proposals").await;
    tab.sees("ins", "two").await;
    tab.follow("[data-api$='/accept']").await;
    assert_holds(&get("/files/SOUL.md").await.text(), "**two** teas");

    tab.visit(&pages.iter().find(|(name, _)| *name == "dream").unwrap().1).await;
    tab.confirm("[data-api$='/undo']").await;
    get("/files/topics/events.md").await.expect(404);

    tab.visit("/bots/tea/channels").await;
    tab.sees(".copyable", "https://bots.example/hooks/").await;
    tab.confirm("[data-api$='/approve'][data-body]").await;
    assert_eq!(get("/people/owner").await.json["accounts"][0]["platform"], "telegram");
    tab.follow("#waiting [data-api$='/block']").await;
    assert_eq!(items(&get("/pairings?status=blocked").await.json).len(), 1);
    tab.follow("[data-api$='/retry']").await;
    tab.sees("#toast", "Queued again").await;
    let receiver = FakePlatform::start(Kind::Webhook).await;
    tab.click("[data-platform=webhook] summary").await;
    for (name, value) in receiver.config().as_object().unwrap() {
        tab.fill(&format!("[data-platform=webhook] [name='config.{name}']"), &text(value)).await;
    }
    tab.follow("[data-platform=webhook] [type=submit]").await;
    assert_eq!(column(&get("/channels").await.json, "platform"), ["telegram", "webhook"]);

    tab.visit("/bots/tea/people").await;
    tab.fill("section [name=id]", "王/阿姨").await;
    tab.follow("section [type=submit]").await;
    tab.click("li:last-child summary").await;
    tab.click("li:last-child [name=may_command]").await;
    tab.follow("li:last-child [type=submit]").await;
    assert_eq!(get("/people/王%2F阿姨").await.expect(200)["may_command"], true);

    tab.visit("/bots/tea/doctor").await;
    tab.sees("main", "Over its limit").await;
    world.model.push(Step::error(401, "no credit"));
    tab.click("#try-model").await;
    tab.sees("[data-verdict=model_failed]", "no credit").await;
    tab.assert_no_complaints().await;
}
