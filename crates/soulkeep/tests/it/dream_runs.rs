//! A run is all or nothing, bounded, listed and undoable.

use serde_json::json;
use soulkeep_testkit::eventually;
use soulkeep_testkit::model::{Gate, Step};

use crate::dream::write;
use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{World, column, items, text};

const NOTES: &str = "one\ntwo\nthree\nfour\nfive\n";

fn edit(old: &str, new: &str) -> Step {
    Step::call("edit_file", json!({"path": "notes.md", "old_text": old, "new_text": new}))
}

#[tokio::test]
async fn a_failed_run_changes_nothing_keeps_its_cursor_and_blocks_nobody() {
    let World { bot, model, server: _server, .. } = &World::start().await;
    bot.hears("owner", "We keep bees.").await;
    bot.hears("ann", "hello").await;
    let before = bot.commits().await;
    model.script([write("bees.md", "Two hives."), Step::error(400, "out of order")]);
    let dreamt = bot.post("/dreams", json!({})).await.expect(200);
    assert_eq!((&dreamt["status"], &dreamt["commits"]), (&json!("failed"), &json!([])));
    assert_eq!(column(&bot.get("/dreams").await, "status"), ["done", "failed"]);
    assert!(bot.commits().await == before && !bot.root.join("bees.md").exists());
    let findings = bot.get("/doctor").await;
    assert_eq!(column(&findings, "code"), ["dreams_failing"]);
    assert_holds(&column(&findings, "detail")[0], "out of order");

    model.push(write("bees.md", "Two hives."));
    assert_eq!(bot.dream().await.len(), 1);
    assert!(model.last_request().mentions("We keep bees."));
    assert_holds(&bot.read("bees.md").await, "Two hives.");
    assert_eq!(bot.get("/doctor").await["items"], json!([]));
}

#[tokio::test]
async fn a_run_that_saves_nothing_still_moves_its_cursor() {
    let World { bot, model, server: _server, .. } = &World::start().await;
    bot.hears("ann", "hello").await;
    let run = bot.dream().await.remove(0);
    assert!(run["status"] == "done" && run["commit"].is_null(), "{run}");
    assert!(bot.dream().await.is_empty());
    assert_eq!(model.request_count(), 1);
}

#[tokio::test]
async fn a_run_is_one_commit_merged_with_edits_made_meanwhile() {
    let World { bot, model, server: _server, .. } = &World::start().await;
    bot.write("notes.md", NOTES).await;
    bot.hears("owner", "hello").await;
    let (gate, before) = (Gate::new(), bot.commits().await.len());
    model.script([edit("one", "ONE"), write("bees.md", "x"), Step::text("Tidied.").held(&gate)]);
    let (runs, ()) = tokio::join!(bot.dream(), async {
        model.wait_for_request(3).await;
        assert_eq!(bot.read("notes.md").await, NOTES);
        std::fs::write(bot.root.join("notes.md"), NOTES.replace("five", "FIVE")).unwrap();
        gate.release();
    });
    assert_eq!(bot.read("notes.md").await, "ONE\ntwo\nthree\nfour\nFIVE\n");
    let commits = bot.commits().await;
    assert_eq!((commits.len(), &commits[0]["id"]), (before + 2, &runs[0]["commit"]));
    assert_eq!(commits[0]["paths"], json!(["bees.md", "notes.md"]));
}

#[tokio::test]
async fn a_run_gives_way_to_a_clashing_edit_and_to_a_deleted_session() {
    let World { bot, model, api, server: _server } = &World::start().await;
    bot.write("notes.md", NOTES).await;
    let session = bot.session_with("owner").await;
    session.exchange("hello", "Hm.").await;
    for (request, old) in [(2, "one"), (4, "five")] {
        let gate = Gate::new();
        model.script([edit(old, "dreamt"), Step::text("Tidied.").held(&gate)]);
        let (runs, ()) = tokio::join!(bot.dream(), async {
            model.wait_for_request(request).await;
            match old {
                "one" => drop(bot.write("notes.md", NOTES.replace("one", "mine")).await),
                _ => drop(api.delete(&session.url).await.expect(204)),
            }
            gate.release();
        });
        assert_eq!(runs[0]["status"], "failed");
        assert_eq!(bot.read("notes.md").await, NOTES.replace("one", "mine"));
    }
    assert!(bot.dream().await.is_empty());
    assert_lacks(&bot.get("/doctor").await.to_string(), "dreams_failing");
}

