//! The folder of a bot with many people lags behind, and still loses nothing.

use std::fs;

use futures_util::future::join_all;
use serde_json::json;
use soulkeep_testkit::eventually;

use super::{PEOPLE, profile};
use crate::disk::assert_git_agrees;
use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{World, column, text};

#[tokio::test]
async fn writes_at_once_are_each_a_small_commit_that_git_and_a_replica_can_read() {
    let world = World::start().await;
    let (bot, database) = (world.public_bot().await, world.server.database());
    let stored = async || {
        let sql = "SELECT sum(octet_length(data)) FROM git_objects";
        database.value(sql).await.parse::<usize>().unwrap()
    };
    let before = stored().await;
    // Half of them are new, so entries are both replaced and inserted.
    for round in 0..2 {
        let write = async |n: usize| {
            let session = bot.session_with(&format!("p{:03}{}", n * 7, "x".repeat(n % 2))).await;
            text(&session.note(&format!("第{round}轮 {n}")).await["commit"])
        };
        let mut commits = join_all((0..30).map(write)).await;
        let mut newest = bot.log("limit=30").await;
        commits.sort();
        newest.sort();
        assert_eq!(commits, newest);
        bot.caught_up().await;
    }
    let each = (stored().await - before) / 60;
    assert!(each < 1_500, "{each} bytes a write, with a tree of {} bytes", PEOPLE * 31);
    assert_eq!(
        fs::read_dir(bot.root.join(".git/objects/pack"))
            .unwrap()
            .flatten()
            .filter(|it| it.path().extension().unwrap() == "keep")
            .count(),
        1
    );
    assert_git_agrees(&bot).await;

    // Taking a change back gives a tree that is stored already, and the next starts from that.
    bot.post(&format!("/commits/{}/revert", bot.log("limit=1").await[0]), json!({}))
        .await
        .expect(201);
    let replica = world.server.replica().await;
    let there = bot.on(&replica).await;
    for (side, fact) in [(&there, "there"), (&bot, "here"), (&there, "again")] {
        assert_eq!(side.session_with("p599").await.note(fact).await["ok"], true);
    }
    for side in [&bot, &there] {
        side.caught_up().await;
        assert_git_agrees(side).await;
        assert_holds(&String::from_utf8(side.on_disk(&profile(599))).unwrap(), "here\n- again");
    }
    let export = bot.api.get(&format!("{}/export?private=true&history=true", bot.url)).await;
    let (copy, _) = world.import("slug=copy", export.bytes).await;
    assert_eq!(copy.log("limit=1000").await, bot.log("limit=1000").await);
}

#[tokio::test]
async fn a_hand_edit_is_in_its_persons_next_snapshot() {
    let world = World::with(|server| server.env("SOULKEEP_WATCH", "off")).await;
    let bot = world.public_bot().await;
    bot.save(&profile(300), "- 对花生过敏\n");
    assert_holds(&bot.session_with("p300").await.system().await, "对花生过敏");
    bot.save("private/小王/USER.md", "- 新来的\n");
    assert_holds(&bot.session_with("小王").await.system().await, "新来的");
    bot.save("SOUL.md", "Saved a moment ago.");
    assert_holds(&bot.session_with("p000").await.system().await, "Saved a moment ago.");
    fs::remove_dir_all(bot.root.join("private/p599")).unwrap();
    assert_lacks(&bot.session_with("p599").await.system().await, "number599");
    assert_eq!(bot.log("actor=host").await.len(), 4);
    assert_git_agrees(&bot).await;
}

