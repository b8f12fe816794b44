//! The bot's tools, in a turn and through their own route.

use std::process::Command;

use serde_json::{Value, json};
use soulkeep_testkit::eventually;
use soulkeep_testkit::model::Step;

use crate::talk::{assert_one_prefix, remember};
use crate::world::{Session, World, text};

async fn allowed(session: &Session, name: &str, arguments: Value) -> String {
    let answer = session.tool(name, arguments).await;
    assert_eq!(answer["ok"], true, "{answer}");
    text(&answer["result"])
}

async fn refused(session: &Session, name: &str, arguments: Value) -> String {
    let answer = session.tool(name, arguments).await;
    assert_eq!((&answer["ok"], &answer["commit"]), (&json!(false), &Value::Null), "{answer}");
    text(&answer["result"])
}

#[tokio::test]
async fn memory_edits_one_entry_within_the_limit() {
    let World { server: _server, bot, .. } = World::start().await;
    bot.set_limits(json!({"memory": 500})).await;
    bot.write("MEMORY.md", "green tea\r\n§\r\nblack tea\r\n").await;
    let session = bot.session(json!({})).await;

    let commits = bot.commits().await.len();
    allowed(&session, "memory", json!({"action": "add", "content": "green tea"})).await;
    let several = refused(&session, "memory", json!({"action": "remove", "old_text": "tea"})).await;
    assert!(several.contains("green tea") && several.contains("black tea"), "{several}");
    let too_long = json!({"action": "add", "content": "茶".repeat(500)});
    let full = refused(&session, "memory", too_long).await;
    assert!(full.contains("/500") && full.contains("black tea"), "{full}");
    assert_eq!(bot.commits().await.len(), commits);

    let replace = json!({"action": "replace", "old_text": "black", "content": "乌龙茶"});
    allowed(&session, "memory", replace).await;
    assert_eq!(bot.read("MEMORY.md").await, "green tea\r\n§\r\n乌龙茶\r\n");

    let edit = json!({"path": "MEMORY.md", "old_text": "乌龙茶", "new_text": "茶".repeat(600)});
    assert!(allowed(&session, "edit_file", edit).await.contains("over its limit"));
}

#[tokio::test]
async fn file_tools_run_with_the_sessions_rights_and_what_it_has_seen() {
    let World { server: _server, model, bot, .. } = World::start().await;
    bot.write("notes/茶.md", "old").await;
    bot.write("private/bob/USER.md", "a secret").await;
    let session = bot.session_with("carol").await;

    let overwrite = json!({"path": "notes/茶.md", "content": "new"});
    refused(&session, "write_file", overwrite.clone()).await;
    assert!(allowed(&session, "read_file", json!({"path": "notes/茶.md"})).await.contains("old"));
    allowed(&session, "write_file", overwrite).await;
    allowed(&session, "move_file", json!({"from": "notes/茶.md", "to": "tea.md"})).await;
    assert_eq!(bot.read("tea.md").await, "new");
    let listed = allowed(&session, "list_files", json!({})).await;
    assert!(listed.contains("tea.md") && !listed.contains("bob"), "{listed}");
    let deleted = session.tool("delete_file", json!({"path": "tea.md"})).await;
    let head = &bot.commits().await[0];
    assert_eq!((&head["id"], &head["session_id"]), (&deleted["commit"], &json!(session.id)));

    refused(&session, "read_file", json!({"path": "private/bob/USER.md"})).await;
    refused(&session, "read_file", json!({})).await;
    session.post("/tools/shell", json!({})).await.expect(404);
    assert_eq!((model.request_count(), session.transcript("id").await.len()), (0, 0));
}

#[tokio::test]
async fn each_call_of_a_round_gets_a_result_and_each_commit_names_its_turn() {
    let World { server: _server, model, bot, .. } = World::start().await;
    let session = bot.session_with("owner").await;
    let round = remember("likes tea")
        .and_call("shell", json!({}))
        .and_call("read_file", json!("{not json"))
        .and_call("memory", json!({"action": "\0"}))
        .and_call("read_file", json!({"path": "a\0b", "\0": 1}))
        .and_call("write_file", json!({"path": "tea.md", "content": "乌龙"}));
    model.script([round, Step::text("Done.\0")]);
    let turn = session.say("go").await;

    let results = model.last_request().tool_results();
    let refusals: Vec<_> = results.iter().map(|result| result.starts_with("Refused")).collect();
    assert_eq!(refusals, [false, true, true, true, true, false]);
    let commits = bot.commits().await;
    assert_eq!(turn["commits"], json!([commits[1]["id"], commits[0]["id"]]));
    assert_eq!(commits[0]["turn_id"], turn["id"]);
    assert_eq!(commits[0]["actor"]["kind"], "bot");
    assert_one_prefix(&model);
}

