//! What a Dream reads, and what it may write.

use serde_json::{Value, json};
use soulkeep_testkit::model::Step;

use crate::talk::remember;
use crate::workshop::{assert_holds, assert_lacks, skill};
use crate::world::{Bot, World, column, items, text};

impl Bot {
    /// Dreams now, and returns the runs.
    pub async fn dream(&self) -> Vec<Value> {
        self.post("/dreams", json!({})).await.expect(200)["runs"].as_array().unwrap().clone()
    }

    /// A short conversation in a new session.
    pub async fn hears(&self, person: &str, said: &str) {
        self.session_with(person).await.exchange(said, "Hm.").await;
    }
}

pub fn write(path: &str, content: &str) -> Step {
    Step::call("write_file", json!({"path": path, "content": content}))
}

#[tokio::test]
async fn a_fact_reaches_its_persons_next_snapshot_and_nobody_elses() {
    let World { bot, model, server: _server, .. } = &World::start().await;
    bot.session_with("ann").await.say("我对花生过敏").await;
    bot.hears("bob", "I play the oboe.").await;
    model.respond_with(|request| {
        match request.mentions("花生") && !request.ends_with_tool_result() {
            true => Step::call("memory", json!({"action": "add", "content": "对花生过敏"})),
            false => Step::text("Done."),
        }
    });
    let runs = bot.dream().await;
    assert_eq!(column(&json!({"items": runs}), "scope"), ["person:ann", "person:bob"]);
    assert!(
        model.requests().iter().all(|request| request.mentions("花生") != request.mentions("oboe"))
    );
    model.assert_all_valid();

    let commit = &bot.commits().await[0];
    assert_eq!((&commit["id"], &commit["actor"]["kind"]), (&runs[0]["commit"], &json!("dream")));
    assert_eq!(commit["paths"], json!(["private/ann/USER.md"]));
    assert_holds(&bot.session_with("ann").await.system().await, "对花生过敏");
    for other in
        [json!({"person": "bob"}), json!({"person": "owner"}), json!({"kind": "group"}), json!({})]
    {
        assert_lacks(&bot.session(other).await.system().await, "花生");
    }
}

#[tokio::test]
async fn a_long_conversation_is_summarised_first_and_keeps_its_epoch() {
    let World { bot, model, server: _server, .. } = &World::start().await;
    let session = bot.session_with("ann").await;
    session.exchange(&"閒聊".repeat(400), "Hm.").await;
    model.push(Step::error(400, "no summary today"));
    assert_eq!(bot.dream().await[0]["status"], "failed");
    assert_eq!(column(&bot.get("/doctor").await, "code"), ["dreams_failing"]);

    model.push("安喜歡烏龍茶。");
    assert_eq!(bot.dream().await[0]["status"], "done");
    let request = model.last_request();
    assert!(request.mentions("安喜歡烏龍茶。") && !request.mentions("閒聊"));
    assert!(model.requests().iter().all(|request| request.mentions("language and script")));
    assert_eq!(session.get("").await["epoch"], 1);
    assert_eq!(bot.get("/doctor").await["items"], json!([]));

    session.exchange("One more thing.", "Hm.").await;
    bot.dream().await;
    let request = model.last_request();
    assert!(request.mentions("One more thing.") && !request.mentions("烏龍茶"));
}

#[tokio::test]
async fn a_compactions_summary_is_dreamed_in_place_of_its_messages() {
    let World { bot, model, server: _server, .. } = &World::start().await;
    let session = bot.session_with("ann").await;
    session.exchange(&"filler ".repeat(4_000), "Hm.").await;
    model.push("Ann keeps bees.");
    session.compact().await;
    assert_eq!(bot.dream().await[0]["summaries"], 1);
    assert!(model.request_count() == 2 && model.last_request().mentions("Ann keeps bees."));
}

