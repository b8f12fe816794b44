//! Files through the API, as real git sees them.

use std::fs;
use std::os::unix::fs::symlink;

use futures_util::future::join_all;
use serde_json::json;
use soulkeep_testkit::{git, temp_dir};

use crate::disk::assert_git_agrees;
use crate::world::{World, column, text};

#[tokio::test]
async fn each_write_is_one_attributed_commit() {
    let world = World::start().await;
    let (bot, url) = (&world.bot, world.bot.file_url("people/小王.md"));
    let editor = world.key(json!({"role": "admin", "name": "编辑"})).await;

    let created = editor.put(&format!("{url}?message=记下小王"), "乌龙茶").await.expect(201);
    assert_eq!(created["file"]["path"], "people/小王.md");
    assert_eq!((&created["file"]["bytes"], &created["file"]["pinned"]), (&json!(9), &json!(false)));
    assert_eq!(fs::read_to_string(bot.root.join("people/小王.md")).unwrap(), "乌龙茶");
    let log = git(&bot.root, &["log", "-1", "--format=%an: %s", "--name-only"]).await;
    assert_eq!(log, "编辑: 记下小王\n\npeople/小王.md\n");
    let commit = &bot.commits().await[0];
    assert_eq!(commit["actor"], json!({"kind": "api", "name": "编辑"}));
    assert_eq!(commit["paths"], json!(["people/小王.md"]));
    assert_eq!(editor.put(&url, "乌龙茶").await.expect(200)["commit"], created["commit"]);

    bot.write("USER.md", "owner").await;
    let listed = column(&bot.get("/files").await, "path");
    assert_eq!(listed, ["SOUL.md", "MEMORY.md", "USER.md", "people/小王.md"]);

    let deleted = editor.delete(&url).await.expect(200);
    editor.delete(&url).await.expect(404);
    assert_eq!(editor.get(&url).await.expect(404)["code"], "file_not_found");
    let history = column(&bot.get("/commits?path=people/小王.md").await, "id");
    assert_eq!(history, [text(&deleted["commit"]), text(&created["commit"])]);
    assert_git_agrees(bot).await;
}

#[tokio::test]
async fn bytes_come_back_exactly_even_after_the_clone_is_lost() {
    let World { api, bot, .. } = &World::start().await;
    let files: [(&str, &[u8]); 6] = [
        ("MEMORY.md", b"\xef\xbb\xbfone\r\ntwo \r\n"),
        ("USER.md", b"\xff\0\xfe"),
        ("empty.md", b""),
        ("page.html", b"<script></script>"),
        ("draft.md~", b"named like an editor's backup"),
        ("quoted.md", b"<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n"),
    ];
    for (path, bytes) in files {
        bot.write(path, bytes).await;
    }
    fs::remove_dir_all(&bot.root).unwrap();
    for (path, bytes) in files {
        let reply = api.get(&bot.file_url(path)).await;
        assert_eq!(reply.bytes, bytes, "{path}");
        assert!(!reply.header("content-type").unwrap().contains("html"));
        assert_eq!(fs::read(bot.root.join(path)).unwrap(), bytes, "{path}");
    }
    assert_eq!(bot.commits().await.len(), 1 + files.len());
    assert_git_agrees(bot).await;
}

#[tokio::test]
async fn a_write_can_depend_on_what_was_read() {
    let World { api, bot, .. } = &World::start().await;
    let url = bot.file_url("notes.md");
    let (if_match, if_none_match) =
        (|tag| api.with_header("if-match", tag), |tag| api.with_header("if-none-match", tag));
    if_match("*").put(&url, "one").await.expect(412);
    let created = if_none_match("*").put(&url, "one").await;
    let first = created.header("etag").unwrap();
    assert_eq!(api.get(&url).await.header("etag"), Some(first));
    for tag in ["*", first] {
        if_none_match(tag).get(&url).await.expect(304);
        if_none_match(tag).put(&url, "lost").await.expect(412);
        if_match(first).with_header("if-none-match", tag).put(&url, "lost").await.expect(412);
    }

    let updated = if_match(first).put(&url, "two").await;
    for stale in [first, "nonsense", ""] {
        if_match(stale).put(&url, "lost").await.expect(412);
        if_match(stale).delete(&url).await.expect(412);
    }
    fs::write(bot.root.join("notes.md"), "by hand").unwrap();
    if_match(updated.header("etag").unwrap()).put(&url, "lost").await.expect(412);
    assert_eq!(bot.read("notes.md").await, "by hand");
}

