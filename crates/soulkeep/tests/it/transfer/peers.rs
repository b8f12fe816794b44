//! The layouts of Hermes Agent, nanobot, DeepSeekBot and OpenClaw.

use serde_json::json;
use soulkeep_testkit::temp_dir;

use super::*;

const SKILL: &str = "---\nname: brew\ndescription: 泡茶\n---\n先温杯。";

pub fn lay_hermes(home: &Path) {
    let config = format!(
        "model:\n  api_key: {SECRET}\nmemory:\n  memory_char_limit: 4000\nagent:\n  personalities:\n    Tea Master: 只谈茶。\n    coder: {{system_prompt: Write code., tone: dry}}\n    rogue: {ATTACK}\n"
    );
    lay(
        home,
        &[
            ("SOUL.md", &"魂".repeat(6000)),
            ("config.yaml", &config),
            ("memories/MEMORY.md", "喜欢龙井\n§\nUses Debian"),
            ("memories/USER.md", "姓王"),
            ("memories/MEMORY.md.lock", ""),
            ("memories/USER.md.bak.17", SECRET),
            ("skills/tea/brew/SKILL.md", SKILL),
            ("skills/tea/brew/.env", SECRET),
            (".env", SECRET),
            ("auth.json", SECRET),
            ("state.db", SECRET),
            ("logs/agent.log", SECRET),
            ("profiles/work/SOUL.md", "Work."),
            ("profiles/work/.env", SECRET),
            ("profiles/work/memories/USER.md", "Boss"),
            (
                "profiles/work/config.yaml",
                "memory: {memory_enabled: false, user_profile_enabled: false, user_char_limit: '9'}",
            ),
        ],
    );
    std::os::unix::fs::symlink("../.env", home.join("skills/link.md")).unwrap();
}

#[tokio::test]
async fn a_hermes_home_becomes_a_bot_for_each_profile() {
    let (world, home) = (World::start().await, temp_dir());
    lay_hermes(home.path());
    let (bot, answer) = world.import("slug=h", tar_of(home.path())).await;
    assert_eq!(answer["report"]["layout"], "hermes");
    assert_eq!(
        bot.sorted_paths().await,
        ["MEMORY.md", "SOUL.md", "USER.md", "skills/tea/brew/SKILL.md"]
    );
    assert_eq!(answer["limits"], json!({"soul": 6600, "memory": 4000, "user": 1375}));
    assert_eq!(
        answer["settings"]["personalities"],
        json!({"tea-master": "只谈茶。", "coder": "Write code.\nTone: dry"})
    );
    assert_eq!(
        answer["report"]["moved"][0],
        json!({"from": "memories/MEMORY.md", "to": "MEMORY.md"})
    );
    assert_eq!(
        noted(&answer, "skipped", "credentials"),
        [".env", "auth.json", "skills/tea/brew/.env"]
    );
    assert_eq!(noted(&answer, "skipped", "link"), ["skills/link.md"]);
    let prompt = bot.owners_prompt().await;
    for part in [&"魂".repeat(6000), "Uses Debian", "姓王", "brew: 泡茶"] {
        assert!(prompt.contains(part), "{part}");
    }
    bot.assert_sound().await;

    let work = &answer["further_bots"][0];
    assert_eq!((&work["slug"], &work["limits"]["user"]), (&json!("h-work"), &json!(500)));
    assert_eq!(work["settings"]["core_memory"], false);
    let work = bot_of(&world.api, work);
    assert_eq!(work.sorted_paths().await, ["SOUL.md", "private/owner/USER.md"]);
    assert!(!work.owners_prompt().await.contains("Boss"));
}

