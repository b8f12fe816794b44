//! What a person does to a memory root with an editor or the git command is kept.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::disk::assert_git_agrees;
use crate::world::World;

#[tokio::test]
async fn a_line_saved_just_before_a_tool_call_survives_as_its_own_commit() {
    let World { bot, .. } = &World::start().await;
    bot.write("MEMORY.md", "- likes tea\n").await;
    let session = bot.session(json!({})).await;

    bot.save("MEMORY.md", "- likes tea\n- has a cat\n");
    let replace = json!({"action": "replace", "old_text": "tea", "content": "likes coffee"});
    assert_eq!(session.tool("memory", replace).await["ok"], true);

    assert_eq!(bot.on_disk("MEMORY.md"), b"- likes coffee\n- has a cat\n");
    let commits = bot.commits().await;
    let kinds: Vec<_> = commits.iter().map(|commit| &commit["actor"]["kind"]).collect();
    assert_eq!(kinds, ["bot", "host", "api", "api"]);

    bot.save("SOUL.md", "Saved a moment ago.");
    assert!(bot.session(json!({})).await.system().await.starts_with("Saved a moment ago."));
    assert_git_agrees(bot).await;
}

#[tokio::test]
async fn a_git_commit_keeps_its_author_and_a_reset_loses_nothing() {
    let mut world = World::start().await;
    let bot = world.bot.clone();
    world.server.stop().await;
    bot.save("tea.md", "乌龙\n");
    bot.git(&["add", "."]).await;
    bot.git(&["commit", "--author", "小王 <wang@example.com>", "--message", "记下茶"]).await;
    let id = bot.git(&["rev-parse", "HEAD"]).await;
    world.server.restart().await;

    let head = &bot.commits().await[0];
    assert_eq!((&head["id"], &head["message"]), (&json!(id.trim()), &json!("记下茶")));
    assert_eq!(head["actor"], json!({"kind": "host", "name": "小王"}));

    bot.git(&["reset", "--hard", "HEAD~1"]).await;
    assert_eq!(bot.warnings().await, ["branch_reset"]);
    assert_eq!(bot.on_disk("tea.md"), "乌龙\n".as_bytes());
    assert_git_agrees(&bot).await;
}

#[tokio::test]
async fn unfinished_git_work_is_reported_and_both_sides_edits_outlast_it() {
    let World { bot, .. } = &World::start().await;
    let meanwhile = async |code: &str| {
        bot.save(&format!("hand-{code}.md"), code);
        bot.write(&format!("api-{code}.md"), code).await;
        assert_eq!(bot.warnings().await, [code]);
    };
    let afterwards = async |code: &str| {
        assert_eq!(bot.read(&format!("hand-{code}.md")).await, code);
        assert_eq!(bot.on_disk(&format!("api-{code}.md")), code.as_bytes());
    };

    bot.git(&["switch", "--detach"]).await;
    meanwhile("detached_head").await;
    bot.git(&["switch", "main"]).await;
    afterwards("detached_head").await;

    let side = bot.git(&["commit-tree", "-p", "HEAD", "-m", "Side", "HEAD^{tree}"]).await;
    bot.git(&["merge", "--no-ff", "--no-commit", side.trim()]).await;
    meanwhile("git_in_progress").await;
    bot.git(&["merge", "--abort"]).await;
    afterwards("git_in_progress").await;

    let lock = File::create(bot.root.join(".git/index.lock")).unwrap();
    meanwhile("git_locked").await;
    lock.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    afterwards("git_locked").await;
    assert_eq!(bot.warnings().await, ["lock_removed"]);
    assert_git_agrees(bot).await;
}

#[tokio::test]
async fn a_corrupt_clone_is_rebuilt_with_the_edit_that_it_held() {
    let World { bot, .. } = &World::start().await;
    let written = bot.write("tea.md", "one\n").await;
    fs::remove_dir_all(bot.root.join(".git/objects")).unwrap();
    bot.save("tea.md", "one\ntwo\n");

    assert_eq!(bot.read("tea.md").await, "one\ntwo\n");
    assert_eq!(bot.log("path=tea.md").await[1], written);
    assert_eq!(bot.warnings().await, ["clone_rebuilt"]);
    assert_git_agrees(bot).await;
}
