//! Moving files, and changes that meet lines which have moved or changed.

use serde_json::json;

use crate::world::{World, column, items, text};

#[tokio::test]
async fn a_folder_moves_with_its_history_and_replaces_nothing() {
    let World { bot, .. } = &World::start().await;
    let first = bot.write("notes/tea.md", "- oolong\n").await;
    bot.write("notes/deep/copy.md", "- oolong\n").await;
    bot.write("notes2.md", "beside it").await;
    let post =
        async |from: &str, to: &str| bot.post("/move", json!({"from": from, "to": to})).await;

    for (from, to, status) in [
        ("notes/tea.md", "NOTES2.md", 409),
        ("notes", "notes/inner", 409),
        ("notes2.md", "notes", 409),
        ("nothing", "else", 404),
        ("notes", "/abs", 422),
    ] {
        post(from, to).await.expect(status);
    }
    assert_eq!(post("notes", "notes").await.expect(200)["changed"], false);
    let moved = post("notes", "private/ann/笔记").await.expect(200);
    assert_eq!(moved["paths"], json!(["private/ann/笔记/deep/copy.md", "private/ann/笔记/tea.md"]));
    let history = column(&bot.get("/commits?path=private/ann/笔记/tea.md").await, "id");
    assert_eq!(history, [text(&moved["commit"]), first.clone()]);
    assert!(!bot.root.join("notes/tea.md").exists());
    post("notes2.md", "Notes2.md").await.expect(200);

    assert_eq!(items(&bot.get(&format!("/commits?since={first}")).await).len(), 4);
    assert!(items(&bot.get("/commits?since=2999-01-01T00:00:00Z").await).is_empty());
}

#[tokio::test]
async fn a_write_merges_only_when_asked_and_never_the_same_line() {
    let World { bot, api, .. } = &World::start().await;
    bot.write("a.md", "one\ntwo\n").await;
    let read = api.get(&bot.file_url("a.md")).await;
    let stale = api.with_header("if-match", read.header("etag").unwrap());
    bot.write("a.md", "one\n二\n").await;

    stale.put(&bot.file_url("a.md"), "ONE\ntwo\n").await.expect(412);
    let clash = stale.put(&bot.file_url("a.md?merge=true"), "one\nTWO\n").await.expect(412);
    assert!(text(&clash["conflicts"][0]["since"]).contains("+二"));
    let written = stale.put(&bot.file_url("a.md?merge=true"), "ONE\ntwo\n").await.expect(200);
    assert_eq!((&written["merged"], &*bot.read("a.md").await), (&json!(true), "ONE\n二\n"));
}

#[tokio::test]
async fn a_revert_takes_out_a_line_that_has_moved() {
    let World { bot, .. } = &World::start().await;
    bot.write("a.md", "- a\r\n- b\r\n- c\r\n").await;
    let added = bot.write("a.md", "- a\r\n- b\r\n- c\r\n- wrong\r\n- false\r\n").await;
    bot.write("a.md", "- wrong\r\n- a\r\n- b\r\n- c\r\n- false\r\n").await;
    let revert = format!("/commits/{added}/revert");
    bot.post(&revert, json!({})).await.expect(201);
    assert_eq!(bot.read("a.md").await, "- a\r\n- b\r\n- c\r\n");
    assert_eq!(bot.post(&revert, json!({})).await.expect(200)["changed"], false);
}

#[tokio::test]
async fn a_revert_keeps_a_copy_of_its_line_that_was_added_later() {
    let World { bot, .. } = &World::start().await;
    bot.write("a.md", "## 安\n- 住在北京\n").await;
    let added = bot.write("a.md", "## 安\n- 花生过敏\n- 住在北京\n").await;
    bot.write("a.md", "## 安\n- 花生过敏\n- 住在北京\n## 波\n- 花生过敏\n").await;
    bot.post(&format!("/commits/{added}/revert"), json!({})).await.expect(201);
    assert_eq!(bot.read("a.md").await, "## 安\n- 住在北京\n## 波\n- 花生过敏\n");
}

#[tokio::test]
async fn a_soul_that_was_moved_away_says_so_and_can_come_back() {
    let World { bot, .. } = &World::start().await;
    let away = bot.post("/move", json!({"from": "SOUL.md", "to": "old/soul.md"})).await;
    assert_eq!(away.expect(200)["resets_soul"], true);
    bot.post("/move", json!({"from": "old/", "to": "旧/"})).await.expect(200);
    bot.post("/move", json!({"from": "旧/soul.md", "to": "SOUL.md"})).await.expect(200);
    assert_eq!(bot.read("SOUL.md").await, "你是茶博士。");
}