#[tokio::test]
async fn writes_through_two_replicas_lose_nothing_and_if_match_has_one_winner() {
    let world = World::start().await;
    let replica = world.server.replica().await;
    let bots = [world.bot.clone(), world.bot.on(&replica).await];

    join_all((0..16).map(async |n| bots[n % 2].write(&format!("{n}.md"), n.to_string()).await))
        .await;
    for n in 0..16 {
        assert_eq!(bots[1 - n % 2].read(&format!("{n}.md")).await, n.to_string());
    }

    let url = world.bot.file_url("0.md");
    let read = world.api.get(&url).await;
    let rivals = join_all((0..8).map(async |n| {
        let api = bots[n % 2].api.with_header("if-match", read.header("etag").unwrap());
        api.put(&url, format!("rival {n}")).await.status
    }));
    let statuses = rivals.await;
    assert_eq!(statuses.iter().filter(|status| **status == 412).count(), 7, "{statuses:?}");
    let winner = statuses.iter().position(|status| *status == 200).unwrap();
    for bot in &bots {
        assert_eq!(bot.read("0.md").await, format!("rival {winner}"));
        assert_eq!(bot.commits().await.len(), 18);
        assert_git_agrees(bot).await;
    }
}

#[tokio::test]
async fn paths_that_leave_the_root_enter_git_or_clash_are_refused() {
    let World { api, bot, .. } = &World::start().await;
    let (long, deep) = ("n".repeat(256), "a/".repeat(16) + "a");
    for path in [
        "../x.md",
        "a/%2e%2e/%2e%2e/x.md",
        "..%5Cx.md",
        "/x.md",
        "%2Fx.md",
        "C:/x.md",
        ".git/config",
        "a/.GIT/x",
        ".git./x",
        "GIT~1/x",
        ".g%E2%80%8Cit/x",
        "a%00.md",
        "a/",
        &long,
        &deep,
    ] {
        for method in ["GET", "PUT", "DELETE"] {
            let reply = api.verbatim(method, &bot.file_url(path), "").await;
            assert_eq!(reply.json["code"], "invalid_path", "{method} {path}: {reply:?}");
        }
    }
    bot.write("notes/tea.md", "x").await;
    for clash in ["notes", "notes/tea.md/x", "notes/TEA.md"] {
        assert_eq!(api.put(&bot.file_url(clash), "x").await.expect(409)["code"], "path_conflict");
    }
    assert_eq!(bot.commits().await.len(), 2);
    assert_git_agrees(bot).await;
}

#[tokio::test]
async fn links_are_never_followed() {
    let World { api, bot, .. } = &World::start().await;
    let outside = temp_dir();
    let target = outside.path().join("target.md");
    fs::write(&target, "not the bot's").unwrap();
    symlink(&target, bot.root.join("USER.md")).unwrap();
    symlink(outside.path(), bot.root.join("folder")).unwrap();

    assert!(!text(&bot.get("/prompt?person=owner").await["system"]).contains("not the bot's"));
    assert_eq!(bot.get("/files").await["warnings"][0]["code"], "not_a_file");
    for path in ["USER.md", "folder/target.md"] {
        api.get(&bot.file_url(path)).await.expect(404);
        bot.write(path, "the bot's").await;
        assert_eq!(bot.read(path).await, "the bot's");
        api.delete(&bot.file_url(path)).await.expect(200);
    }
    api.delete(&format!("{}?purge=true", bot.url)).await.expect(204);
    assert_eq!(fs::read_to_string(&target).unwrap(), "not the bot's");
}
