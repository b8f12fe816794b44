//! Connections that go silent, and a disk that takes nothing more.

use std::time::Duration;

use serde_json::json;
use soulkeep_testkit::{Database, Relay, eventually};

use crate::workshop::assert_holds;
use crate::world::{World, text};

#[tokio::test]
async fn a_bot_works_again_after_its_connections_go_silent_in_the_middle_of_a_write() {
    let database = Database::create().await;
    let relay = Relay::to(&database);
    let World { bot, server: _server, model: _model, .. } =
        &World::with(|server| server.database(&database).env("DATABASE_URL", relay.url())).await;
    let session = bot.session_with("ann").await;
    // The write takes the bot's lock here and its row there, and then its answer is lost.
    let delay = database.hold("LOCK TABLE git_objects IN SHARE MODE").await;
    let cut = async {
        database.until_blocked(1).await;
        relay.silence(Duration::MAX);
        drop(delay);
    };
    let url = bot.file_url("lost.md");
    let (lost, ()) = tokio::join!(bot.api.put(&url, "lost"), cut);
    assert_eq!(lost.expect(503)["code"], "no_database");

    let note = json!({"action": "add", "content": "喜欢茶"});
    eventually(async || session.post("/tools/memory", note.clone()).await.status == 200).await;
    eventually(async || session.send("你好").await.status == 200).await;
    bot.api.get(&url).await.expect(404);
}

#[tokio::test]
async fn a_statement_that_is_only_slow_is_waited_for() {
    let World { bot, server, model: _model, .. } = &World::start().await;
    let slow = "CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(13); RETURN NULL; END';
        CREATE TRIGGER slowly AFTER INSERT ON commits EXECUTE FUNCTION slowly()";
    server.database().execute(slow).await;
    bot.write("tea.md", "乌龙").await;
    assert!(!server.logs().contains("silent"));
}

#[tokio::test]
async fn a_database_that_is_full_or_read_only_is_named() {
    let World { bot, server, model: _model, .. } = &World::start().await;
    for (condition, named) in
        [("disk_full", "disk is full"), ("read_only_sql_transaction", "is read-only")]
    {
        let refuse = format!(
            "CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE {condition}; END';
             CREATE OR REPLACE TRIGGER refuse AFTER INSERT ON commits EXECUTE FUNCTION refuse()"
        );
        server.database().execute(&refuse).await;
        assert_holds(
            &text(&bot.api.put(&bot.file_url("tea.md"), "茶").await.expect(503)["detail"]),
            named,
        );
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_is_named_and_the_bot_goes_on_remembering() {
    let World { bot, server, model, .. } = &World::start().await;
    server.fill_disk(true);
    model.script([crate::talk::remember("喜欢乌龙茶"), "记住了".into()]);
    let turn = bot.session(json!({})).await.say("我喜欢乌龙茶").await;
    assert_eq!((&turn["reply"], turn["commits"].as_array().unwrap().len()), (&json!("记住了"), 1));
    assert_holds(&bot.session(json!({})).await.system().await, "喜欢乌龙茶");

    let finding = &bot.get("/doctor").await["items"][0];
    assert_eq!(
        (&finding["code"], &finding["severity"]),
        (&json!("disk_unusable"), &json!("error"))
    );
    assert_holds(&text(&finding["detail"]), "disk of this server is full");
    let diff = bot.api.get(&format!("{}/commits/HEAD", bot.url)).await.expect(503);
    assert_holds(&text(&diff["detail"]), "disk of this server is full");

    server.fill_disk(false);
    assert_eq!(bot.warnings().await, [""; 0]);
    crate::disk::assert_git_agrees(bot).await;
}
