//! Where facts go, and the dates that go with them.

use serde_json::json;

use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{World, text};

#[tokio::test]
async fn a_replacement_shows_the_whole_entry_that_went() {
    let World { bot, .. } = &World::start().await;
    let session = bot.session_with("ann").await;
    session
        .tool("memory", json!({"action": "add", "content": "Lives in Oslo. Allergic to nuts."}))
        .await;
    let replace = json!({"action": "replace", "old_text": "Oslo", "content": "Lives in Bergen"});
    assert_holds(
        &text(&session.tool("memory", replace).await["result"]),
        "Lives in Oslo. Allergic to nuts.",
    );
}

#[tokio::test]
async fn every_hint_to_a_guest_points_to_their_own_files() {
    let World { bot, .. } = &World::start().await;
    let ann = bot.session_with("ann").await;
    let snapshot = ann.get("/snapshot").await;
    assert_lacks(&snapshot.to_string(), "people/NAME");
    assert_eq!(snapshot["tools"], bot.session_with("bob").await.get("/snapshot").await["tools"]);

    let full = ann.tool("memory", json!({"action": "add", "content": "茶".repeat(20_000)})).await;
    let shared = ann.tool("write_file", json!({"path": "people/ann.md", "content": "Tea"})).await;
    assert_eq!((&full["ok"], &shared["ok"]), (&json!(false), &json!(true)));
    for hint in [full, shared] {
        assert_holds(&text(&hint["result"]).replace("private/ann/USER.md", ""), "private/ann/");
    }

    for n in 0..60 {
        bot.write(&format!("private/ann/健康记录{n:02}.md"), "茶").await;
    }
    let system = bot.session_with("ann").await.system().await;
    assert_holds(&system, "- private/ann/健康记录00.md");
    assert_holds(&system, "more. list_files with the path private/ann");
    assert_lacks(&bot.session_with("bob").await.system().await, "健康记录");
}

#[tokio::test]
async fn summaries_recent_history_and_dream_see_each_messages_date() {
    let World { bot, model, .. } = &World::start().await;
    let session = bot.session_with("ann").await;
    session.told_on("2026-12-01", "明天下午三点看牙医").await;
    session.told_on("2026-12-10", "今天很冷").await;
    let line = "Tue 2026-12-01 12:00 User \"ann\": \"明天下午三点看牙医\"";

    model.push(soulkeep_testkit::model::Step::error(402, "no credit"));
    bot.dream().await;
    assert_holds(&model.last_request().last_user_text(), line);
    assert_holds(
        &bot.session_with("ann").await.system().await,
        &format!("- Thu 2026-12-10: {line}"),
    );
}
