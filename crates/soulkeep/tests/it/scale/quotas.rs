//! Nobody can use up the room that others need.

use serde_json::json;
use soulkeep_testkit::model::Step;

use crate::dream::write;
use crate::workshop::assert_holds;
use crate::world::{World, column, text};

async fn small_world() -> World {
    let limits = [("SOULKEEP_MAX_ROOT_FILES", "10"), ("SOULKEEP_MAX_PERSON_FILES", "5")];
    World::with(|server| server.envs(limits)).await
}

#[tokio::test]
async fn a_full_root_and_a_full_person_are_warned_of_and_others_are_still_remembered() {
    let World { bot, server: _server, model: _model, .. } = &small_world().await;
    let (ann, doctor) =
        (bot.session_with("ann").await, async || column(&bot.get("/doctor").await, "code"));
    for n in 0..6 {
        assert!(doctor().await.is_empty());
        assert_eq!(ann.write(&format!("shared{n}.md"), "茶").await["ok"], true);
    }
    assert_eq!(doctor().await, ["near_quota"]);
    for n in 6..8 {
        assert_eq!(ann.write(&format!("shared{n}.md"), "茶").await["ok"], true);
    }
    assert_holds(&text(&ann.write("shared8.md", "茶").await["result"]), "the memory root is full");

    for n in 0..5 {
        assert_eq!(doctor().await.len(), 1 + usize::from(n == 4));
        assert_eq!(ann.write(&format!("private/ann/{n}.md"), "茶").await["ok"], true);
    }
    assert_holds(
        &text(&ann.write("private/ann/5.md", "茶").await["result"]),
        "private/ann/ is full",
    );
    assert_eq!(doctor().await, ["quota_reached", "quota_reached"]);

    for person in (0..12).map(|n| format!("人{n}")).chain(["owner".to_owned()]) {
        assert_eq!(bot.session_with(&person).await.note("喜欢茶").await["ok"], true);
    }
    let owner = bot.session_with("owner").await;
    for n in 0..6 {
        assert_eq!(owner.write(&format!("private/owner/{n}.md"), "茶").await["ok"], true);
    }
    // The quota is for what the bot writes.
    bot.write("private/ann/by-admin.md", "茶").await;
    bot.save("private/ann/by-hand.md", "茶");
    assert_eq!(bot.read("private/ann/by-hand.md").await, "茶");
}

#[tokio::test]
async fn a_persons_bytes_are_bounded_too() {
    let world = World::with(|server| server.env("SOULKEEP_MAX_PERSON_BYTES", "100")).await;
    let ann = world.bot.session_with("ann").await;
    assert_eq!(ann.write("private/ann/a.md", &"茶".repeat(33)).await["ok"], true);
    assert_holds(&text(&ann.note("喜欢茶").await["result"]), "may hold 100 bytes");
    assert_eq!(ann.tool("delete_file", json!({"path": "private/ann/a.md"})).await["ok"], true);
    assert_eq!(ann.note("喜欢茶").await["ok"], true);
}

#[tokio::test]
async fn a_dream_that_could_not_save_reads_the_same_history_again() {
    let World { bot, model, server: _server, .. } = &small_world().await;
    for n in 0..5 {
        bot.write(&format!("private/ann/{n}.md"), "茶").await;
    }
    bot.hears("ann", "我对花生过敏").await;
    let save = || [write("private/ann/health.md", "对花生过敏"), "Done.".into()];
    model.script(save());
    let run = &bot.dream().await[0];
    assert_eq!(
        (&run["status"], &run["error"]["code"]),
        (&json!("failed"), &json!("memory_root_full"))
    );

    // Pointing at the file that was refused saves nothing.
    let edit =
        json!({"path": "private/ann/1.md", "old_text": "茶", "new_text": "茶，见 health.md"});
    let [refused, done] = save();
    model.script([refused, Step::call("edit_file", edit), done]);
    assert_eq!(bot.dream().await[0]["status"], "failed");

    let [refused, done] = save();
    let make_room = Step::call("delete_file", json!({"path": "private/ann/0.md"}));
    model.script([refused.clone(), make_room, refused, done]);
    assert_eq!(bot.dream().await[0]["status"], "done");
    assert!(model.last_request().mentions("我对花生过敏"));
    assert_eq!(bot.read("private/ann/health.md").await, "对花生过敏");
}
