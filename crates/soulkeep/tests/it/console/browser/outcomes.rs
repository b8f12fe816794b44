//! Screens say what happened, and history explains itself.

use serde_json::json;
use soulkeep_testkit::model::Step;
use soulkeep_testkit::platforms::{ANN, FakePlatform, Kind};
use soulkeep_testkit::{eventually, git};

use super::Tab;
use crate::dream::write;
use crate::talk::remember;
use crate::workshop::assert_lacks;
use crate::world::{World, column, items, text};

#[tokio::test]
#[ignore = "needs Chromium"]
async fn going_back_says_when_nothing_changed_and_shows_what_clashes() {
    let World { server, bot, model, .. } = &World::start().await;
    bot.write("a.md", "- a\n").await;
    let added = bot.write("a.md", "- a\n- wrong\n").await;
    let head = bot.write("a.md", "- a\n").await;
    let tab = Tab::on(server).await;
    for (commit, button) in [(&added, "[data-api$='/revert']"), (&head, ".diff [data-api]")] {
        tab.visit(&format!("/bots/ada/commits/{commit}")).await;
        tab.confirm(button).await;
        tab.sees("#toast", "Nothing changed").await;
    }

    bot.set(json!({"shared_edits": "propose"})).await;
    model.push(Step::call(
        "edit_file",
        json!({"path": "a.md", "old_text": "- a", "new_text": "- proposed"}),
    ));
    bot.session_with("ann").await.say("Change it").await;
    let second = bot.write("a.md", "- second\n").await;
    bot.write("a.md", "- 第三\n").await;
    tab.visit("/bots/ada/proposals").await;
    tab.click("[data-api$='/accept']").await;
    tab.sees("#clashes .added", "proposed").await;
    tab.sees("#clashes .added", "第三").await;
    tab.visit(&format!("/bots/ada/commits/{second}")).await;
    tab.click("[data-api$='/revert']").await;
    tab.click("#confirm [value=yes]").await;
    tab.sees("#clashes .added", "第三").await;
    tab.assert_no_complaints().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_dream_tells_of_its_failure_and_of_what_an_undo_leaves() {
    let World { server, bot, model, .. } = &World::start().await;
    let tab = Tab::on(server).await;
    let dream_now = async |outcome: &str| {
        tab.visit("/bots/ada/dreams").await;
        tab.follow("[data-api$='/dreams']").await;
        tab.sees("#toast", outcome).await;
    };
    dream_now("Nothing has been said").await;
    bot.session_with("owner").await.exchange("We close on Mondays.", "Noted.").await;
    model.push(Step::error(401, "no credit"));
    dream_now("The Dream failed").await;
    tab.sees(".list", "no credit").await;

    let proposals = [write("skills/a/SKILL.md", "Do a."), write("skills/b/SKILL.md", "Do b.")];
    model.script([write("hours.md", "- Closed on Mondays")].into_iter().chain(proposals));
    dream_now("Finished").await;
    let run = items(&bot.get("/dreams").await).remove(0);
    tab.visit("/bots/ada/files/hours.md?view=blame").await;
    tab.sees(".blame", "Dream: update hours.md").await;
    tab.follow(".blame td a").await;
    tab.sees("#conversations", "We close on Mondays.").await;

    bot.post(&format!("/proposals/{}/accept", text(&run["proposals"][0])), json!({}))
        .await
        .expect(200);
    bot.post(&format!("/commits/{}/revert", text(&run["commit"])), json!({})).await.expect(201);
    tab.reload().await;
    tab.sees("main", "Its commit was taken back").await;
    tab.click("[data-api$='/undo']").await;
    tab.sees(
        "#question",
        "Dream? Its waiting proposals (1) are rejected. Those that were accepted (1) stay",
    )
    .await;
    tab.follow("#confirm [value=yes]").await;
    tab.sees(".heading .badge", "partly undone").await;
    assert_eq!(column(&bot.get("/proposals").await, "status"), ["rejected", "accepted"]);
    tab.assert_no_complaints().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn doctor_and_channels_show_a_failing_model_and_waiting_replies() {
    let World { server, bot, model, api } =
        &World::with(|it| it.env("SOULKEEP_DELIVERY_RETRY_MS", "60000")).await;
    let receiver = FakePlatform::start(Kind::Webhook).await;
    let channel = json!({"platform": "webhook", "access": "open", "config": receiver.config()});
    let hook = text(&bot.post("/channels", channel).await.expect(201)["webhook_path"]);
    receiver.set_down(true);
    model.push(Step::error(401, "no credit"));
    receiver.hook(&ANN.says("Hello")).post(api, &hook).await.expect(200);
    eventually(async || items(&bot.get("/channels").await)[0]["waiting_deliveries"] == 1).await;

    let tab = Tab::on(server).await;
    tab.visit("/bots/ada/doctor").await;
    tab.sees("main", "no credit").await;
    tab.sees("main", "Replies are not getting through").await;
    assert_lacks(&tab.property("main", "innerText").await, "/v1/bots");
    tab.visit("/bots/ada/channels").await;
    tab.sees("#failed-turns", "no credit").await;
    tab.sees(".channel .badge", "unsent replies: 1").await;
    tab.sees("#deliveries .badge", "waiting").await;
    tab.click(".channel [data-api^=DELETE]").await;
    tab.sees("#question", "unsent replies (1) are erased").await;
    tab.assert_no_complaints().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_refusal_stands_beside_its_field_in_the_pages_language() {
    let World { server, .. } = &World::start().await;
    let tab = Tab::on(server).await;
    tab.follow("#language").await;
    for (page, field, typed, words) in [
        ("/bots/ada/files", "new", "/a.md", "请不要以斜杠开头"),
        ("/new", "slug", "ada", "已被别的机器人"),
        ("/new", "slug", "Tea Master", "请使用小写字母"),
        ("/bots/ada/settings", "name", " ", "请填写此项"),
        ("/bots/ada/limits", "soul", "5", "500 至 50,000"),
        ("/bots/ada/history", "path", "a\\b", "请用 / 分隔"),
    ] {
        tab.visit(page).await;
        tab.run("document.querySelector('.new-file')?.setAttribute('open', '')", json!([])).await;
        let input = format!("input[name={field}]");
        tab.fill(&input, typed).await;
        tab.click(&format!("form:has({input}) button")).await;
        tab.sees(&format!("{input}[aria-invalid] ~ .field-error"), words).await;
    }
    tab.assert_no_complaints().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn history_search_links_and_limits_explain_themselves() {
    let World { server, bot, model, api } = &World::start().await;
    let (session, other) = (bot.session_with("owner").await, bot.session_with("小王").await);
    model.push(remember("店里周三休息"));
    session.say("记住：周三休息").await;
    other.exchange("Brewing 乌龙茶 takes patience", "Yes.").await;
    api.delete(&session.url).await.expect(204);
    bot.write("topics/a.md", "[up](../SOUL.md) [next](茶%20a.md#top)").await;
    bot.write("topics/茶%20a.md", "Arrived").await;
    bot.write("SOUL.md", "[topics](topics/a.md)").await;
    bot.write("private/ann/USER.md", "茶".repeat(1400)).await;
    bot.write("private/bob/USER.md", "茶".repeat(1300)).await;
    std::fs::write(bot.root.join("hand.md"), "By hand").unwrap();
    git(&bot.root, &["add", "hand.md"]).await;
    git(
        &bot.root,
        &["commit", "--allow-empty", "--author", "Ming Li <ming@example.com>", "-m", "Mine"],
    )
    .await;

    let tab = Tab::on(server).await;
    tab.visit("/bots/ada/history").await;
    tab.sees(".timeline", "Add an entry to MEMORY.md: 店里周三休息").await;
    tab.sees(".timeline", "Ming Li, by hand").await;
    tab.visit("/bots/ada/files/MEMORY.md?view=blame").await;
    tab.follow(".blame:last-child tr:last-child a").await;
    tab.sees(".heading", "its conversation was erased").await;

    tab.visit("/bots/ada/search?q=brew%20烏龍&in=messages").await;
    tab.sees(".list .meta", "Conversations with 小王").await;
    let marks =
        "return [...document.querySelectorAll('.list mark')].map((mark) => mark.textContent)";
    assert_eq!(tab.run(marks, json!([])).await, json!(["Brewing", "乌龙"]));

    tab.visit("/bots/ada/files").await;
    tab.follow(".document a").await;
    tab.follow(".document a:last-child").await;
    tab.sees(".document", "Arrived").await;
    tab.visit("/bots/ada/limits").await;
    tab.sees("#over", "private/ann/USER.md").await;
    assert_eq!(tab.count("#over .meter").await, 1);
    tab.assert_no_complaints().await;
}
