//! `bot`, `limits`, `prompt-size`, `doctor`, `dream` and `key`.

use serde_json::json;
use soulkeep_testkit::model::Step;

use super::{Shell, assert_has};
use crate::talk::remember;
use crate::world::{World, column, items, text};

#[tokio::test]
async fn a_bot_is_made_changed_deleted_and_erased() {
    let world = World::start().await;
    let shell = world.shell();
    let create = ["bot", "create", "tea", "--name", "茶博士", "--soul-file", "-"];
    shell.feed(&create, "你是茶博士。".as_bytes()).await.ok();
    assert_eq!(shell.ok(&["memory", "cat", "SOUL.md", "-b", "tea"]).await, "你是茶博士。");
    shell.run(&["bot", "create", "tea"]).await.fails(1, "tea");

    // Three Chinese characters take six columns.
    let list = shell.ok(&["bot", "list"]).await;
    assert_has(&list, "SLUG     NAME     MODEL");
    assert_has(&list, "\ntea      茶博士   (default)");

    let set =
        ["bot", "set", "tea", "--set", "time_zone=Asia/Shanghai", "--set", "core_memory=false"];
    assert_eq!(shell.json(&set).await["settings"]["core_memory"], false);
    assert_has(&shell.ok(&["bot", "show", "tea"]).await, "Asia/Shanghai");
    shell.run(&["bot", "set", "tea"]).await.fails(2, "say what to change");

    shell.ok(&["bot", "delete", "tea"]).await;
    assert_eq!(column(&shell.json(&["bot", "list", "--deleted"]).await, "slug"), ["tea"]);
    shell.ok(&["bot", "undelete", "tea"]).await;
    shell.ok(&["bot", "delete", "tea", "--purge"]).await;
    shell.run(&["bot", "undelete", "tea"]).await.fails(1, "bot");
}

#[tokio::test]
async fn limits_change_the_prompts_size_and_doctor_tells() {
    let world = World::start().await;
    let shell = world.shell();
    assert_eq!(shell.ok(&["doctor", "--strict"]).await, "Nothing is amiss.\n");
    world.bot.write("SOUL.md", "茶。\n".repeat(400)).await;
    let whole = shell.json(&["prompt-size"]).await;
    let system = world.bot.session_with("owner").await.system().await;
    assert_eq!(whole["system"]["chars"], system.chars().count());

    assert_eq!(shell.json(&["limits", "--soul", "500"]).await["soul"], 500);
    assert_has(&shell.ok(&["limits"]).await, "SOUL.md    500\n");
    assert_has(&shell.ok(&["limits", "--history"]).await, "soul 5000 → 500");
    shell.run(&["limits", "--memory", "7"]).await.fails(1, "500 to 50000");
    let cut = shell.json(&["prompt-size"]).await;
    assert!(cut["estimated_tokens"].as_u64() < whole["estimated_tokens"].as_u64());
    assert_has(&shell.ok(&["prompt-size", "--group"]).await, "tool definitions");

    let strict = shell.run(&["doctor", "--strict"]).await.fails(1, "attention");
    assert_has(&strict.text(), "over_limit SOUL.md");
    assert_eq!(shell.json(&["limits", "--reset"]).await["soul"], 5000);
    shell.ok(&["doctor"]).await;
    world.model.set_default(Step::error(400, "no such model"));
    assert_has(
        &shell.run(&["doctor", "--model"]).await.fails(1, "attention").text(),
        "model_failed",
    );
}

#[tokio::test]
async fn a_dream_is_run_shown_and_undone() {
    let world = World::start().await;
    let shell = world.shell();
    assert_eq!(shell.ok(&["dream"]).await, "Nothing new to dream about.\n");
    world.bot.hears("owner", "我喜欢乌龙茶").await;
    world.model.set_default(Step::error(400, "no such model"));
    assert_eq!(shell.run(&["dream"]).await.code, Some(1));

    world.model.respond_with(|request| match request.ends_with_tool_result() {
        false => remember("乌龙茶最好"),
        true => Step::text("Filed."),
    });
    let id = text(&shell.json(&["dream", "run"]).await["runs"][0]["id"]);
    assert_has(&shell.ok(&["dream", "list"]).await, &id);
    assert_has(&shell.ok(&["dream", "show", &id]).await, "乌龙茶最好");
    assert_has(&shell.ok(&["dream", "undo", &id]).await, "Undone in");
    assert!(!world.bot.read("MEMORY.md").await.contains("乌龙茶"));
}

#[tokio::test]
async fn a_key_is_printed_alone_and_works_until_revoked() {
    let world = World::start().await;
    let shell = world.shell();
    let secret = shell.ok(&["key", "create", "read", "--bot", "ada", "--name", "审计"]).await;
    let reader = Shell::on(&world.server.data_dir()).env("SOULKEEP_KEY", secret.trim());
    assert_eq!(reader.json(&["bot", "show"]).await["slug"], "ada");
    assert_eq!(reader.run(&["limits", "--reset"]).await.code, Some(1));

    let list = shell.ok(&["key", "list"]).await;
    assert!(list.ends_with("  ada\n") && !list.contains(secret.trim()), "{list}");
    let key = items(&shell.json(&["key", "list"]).await).pop().unwrap();
    assert_eq!(
        shell.json(&["key", "revoke", &text(&key["id"])]).await,
        json!({"revoked": key["id"]})
    );
    reader.run(&["bot", "list"]).await.fails(1, "key");
}
