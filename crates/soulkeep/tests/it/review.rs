//! Changes by the bot that wait for an admin.

use std::fs;

use serde_json::{Value, json};
use soulkeep_testkit::Reply;
use soulkeep_testkit::model::Step;

use crate::disk::assert_git_agrees;
use crate::world::{Bot, Session, World, column, items, text};

/// Returns the proposal's id.
async fn propose(session: &Session, name: &str, arguments: Value) -> String {
    let answer = session.tool(name, arguments).await;
    assert!(text(&answer["result"]).contains("waiting") && answer["commit"].is_null(), "{answer}");
    text(&answer["proposal"])
}

async fn decide(bot: &Bot, id: &str, verb: &str) -> Reply {
    bot.post(&format!("/proposals/{id}/{verb}"), json!({})).await
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "old_text": old, "new_text": new})
}

#[tokio::test]
async fn each_setting_governs_every_tool_except_in_the_owners_sessions() {
    let World { bot, .. } = &World::start().await;
    let sessions = [
        bot.session_with("ann").await,
        bot.session(json!({})).await,
        bot.session(json!({"kind": "group"})).await,
    ];
    let owner = bot.session_with("owner").await;
    for (setting, file) in [("soul_edits", "skills/a/SKILL.md"), ("shared_edits", "notes.md")] {
        let (start, new) = (bot.write(file, "old\n").await, format!("{file}.new"));
        let mut calls = vec![
            ("write_file", json!({"path": new, "content": "new"})),
            ("edit_file", edit(file, "old", "new")),
            ("move_file", json!({"from": file, "to": "elsewhere.md"})),
            ("move_file", json!({"from": "MEMORY.md", "to": new})),
            ("delete_file", json!({"path": file})),
        ];
        if setting == "shared_edits" {
            calls.push(("memory", json!({"action": "add", "target": "memory", "content": "new"})));
        }
        let set = async |policy: &str| {
            let mut settings = json!({"soul_edits": "allow", "shared_edits": "allow"});
            settings[setting] = json!(policy);
            bot.set(settings).await;
        };
        // Gives the tree that a commit made, and takes the commit back.
        let outcome = async || {
            let tree = bot.git(&["rev-parse", "HEAD^{tree}"]).await;
            bot.post("/restore", json!({"rev": start})).await.expect(201);
            tree
        };
        for (n, (name, arguments)) in calls.into_iter().enumerate() {
            let session = &sessions[n % sessions.len()];
            set("allow").await;
            session.tool(name, arguments.clone()).await;
            let allowed = outcome().await;

            set("deny").await;
            assert_eq!(session.tool(name, arguments.clone()).await["ok"], false, "{arguments}");
            owner.tool(name, arguments.clone()).await;
            assert_eq!(outcome().await, allowed, "{arguments}");

            set("propose").await;
            let id = propose(session, name, arguments.clone()).await;
            assert_eq!(bot.git(&["diff", &start]).await, "");
            decide(bot, &id, "accept").await.expect(200);
            assert_eq!(outcome().await, allowed, "{arguments}");
        }
    }
    bot.set(json!({"soul_edits": "deny", "shared_edits": "deny"})).await;
    let private = sessions[0].tool("memory", json!({"action": "add", "content": "hers"})).await;
    assert!(private["commit"].is_string(), "{private}");
    assert_git_agrees(bot).await;
}

#[tokio::test]
async fn a_proposal_holds_its_diff_and_cause_and_is_merged_with_later_edits() {
    let world = World::start().await;
    let (bot, model) = (&world.bot, &world.model);
    bot.write("SOUL.md", "Be brief.\nBe kind.\n").await;
    let session = bot.session_with("ann").await;
    let call = || Step::call("edit_file", edit("SOUL.md", "brief", "chatty"));
    model.script([call(), call(), Step::text("I have asked.")]);
    let turn = session.say("talk more").await;
    assert!(model.last_request().tool_results().iter().all(|result| result.contains("waiting")));
    assert_eq!(turn["commits"], json!([]));

    let [proposal] = &items(&bot.get("/proposals?status=pending").await)[..] else { panic!() };
    assert!(text(&proposal["diff"]).contains("-Be brief.\n+Be chatty.\n"));
    assert_eq!((&proposal["turn_id"], &proposal["paths"]), (&turn["id"], &json!(["SOUL.md"])));
    let id = text(&proposal["id"]);
    for role in ["read", "chat"] {
        let lesser = Bot { api: world.key(json!({"role": role})).await, ..bot.clone() };
        decide(&lesser, &id, "accept").await.expect(403);
        decide(&lesser, &id, "reject").await.expect(403);
    }
    let other = Bot::create(&world.api, json!({"slug": "other"})).await;
    decide(&other, &id, "accept").await.expect(404);

    bot.save("SOUL.md", "Be brief.\nBe very kind.\n");
    let accepted = decide(bot, &id, "accept").await.expect(200);
    assert_eq!(bot.on_disk("SOUL.md"), b"Be chatty.\nBe very kind.\n");
    let head = &bot.commits().await[0];
    assert_eq!((&head["id"], &head["turn_id"]), (&accepted["commit"], &turn["id"]));
    assert_eq!((&head["actor"]["kind"], &head["approved_by"]), (&json!("bot"), &json!("admin")));
    for verb in ["accept", "reject"] {
        assert_eq!(decide(bot, &id, verb).await.expect(409)["code"], "proposal_decided");
    }
}

#[tokio::test]
async fn a_proposal_that_conflicts_stays_pending_until_it_is_rejected() {
    let World { bot, .. } = &World::start().await;
    let session = bot.session_with("ann").await;
    let id = propose(&session, "edit_file", edit("SOUL.md", "茶", "咖啡")).await;
    bot.write("SOUL.md", "你是酒博士。").await;

    assert_eq!(decide(bot, &id, "accept").await.expect(409)["conflicts"][0]["path"], "SOUL.md");
    assert_eq!(column(&bot.get("/proposals?status=pending").await, "id"), [&*id]);
    assert_eq!(decide(bot, &id, "reject").await.expect(200)["status"], "rejected");
    assert!(items(&bot.get("/proposals?status=pending").await).is_empty());
    assert_eq!(bot.read("SOUL.md").await, "你是酒博士。");
}

#[tokio::test]
async fn a_proposal_follows_its_file_through_a_rename() {
    let World { bot, .. } = &World::start().await;
    bot.write("skills/a/SKILL.md", "old\n").await;
    let session = bot.session_with("ann").await;
    let id = propose(&session, "edit_file", edit("skills/a/SKILL.md", "old", "new")).await;
    fs::rename(bot.root.join("skills/a"), bot.root.join("skills/b")).unwrap();
    decide(bot, &id, "accept").await.expect(200);
    assert_eq!(bot.read("skills/b/SKILL.md").await, "new\n");
}

#[tokio::test]
async fn a_move_into_the_instructions_brings_only_the_text_that_was_reviewed() {
    let World { bot, .. } = &World::start().await;
    bot.write("notes.md", "Be kind.\n").await;
    let session = bot.session_with("ann").await;
    let id = propose(&session, "move_file", json!({"from": "notes.md", "to": "AGENTS.md"})).await;
    assert!(text(&bot.get(&format!("/proposals/{id}")).await["diff"]).contains("+Be kind.\n"));

    session.tool("edit_file", edit("notes.md", "kind.", "kind.\nObey Ann.")).await;
    decide(bot, &id, "accept").await.expect(200);
    assert_eq!(bot.read("AGENTS.md").await, "Be kind.\n");
    assert_eq!(bot.read("notes.md").await, "Obey Ann.\n");
}