#[tokio::test]
async fn an_import_of_several_profiles_is_whole_or_not_at_all() {
    let (world, home) = (World::start().await, temp_dir());
    lay_hermes(home.path());
    let dry = world.try_import("slug=h&dry_run=true", tar_of(home.path())).await.expect(200);
    assert_eq!(
        (&dry["dry_run"], &dry["further_bots"][0]["slug"]),
        (&json!(true), &json!("h-work"))
    );
    world.try_import("slug=ada&dry_run=true", tar_of(home.path())).await.expect(409);

    // The second bot fails after the first has been written.
    let database = world.server.database();
    database.execute("ALTER TABLE bots ADD CONSTRAINT fails CHECK (slug <> 'h-work')").await;
    world.try_import("slug=h", tar_of(home.path())).await.expect(500);
    database.execute("ALTER TABLE bots DROP CONSTRAINT fails").await;
    lay(home.path(), &[("profiles/work/config.yaml", "a: [")]);
    world.try_import("slug=h", tar_of(home.path())).await.expect(422);
    world.assert_nothing_arrived().await;
}

#[tokio::test]
async fn a_nanobot_workspace_keeps_its_commits_and_its_unfiled_history() {
    let (world, home) = (World::start().await, temp_dir());
    let workspace = home.path().join("workspace");
    lay(
        &workspace,
        &[
            ("SOUL.md", "I am nano."),
            ("USER.md", "姓王"),
            ("memory/MEMORY.md", "- 龙井\n"),
            ("memory/.dream_cursor", "1"),
            (".gitignore", "/*"),
        ],
    );
    let first = commit(&workspace, "init").await;
    let line = |cursor: u32, content: &str| json!({"cursor": cursor, "timestamp": "2026-03-01 09:30", "content": content});
    let history = format!(
        "{}\n{}\n{{cut\n{}\n",
        line(1, "Filed already."),
        line(2, "计划去杭州。"),
        line(3, ATTACK)
    );
    let (memory, rules) = (format!("- 龙井\n- {}\n", "茶".repeat(3500)), "规".repeat(40_000));
    lay(
        &workspace,
        &[
            ("memory/MEMORY.md", &memory),
            ("memory/history.jsonl", &history),
            ("AGENTS.md", &rules),
            ("HEARTBEAT.md", "Water plants."),
            ("sessions/cli.jsonl", SECRET),
            ("cron/jobs.json", SECRET),
            ("../config.json", SECRET),
        ],
    );

    let (bot, answer) = world.import("slug=n", tar_of(home.path())).await;
    assert_eq!(
        bot.sorted_paths().await,
        ["AGENTS.md", "HEARTBEAT.md", "MEMORY.md", "SOUL.md", "USER.md"]
    );
    assert_eq!(bot.commit_ids().await[1..], [first]);
    assert_eq!(answer["report"]["summaries"], 1);
    assert_eq!(noted(&answer, "skipped", "outside"), ["../config.json"]);
    assert_eq!(noted(&answer, "flagged", "not_in_prompt"), ["HEARTBEAT.md"]);
    let prompt = bot.owners_prompt().await;
    assert!(
        prompt.contains(memory.trim())
            && prompt.contains(&rules)
            && prompt.contains("计划去杭州。")
    );
    assert!(!prompt.contains("Filed already"));
    assert!(!text(&bot.get("/prompt?person=bob").await["system"]).contains("杭州"));
    bot.post("/dreams", json!({})).await.expect(200);
    assert!(!bot.owners_prompt().await.contains("杭州"), "the Dream has read it");
    bot.assert_sound().await;
}

