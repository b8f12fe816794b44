//! Edits that the server finds unasked. Any request would find them too, so these tests make none.

use std::fs;

use serde_json::json;
use soulkeep_testkit::eventually;

use crate::disk::assert_git_agrees;
use crate::world::{Bot, World};

/// Stalls the sweep, which reads this table first, until the returned guard is dropped.
async fn without_the_sweep(world: &World) -> impl Sized {
    let database = world.server.database();
    let lock = database.hold("LOCK TABLE purged_bots").await;
    let waiting = "SELECT count(*) FROM pg_locks
        WHERE relation = 'purged_bots'::regclass AND NOT granted
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    eventually(async || database.value(waiting).await != "0").await;
    lock
}

async fn the_watcher_commits_each_burst(mode: &str) {
    let world = World::with(|server| server.env("SOULKEEP_WATCH", mode)).await;
    let (bot, _lock) = (&world.bot, without_the_sweep(&world).await);

    bot.save(".gitignore", "drafts/\n");
    for litter in [".MEMORY.md.swp", "MEMORY.md~", "#MEMORY.md#", "drafts/a.md"] {
        bot.save(litter, "litter");
    }
    fs::write(bot.root.join("MEMORY.md"), "- first save\n").unwrap();
    bot.save("MEMORY.md", "- second save\n");
    bot.save("people/小王.md", "乌龙茶\n");
    bot.committed("乌龙茶").await;
    let log = bot.git(&["log", "-1", "--format=%an", "--name-only"]).await;
    assert_eq!(log, "host\n\n.gitignore\nMEMORY.md\npeople/小王.md\n");

    bot.save("people/小王.md", "in a folder that was new\n");
    bot.committed("a folder that was new").await;
    assert_eq!(bot.log("actor=host").await.len(), 2);

    bot.git(&["commit", "--allow-empty", "--message", "By git"]).await;
    let adopted = "SELECT count(*) FROM commits WHERE message LIKE 'By git%'";
    eventually(async || world.server.database().value(adopted).await == "1").await;
    assert_git_agrees(bot).await;
}

#[tokio::test]
async fn events_turn_each_burst_of_saves_into_one_commit() {
    the_watcher_commits_each_burst("events").await;
}

#[tokio::test]
async fn polling_turns_each_burst_of_saves_into_one_commit() {
    the_watcher_commits_each_burst("poll").await;
}

#[tokio::test]
async fn the_sweep_finds_edits_made_while_down_and_in_bots_that_are_not_watched() {
    let mut world = World::with(|server| server.env("SOULKEEP_WATCHED_BOTS", "1")).await;
    let other = Bot::create(&world.api, json!({"slug": "other"})).await;
    world.server.kill9().await;
    world.bot.save("MEMORY.md", "- saved while down\n");
    world.server.restart().await;
    world.bot.committed("saved while down").await;

    other.get("/files").await;
    world.bot.save("MEMORY.md", "- saved unwatched\n");
    world.bot.committed("saved unwatched").await;
    assert_eq!(world.bot.log("actor=host").await.len(), 2);
}

#[tokio::test]
async fn a_write_and_a_purge_reach_another_replicas_clone() {
    let world = World::start().await;
    let replica = world.server.replica().await;
    let there = world.bot.on(&replica).await;
    there.get("/files").await;

    world.bot.write("notes.md", "from the first server\n").await;
    there.committed("from the first server").await;
    assert_eq!(there.on_disk("notes.md"), b"from the first server\n");

    world.api.delete(&format!("{}?purge=true", world.bot.url)).await.expect(204);
    eventually(async || !there.root.exists()).await;
    assert!(!world.bot.root.exists());
}
