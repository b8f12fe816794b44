//! `memory`.

use serde_json::Value;
use soulkeep_testkit::temp_dir;

use super::assert_has;
use crate::BINARY;
use crate::world::{World, items, text};

#[tokio::test]
async fn files_are_written_listed_read_searched_and_deleted() {
    let world = World::start().await;
    let shell = world.shell();
    let path = "笔记/50% #1.md";
    shell.feed(&["memory", "put", path, "-m", "记下"], "普洱耐泡\r\n".as_bytes()).await.ok();
    assert_eq!(shell.ok(&["memory", "cat", path]).await, "普洱耐泡\r\n");
    let list = shell.ok(&["memory", "ls"]).await;
    assert_has(&list, path);
    assert_has(&list, "6/5000");
    assert_has(
        &shell.ok(&["memory", "search", "普洱", "--in", "files"]).await,
        &format!("{path}:1"),
    );
    assert_eq!(shell.ok(&["memory", "path"]).await.trim_end(), world.bot.root.to_str().unwrap());

    shell.feed(&["memory", "put", "blob.bin"], b"\xff\x00\x1b").await.ok();
    assert_eq!(shell.run(&["memory", "cat", "blob.bin"]).await.stdout, b"\xff\x00\x1b");
    assert_eq!(shell.json(&["memory", "cat", "blob.bin"]).await["base64"], "/wAb");
    shell.ok(&["memory", "rm", path]).await;
    assert_eq!(shell.run(&["memory", "cat", path]).await.code, Some(1));
    // As a URL, this would name the bot's limits.
    shell.run(&["memory", "rm", "../limits"]).await.fails(2, "\"..\"");
}

#[tokio::test]
async fn history_is_read_and_restored() {
    let world = World::start().await;
    let shell = world.shell();
    let first = world.bot.write("tea.md", "绿茶\n").await;
    let second = world.bot.write("tea.md", "绿茶\n红茶\n").await;

    let log = shell.ok(&["memory", "log", "tea.md"]).await;
    assert_eq!(Vec::from_iter(log.lines().skip(1).map(|it| &it[..8])), [&second[..8], &first[..8]]);
    assert_eq!(items(&shell.json(&["memory", "log", "-n", "1"]).await).len(), 1);
    assert_has(&shell.ok(&["memory", "diff"]).await, " 绿茶\n+红茶\n");
    assert_has(&shell.ok(&["memory", "diff", "HEAD", &first]).await, "-红茶\n");
    assert_has(&shell.ok(&["memory", "show", &first[..8]]).await, "+绿茶\n");
    let blame = shell.ok(&["memory", "blame", "tea.md"]).await;
    assert_eq!(Vec::from_iter(blame.lines().map(|it| &it[..8])), [&first[..8], &second[..8]]);
    assert_eq!(shell.ok(&["memory", "cat", "tea.md", "--rev", &first]).await, "绿茶\n");

    shell.run(&["memory", "restore", &first]).await.fails(2, "PATH");
    assert_has(&shell.ok(&["memory", "restore", &first, "tea.md"]).await, "Restored tea.md");
    assert_eq!(world.bot.read("tea.md").await, "绿茶\n");
    assert_eq!(shell.json(&["memory", "restore", &first, "--all"]).await["changed"], false);
}

#[tokio::test]
async fn a_list_longer_than_a_page_is_whole() {
    let world = World::start().await;
    world.bot.write("long.md", "line\n".repeat(1_001)).await;
    assert_eq!(world.shell().ok(&["memory", "blame", "long.md"]).await.lines().count(), 1_001);
}

#[tokio::test]
async fn an_edit_is_one_commit_and_leaves_no_draft() {
    let (world, drafts) = (World::start().await, temp_dir());
    let shell = world.shell().env("TMPDIR", drafts.path().to_str().unwrap());
    let appending = shell.env("EDITOR", "echo 龙井 >>");
    for expected in ["龙井\n", "龙井\n龙井\n"] {
        appending.ok(&["memory", "edit", "茶 叶.md", "-m", "加茶"]).await;
        assert_eq!(world.bot.read("茶 叶.md").await, expected);
    }
    let commits = world.bot.commits().await;
    assert_eq!(commits[0]["message"], "加茶");

    assert_has(&shell.env("EDITOR", "true").ok(&["memory", "edit", "new.md"]).await, "unchanged");
    shell.env("EDITOR", "false").run(&["memory", "edit", "SOUL.md"]).await.fails(1, "editor");
    appending.run(&["memory", "edit", "SOUL.md", "-b", "nobody"]).await.fails(1, "bot");
    assert_eq!(world.bot.commits().await, commits);
    assert_eq!(drafts.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_conflict_loses_neither_version() {
    let (world, drafts) = (World::start().await, temp_dir());
    let shell = world.shell().env("TMPDIR", drafts.path().to_str().unwrap());
    for path in ["SOUL.md", "new.md"] {
        let editor = format!("echo theirs | '{BINARY}' memory put {path} >/dev/null; echo mine >");
        let ran = shell.env("EDITOR", editor).run(&["memory", "edit", path, "--json"]).await;
        let ran = ran.fails(1, "changed while you were editing");
        assert_eq!(world.bot.read(path).await, "theirs\n");

        let draft = text(&serde_json::from_str::<Value>(&ran.stderr).unwrap()["draft"]);
        shell.ok(&["memory", "put", path, &draft]).await;
        assert_eq!(world.bot.read(path).await, "mine\n");
    }
}

#[tokio::test]
async fn a_listing_gives_each_warning_once() {
    let world = World::start().await;
    world.bot.write("tea.md", b"Du th\xe9 \xe0 la menthe, s'il vous pla\xeet.").await;
    let warnings = world.bot.get("/files").await["warnings"].clone();
    let printed = world.shell().run(&["memory", "ls"]).await;
    assert_eq!(printed.stderr.matches(&text(&warnings[0]["detail"])).count(), 1);
}