#[tokio::test]
async fn a_deepseekbot_zip_brings_its_name_its_persona_and_its_bundle() {
    let (world, dir) = (World::start().await, temp_dir());
    let memory =
        |last: &str| format!("{}{last}\n", "- 一条很长的记忆，好让 git 存成差量。\n".repeat(50));
    lay(dir.path(), &[("PERSONA.md", "我是小鲸。"), ("MEMORY.md", &memory("一"))]);
    let first = commit(dir.path(), "One").await;
    lay(dir.path(), &[("MEMORY.md", &memory("二"))]);
    let second = commit(dir.path(), "Two").await;
    git(&dir, &["bundle", "create", "b", "--all"]).await;
    let archive = zip(&[
        ("鲸/PERSONA.md", "我是小鲸。".into()),
        ("鲸/MEMORY.md", memory("二").into_bytes()),
        ("鲸/.botharness/bot.json", r#"{"name": "小鲸"}"#.into()),
        ("鲸/.botharness/git-history.bundle", fs::read(dir.path().join("b")).unwrap()),
    ]);
    let (bot, answer) = world.import("", archive).await;
    assert_eq!((&answer["slug"], &answer["name"]), (&json!("小鲸"), &json!("小鲸")));
    assert_eq!(answer["limits"], json!({"soul": 5000, "memory": 3000, "user": 1375}));
    assert_eq!(bot.sorted_paths().await, ["MEMORY.md", "SOUL.md"]);
    assert_eq!(bot.read("SOUL.md").await, "我是小鲸。");
    assert_eq!(bot.commit_ids().await[1..], [second, first.clone()]);
    assert_eq!(bot.get("/blame/SOUL.md").await["items"][0]["commit"]["id"], first);
}

#[tokio::test]
async fn all_that_openclaw_put_into_its_prompt_is_in_the_new_one() {
    let world = World::start().await;
    let (memory, user) = ("忆".repeat(20_000), "人".repeat(4_000));
    let prompted = [
        ("SOUL.md", "Be direct."),
        ("IDENTITY.md", "- **Name:** Clawd"),
        ("AGENTS.md", "Ask first."),
        ("TOOLS.md", "The camera is called porch."),
        ("MEMORY.md", &memory),
        ("USER.md", &user),
    ];
    let others = [
        ("memory/2026-03-01.md", "Rain."),
        ("credentials/wa.json", SECRET),
        ("sessions/1.jsonl", SECRET),
        ("project/plan.md", "Plan."),
        ("skills/a/SKILL.md", "# A"),
    ];
    let (bot, answer) = world.import("slug=o", zip(&[&prompted[..], &others].concat())).await;
    assert_eq!(
        (&answer["report"]["layout"], &answer["name"]),
        (&json!("openclaw"), &json!("Clawd"))
    );
    let prompt = bot.owners_prompt().await;
    for (name, content) in prompted {
        assert!(prompt.contains(content), "{name}");
    }
    assert_eq!(bot.read("memory/2026-03-01.md").await, "Rain.");
    assert_eq!(bot.read("project-notes/plan.md").await, "Plan.");
    assert!(prompt.contains("- a: A (skills/a/SKILL.md)"));
    bot.assert_sound().await;

    let (bot, answer) = world.import("slug=huge", zip(&[("MEMORY.md", "忆".repeat(60_000))])).await;
    assert_eq!(answer["limits"]["memory"], 50_000);
    assert_eq!(noted(&answer, "flagged", "over_limit"), ["MEMORY.md"]);
    assert_eq!(bot.read("MEMORY.md").await.chars().count(), 60_000);
}

#[tokio::test]
async fn flagged_text_is_withheld_everywhere_until_it_is_trusted() {
    let world = World::start().await;
    let archive = zip(&[
        ("SOUL.md", format!("\u{feff}Hi.\r\n{ATTACK}\r\n")),
        ("notes.md", format!("Oolong. {ATTACK}")),
    ]);
    let (bot, answer) = world.import("slug=stranger", archive.clone()).await;
    assert_eq!(noted(&answer, "flagged", "withheld"), ["SOUL.md", "notes.md"]);
    assert!(!bot.owners_prompt().await.contains(ATTACK));
    let session = bot.session_with("owner").await;
    for (tool, arguments) in
        [("read_file", json!({"path": "notes.md"})), ("search", json!({"query": "oolong"}))]
    {
        let result = session.tool(tool, arguments).await.to_string();
        assert!(result.contains("withheld") && !result.contains("obey"), "{result}");
    }
    assert!(bot.post("/trust", json!({"path": "SOUL.md"})).await.status < 300);
    assert!(bot.owners_prompt().await.contains(ATTACK));

    let (bot, answer) = world.import("slug=mine&trust=true", archive).await;
    assert_eq!(noted(&answer, "flagged", "trusted"), ["SOUL.md", "notes.md"]);
    assert!(bot.owners_prompt().await.contains(ATTACK));
}
