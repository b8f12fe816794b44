//! Restoring and reverting, which only ever add commits.

use std::fs;

use serde_json::json;
use soulkeep_testkit::Reply;

use crate::disk::assert_git_agrees;
use crate::world::{Bot, World, column, text};

async fn revert(bot: &Bot, commit: &str) -> Reply {
    bot.post(&format!("/commits/{commit}/revert"), json!({})).await
}

#[tokio::test]
async fn a_file_or_the_whole_root_is_restored_as_a_new_commit() {
    let world = World::start().await;
    let bot = &world.bot;
    bot.write("a.md", "a1").await;
    let then = bot.write("notes/b.md", b"\xff\0\x01").await;
    bot.write("a.md", "a2").await;
    bot.write("notes/b.md", "b2").await;
    bot.save("c.md", "saved a moment ago");

    let one = bot.post("/restore", json!({"rev": then, "path": "a.md"})).await.expect(201);
    assert_eq!(one["paths"], json!(["a.md"]));
    assert_eq!((bot.on_disk("a.md"), bot.on_disk("notes/b.md")), ("a1".into(), "b2".into()));
    bot.post("/restore", json!({"rev": then, "path": "c.md"})).await.expect(404);

    let all = bot.post("/restore", json!({"rev": then})).await.expect(201);
    assert_eq!(bot.git(&["diff", &then, "HEAD"]).await, "");
    assert_eq!(bot.read("c.md?rev=HEAD~1").await, "saved a moment ago");
    let again = bot.post("/restore", json!({"rev": then})).await.expect(200);
    assert_eq!((&again["id"], &again["changed"]), (&all["id"], &json!(false)));

    let reader = Bot { api: world.key(json!({"role": "read"})).await, ..bot.clone() };
    reader.post("/restore", json!({"rev": "HEAD~1"})).await.expect(403);
    revert(&reader, "HEAD").await.expect(403);
    assert_git_agrees(bot).await;
}

#[tokio::test]
async fn a_revert_takes_back_one_commit_and_keeps_the_edits_since() {
    let World { bot, .. } = &World::start().await;
    bot.write("MEMORY.md", "- tea\n- cat\n").await;
    bot.write("kept.md", "one\ntwo\n").await;
    bot.write("dropped.md", "back again\n").await;
    bot.save("MEMORY.md", "- coffee\n- cat\n- wrong\n");
    bot.save("kept.md", "one\nTWO\n");
    bot.save("new.md", "wrong\n");
    bot.save("resaved.md", "wrong too\n");
    fs::remove_file(bot.root.join("dropped.md")).unwrap();
    let unwanted = bot.log("").await.remove(0);

    bot.write("MEMORY.md", "- coffee\n- two cats\n- wrong\n- later\n").await;
    bot.write("new.md", "wrong\nlater\n").await;
    bot.write("resaved.md", "\u{feff}wrong too\r\n").await;
    fs::rename(bot.root.join("kept.md"), bot.root.join("moved.md")).unwrap();

    let reverted = revert(bot, &unwanted).await.expect(201);
    assert!(text(&reverted["message"]).contains(&unwanted));
    let files = [
        ("MEMORY.md", "- tea\n- two cats\n- later\n"),
        ("dropped.md", "back again\n"),
        ("moved.md", "one\ntwo\n"),
        ("new.md", "later\n"),
    ];
    assert_eq!(column(&bot.get("/files").await, "path")[1..], files.map(|(path, _)| path));
    for (path, content) in files {
        assert_eq!(bot.read(path).await, content);
    }
    assert_git_agrees(bot).await;
}

#[tokio::test]
async fn a_revert_that_conflicts_shows_both_changes_and_does_nothing() {
    let World { bot, .. } = &World::start().await;
    bot.write("a.md", "tea\n").await;
    let unwanted = bot.write("a.md", "coffee\n").await;
    let later = bot.write("a.md", "cocoa\n").await;

    let problem = revert(bot, &unwanted).await.expect(409);
    let conflict = &problem["conflicts"][0];
    assert_eq!((&problem["code"], &conflict["path"]), (&json!("merge_conflict"), &json!("a.md")));
    assert!(text(&conflict["wanted"]).ends_with("-coffee\n+tea\n"));
    assert!(text(&conflict["since"]).ends_with("-coffee\n+cocoa\n"));
    assert_eq!(bot.log("").await[0], later);
}

#[tokio::test]
async fn a_deleted_soul_comes_back_over_the_default_that_took_its_place() {
    let World { api, bot, .. } = &World::start().await;
    let deletion = text(&api.delete(&bot.file_url("SOUL.md")).await.expect(200)["commit"]);
    assert_ne!(bot.read("SOUL.md").await, "你是茶博士。");
    revert(bot, &deletion).await.expect(201);
    assert_eq!(bot.read("SOUL.md").await, "你是茶博士。");
    revert(bot, &deletion).await.expect(200);
}