#[tokio::test]
async fn a_run_cut_off_by_a_restart_lands_once() {
    let mut world = World::with(|server| server.env("SOULKEEP_LEASE_SECS", "2")).await;
    world.bot.set(json!({"dream_interval_secs": 1, "dream_idle_secs": 0})).await;
    world.model.script([write("first.md", "x"), Step::stall(), write("second.md", "x")]);
    world.bot.hears("owner", "hello").await;
    world.model.wait_for_request(2).await;
    world.server.kill9().await;
    world.server.restart().await;
    eventually(async || column(&world.bot.get("/dreams").await, "status") == ["done"]).await;
    assert_eq!(world.bot.commits().await[0]["paths"], json!(["second.md"]));
}

#[tokio::test]
async fn undoing_a_run_keeps_later_edits_and_the_cursor() {
    let World { bot, model, server: _server, .. } = &World::start().await;
    bot.write("notes.md", NOTES).await;
    bot.hears("owner", "hello").await;
    model.script([edit("one", "ONE").usage(100, 0, 10), Step::text("Tidied.").usage(120, 100, 5)]);
    let url = format!("/dreams/{}", text(&bot.dream().await[0]["id"]));
    let run = bot.get(&url).await;
    assert_eq!(
        run["usage"],
        json!({"input_tokens": 220, "cached_tokens": 100, "output_tokens": 15})
    );
    assert_eq!((&run["steps"], &run["note"]), (&json!(2), &json!("Tidied.")));
    assert_holds(&text(&run["diff"]), "-one\n+ONE");

    let undo = async || bot.post(&format!("{url}/undo"), json!({})).await;
    bot.write("notes.md", NOTES.replace("one", "mine")).await;
    undo().await.expect(409);
    bot.write("notes.md", "ONE\ntwo\nthree\nfour\nFIVE\n").await;
    assert_eq!(undo().await.expect(200)["run"]["status"], "undone");
    assert_eq!(bot.read("notes.md").await, NOTES.replace("five", "FIVE"));
    assert_eq!(undo().await.expect(409)["code"], "dream_not_done");
    assert!(bot.dream().await.is_empty());
}

#[tokio::test]
async fn steps_and_tokens_are_bounded() {
    let World { bot, model, server: _server, .. } = &World::start().await;
    bot.hears("owner", "hello").await;
    model.set_default(write("a.md", "x").usage(400, 0, 0));
    for (settings, steps) in
        [(json!({"dream_max_steps": 5}), 5), (json!({"dream_max_tokens": 1_000}), 3)]
    {
        bot.set(settings).await;
        let run = bot.dream().await.remove(0);
        assert_eq!(
            (&run["steps"], &run["error"]["code"]),
            (&json!(steps), &json!("dream_too_long"))
        );
        assert!(
            model.last_request().mentions("No more tool calls") && !bot.root.join("a.md").exists()
        );
    }
    assert_eq!(model.request_count(), 8);
}

#[tokio::test]
async fn the_three_commands_work_for_the_owner_alone() {
    let World { bot, model, server: _server, .. } = &World::start().await;
    let (owner, ann) = (bot.session_with("owner").await, bot.session_with("ann").await);
    let group = bot.session(json!({"kind": "group"})).await;
    owner.exchange("We keep bees.", "Hm.").await;
    for command in ["/dream", "/dream-log", "/dream-restore"] {
        assert_holds(&ann.reply(command).await, "only in the owner's");
        assert_holds(&group.reply_to("owner", command).await, "only in the owner's");
    }
    assert!(items(&bot.get("/dreams").await).is_empty());
    assert_holds(&owner.reply("/dream-restore").await, "no such Dream");

    model.push(write("bees.md", "Two hives."));
    assert_holds(&owner.reply("/dream").await, "person:owner · done");
    let commit = text(&bot.commits().await[0]["id"]);
    assert_holds(&owner.reply("/dream").await, "Nothing has happened");
    assert_holds(&owner.reply("/dream-log").await, "+Two hives.");

    ann.exchange("hello", "Hm.").await;
    model.push(write("private/ann/a.md", "Her secret."));
    owner.reply("/dream").await;
    let log = owner.reply("/dream_log").await;
    assert!(log.contains("person:ann · done") && !log.contains("Her secret."), "{log}");
    assert_holds(&owner.reply(&format!("/dream-restore {}", &commit[..7])).await, "Undid");
    assert!(!bot.root.join("bees.md").exists() && bot.root.join("private/ann/a.md").exists());
    assert_holds(&owner.reply("/dream-log").await, "person:owner · undone");
}