#[tokio::test]
async fn an_edit_to_a_file_that_lags_keeps_both_texts() {
    let world = World::start().await;
    let (bot, replica) = (world.public_bot().await, world.server.replica().await);
    let there = bot.on(&replica).await;
    there.caught_up().await;
    // The other server's folder cannot have this yet.
    let lock = fs::File::create(there.root.join(".git/index.lock")).unwrap();
    bot.session_with("p005").await.note("by the bot").await;
    bot.session_with("p006").await.note("by the bot").await;
    there.save(&profile(5), "- by hand\n");
    there.save(&profile(6), "- 喜欢 tea number6\n- 手写的\n");
    drop(lock);
    fs::remove_file(there.root.join(".git/index.lock")).unwrap();

    there.session_with("p005").await;
    assert_holds(&there.read(&profile(5)).await, "by the bot");
    let files = there.get("/files?limit=1").await;
    let copy =
        files["warnings"].as_array().unwrap().iter().find(|it| it["code"] == "conflict_copy");
    assert_eq!(there.read(&text(&copy.unwrap()["path"])).await, "- by hand\n");
    assert_holds(&there.session_with("p006").await.system().await, "- by the bot\n- 手写的");
}

#[tokio::test]
async fn a_deletion_after_an_unclean_stop_holds() {
    let mut world = World::start().await;
    let bot = world.public_bot().await;
    let head = bot.log("limit=1").await.remove(0);
    world.server.kill9().await;
    fs::write(bot.root.join(".git/soulkeep/target"), head).unwrap();
    fs::remove_dir_all(bot.root.join("private/p007")).unwrap();
    world.server.restart().await;
    let bot = bot.on(&world.server).await;
    assert_lacks(&bot.session_with("p007").await.system().await, "number7");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_edit_made_while_the_disk_was_full_is_seen_as_soon_as_there_is_room() {
    let world = World::with(|server| server.env("SOULKEEP_WATCH", "off")).await;
    let bot = world.public_bot().await;
    world.server.fill_disk(true);
    bot.save(&profile(8), "- 对花生过敏\n");
    bot.session_with("p008").await;
    world.server.fill_disk(false);
    assert_holds(&bot.session_with("p008").await.system().await, "对花生过敏");
}

#[tokio::test]
async fn the_sweep_finds_edits_in_the_folders_of_people_who_are_away() {
    let world = World::start().await;
    let bot = world.public_bot().await;
    let (database, listed) =
        (world.server.database(), "SELECT count(*) FROM commit_paths WHERE path");
    bot.save(&profile(42), "- edited\n");
    eventually(async || database.value(&format!("{listed} = '{}'", profile(42))).await == "2")
        .await;
    bot.save("private/Zoe/USER.md", "- new\n");
    eventually(async || database.value(&format!("{listed} LIKE '%Zoe%'")).await == "1").await;
}

#[tokio::test]
async fn a_file_that_is_skipped_is_reported_and_does_not_make_every_use_a_sync() {
    let world = World::with(|server| server.env("SOULKEEP_WATCH", "off")).await;
    let bot = world.public_bot().await;
    std::os::unix::fs::symlink("SOUL.md", bot.root.join("link.md")).unwrap();
    assert_eq!(bot.warnings().await, ["not_a_file"]);
    let scanned = || bot.root.join(".git/soulkeep/scanned").metadata().unwrap().modified().unwrap();
    // The sweep syncs again now and then, but not twenty times.
    let mut scans = Vec::new();
    for person in 0..20 {
        bot.session_with(&format!("p{person:03}")).await;
        scans.push(scanned());
    }
    scans.dedup();
    assert!(scans.len() <= 5, "{scans:?}");
    bot.save("SOUL.md", "Still seen.");
    assert_holds(&bot.session(json!({})).await.system().await, "Still seen.");
}

#[tokio::test]
async fn a_search_finds_a_persons_own_latest_files_and_an_admins_everyones() {
    let world = World::start().await;
    let bot = world.public_bot().await;
    let session = bot.session_with("p300").await;
    let found = async |query: &str| {
        column(&session.get(&format!("/search?in=files&q={query}")).await, "path")
    };
    assert_eq!(found("tea").await, [profile(300)]);
    assert_eq!(column(&bot.get("/search?q=number599").await, "path"), [profile(599)]);
    bot.write("teas.md", "Tea for all.").await;
    session.write("private/p300/普洱.md", "更喜欢普洱 tea").await;
    session.tool("delete_file", json!({"path": profile(300)})).await;
    let mut paths = found("tea").await;
    paths.sort();
    assert_eq!(paths, ["private/p300/普洱.md", "teas.md"]);
}