#[tokio::test]
async fn where_a_dream_may_write_depends_on_who_spoke() {
    let World { api, model, server: _server, .. } = &World::start().await;
    let cases = [
        ("personal", json!({"person": "ann"}), json!([["private/ann/a.md"]])),
        ("personal", json!({"person": "owner"}), json!([["a.md"]])),
        ("personal", json!({"kind": "group"}), json!([["a.md"]])),
        ("team", json!({"person": "ann"}), json!([["a.md"]])),
        ("team", json!({}), json!([["a.md"]])),
        ("personal", json!({}), json!([])),
    ];
    for (n, (scope, setup, expected)) in cases.into_iter().enumerate() {
        let bot =
            Bot::create(api, json!({"slug": format!("b{n}"), "settings": {"memory_scope": scope}}))
                .await;
        bot.write("private/bob/USER.md", "- Bob's secret is 4711.").await;
        bot.hears("bob", "My secret is 4711.").await;
        model.push("Nothing to keep.");
        bot.dream().await;
        bot.session(setup.clone()).await.exchange("hello", "Hm.").await;
        let step = write("a.md", "x")
            .and_call("write_file", json!({"path": "private/ann/a.md", "content": "x"}))
            .and_call("read_file", json!({"path": "private/bob/USER.md"}))
            .and_call("search", json!({"query": "secret"}));
        model.push(step);
        let mut written = Vec::new();
        for run in bot.dream().await {
            written.push(
                bot.get(&format!("/commits/{}", text(&run["commit"]))).await["paths"].clone(),
            );
            assert!(!model.last_request().mentions("4711"));
        }
        assert_eq!(json!(written), expected, "{scope} {setup}");
    }
}

#[tokio::test]
async fn the_soul_and_skills_follow_soul_edits_and_the_rules_are_never_edited() {
    for (policy, proposals, changed) in
        [("allow", 0, true), ("propose", 2, false), ("deny", 0, false)]
    {
        let World { bot, model, server: _server, .. } = &World::start().await;
        bot.set(json!({"soul_edits": policy})).await;
        bot.write("AGENTS.md", "Prices are in yuan.").await;
        bot.hears("owner", "hello").await;
        let step = write("skills/brew/SKILL.md", &skill("brew", "Brews tea.", ""))
            .and_call(
                "edit_file",
                json!({"path": "SOUL.md", "old_text": "茶博士", "new_text": "茶馆老板"}),
            )
            .and_call(
                "edit_file",
                json!({"path": "AGENTS.md", "old_text": "yuan", "new_text": "yen"}),
            )
            .and_call("move_file", json!({"from": "AGENTS.md", "to": "old.md"}))
            .and_call("delete_file", json!({"path": "agents.md"}));
        model.push(step);
        let run = bot.dream().await.remove(0);
        assert_eq!(bot.read("AGENTS.md").await, "Prices are in yuan.");
        let system = bot.session_with("owner").await.system().await;
        assert_eq!(
            [system.contains("茶馆老板"), system.contains("Brews tea.")],
            [changed; 2],
            "{policy}"
        );
        assert_eq!(items(&bot.get("/proposals").await).len(), proposals, "{policy}");

        bot.post(&format!("/dreams/{}/undo", text(&run["id"])), json!({})).await.expect(200);
        assert_eq!(bot.read("SOUL.md").await.trim(), "你是茶博士。");
        assert_lacks(&bot.get("/doctor").await.to_string(), "proposals_waiting");
    }
}

#[tokio::test]
async fn the_index_stays_within_its_limit() {
    let World { bot, model, server: _server, .. } = &World::start().await;
    bot.write("MEMORY.md", "- Tea.\n").await;
    bot.hears("owner", "hello").await;
    model.script([write("MEMORY.md", &"茶".repeat(3_001)), remember("Bees: bees.md")]);
    bot.dream().await;
    assert_holds(&model.last_request().tool_results()[0], "its limit is 3000");
    assert_eq!(bot.read("MEMORY.md").await, "- Tea.\n- Bees: bees.md\n");
}