#[tokio::test]
async fn a_model_that_keeps_misquoting_is_stopped_and_the_person_gets_a_reply() {
    let World { server: _server, model, bot, .. } = World::start().await;
    bot.set_limits(json!({"memory": 500})).await;
    bot.set(json!({"max_tool_rounds": 3})).await;
    bot.write("MEMORY.md", format!("- likes tea\n- {}", "茶".repeat(486))).await;
    let session = bot.session(json!({})).await;
    let misquote = json!({"action": "replace", "old_text": "loves tea", "content": "coffee"});
    model.set_default(Step::call("memory", misquote));

    let events = session.begin("I prefer coffee now").await.1.rest().await;
    let [.., delta, done] = &events[..] else { panic!("{events:?}") };
    assert!(text(&done.json["reply"]).contains("ran out of steps"));
    assert_eq!(delta.json["text"], done.json["reply"]);
    let results = model.last_request().tool_results();
    assert_eq!((model.request_count(), results.len()), (4, 3));
    assert!(results[0].contains("- likes tea") && results[2].contains("Reply to the person"));

    model.set_default("Fine.");
    assert_eq!(session.say("never mind").await["reply"], "Fine.");
    assert_one_prefix(&model);
}

#[tokio::test]
async fn the_files_are_on_disk_by_the_time_of_the_reply() {
    let World { model, bot, server, .. } =
        &World::with(|server| server.env("SOULKEEP_WATCH", "off")).await;
    let (session, database) = (bot.session(json!({})).await, server.database());
    model.push(Step::call("write_file", json!({"path": "茶.md", "content": "乌龙"})));
    let before_push = database.hold("SELECT FROM bots FOR NO KEY UPDATE").await;
    let slow_disk = async {
        database.until_blocked(1).await;
        // The checkout reads this file first, and a pipe keeps it there until the turn is stored.
        let pipe = bot.root.join(".git/soulkeep/target");
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        drop(before_push);
        eventually(async || database.value("SELECT status FROM turns").await == "done").await;
        tokio::fs::write(pipe, "").await.unwrap();
    };
    let turn = async {
        session.say("write").await;
        assert_eq!(bot.on_disk("茶.md"), "乌龙".as_bytes());
    };
    tokio::join!(turn, slow_disk);
    crate::disk::assert_git_agrees(bot).await;
}

#[tokio::test]
async fn a_write_that_the_clone_cannot_hold_reaches_it_later() {
    let World { api, bot, server: _server, .. } = &World::start().await;
    // A file in the place of each folder for objects stops even root.
    let blocked = (0..=255).map(|byte| bot.root.join(format!(".git/objects/{byte:02x}")));
    let blocked: Vec<_> = blocked.filter(|path| std::fs::File::create_new(path).is_ok()).collect();
    bot.write("茶/乌龙.md", "oolong").await;
    assert_eq!(api.get(&bot.file_url("茶/乌龙.md")).await.text(), "oolong");
    assert!(!bot.root.join("茶").exists());
    blocked.iter().for_each(|path| std::fs::remove_file(path).unwrap());
    assert_eq!(bot.warnings().await, [""; 0]);
    assert_eq!(bot.on_disk("茶/乌龙.md"), b"oolong");
    crate::disk::assert_git_agrees(bot).await;
}

#[tokio::test]
async fn a_file_that_was_read_may_be_replaced_in_that_turn_or_a_later_one() {
    let World { model, bot, server: _server, .. } = &World::start().await;
    let paths = ["now.md", "later.md", "unread.md"];
    for path in paths {
        bot.write(path, "旧").await;
    }
    let read = |path| Step::call("read_file", json!({"path": path}));
    let write = |path| Step::call("write_file", json!({"path": path, "content": "新"}));
    let session = bot.session(json!({})).await;
    model.script([read("now.md"), read("later.md"), write("now.md")]);
    session.say("one").await;
    model.script([write("later.md"), write("unread.md")]);
    session.say("two").await;
    assert_eq!(paths.map(|path| bot.on_disk(path)), ["新", "新", "旧"].map(str::as_bytes));
}
