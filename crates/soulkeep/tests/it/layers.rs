//! The prompt's layers: their text, order and sizes; long instruction files; skills.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::workshop::{Workshop, assert_holds, assert_lacks, skill, warning_codes};
use crate::world::{Bot, World, text};

/// The system prompt under the names that its listed sizes give to its parts.
fn by_layer(snapshot: &Value) -> String {
    let system = format!("{}\n\n", text(&snapshot["system"]));
    let (mut rest, mut shown) = (system.as_str(), String::new());
    for layer in snapshot["layers"].as_array().unwrap() {
        let (body, after) = rest.split_at(layer["bytes"].as_u64().unwrap() as usize);
        assert_eq!(layer["chars"], body.chars().count());
        shown += &format!("===== {} ({})\n{body}\n", text(&layer["name"]), text(&layer["tier"]));
        rest = after.strip_prefix("\n\n").unwrap();
    }
    assert_eq!((rest, warning_codes(snapshot)), ("", vec![]));
    shown
}

#[tokio::test]
async fn a_bare_bot() {
    let world = World::start().await;
    let bot = Bot::create(&world.api, json!({"slug": "bare"})).await;
    insta::assert_snapshot!(by_layer(&bot.get("/prompt").await));
}

#[tokio::test]
async fn a_bot_with_every_layer() {
    let shop = Workshop::new(&[("AGENTS.md", "Run the tests before you commit.\n")]);
    let World { bot, model, server: _server, .. } = shop.world().await;
    bot.write("AGENTS.md", "Prices are in yuan.\n").await;
    bot.write("skills/tea/brew/SKILL.md", skill("brew", "泡茶的步骤", "")).await;
    bot.write("skills/greet/SKILL.md", skill("greet", "How to greet.", "always: true\n")).await;
    bot.write("MEMORY.md", "- 茶单在 menu.md\n").await;
    bot.write("private/ann/USER.md", "- Ann likes oolong.\n").await;
    bot.write("private/ann/teas.md", "- 龙井\n").await;
    let earlier = bot.session_with("ann").await;
    earlier.post("/compact", json!({"summary": "Ann asked about 龙井."})).await.expect(200);
    let setup = json!({"person": "ann", "project": "shop", "personality": "concise", "instructions": "Answer in English."});
    let session = bot.session(setup).await;
    let snapshot = session.get("/snapshot").await;
    let active: DateTime<Utc> = text(&earlier.get("").await["active_at"]).parse().unwrap();
    let date = active.format("%a %Y-%m-%d").to_string();
    insta::assert_snapshot!(by_layer(&snapshot).replace(&date, "DATE"));
    session.say("hello").await;
    assert_eq!(snapshot["system"], model.last_request().system());
}

#[tokio::test]
async fn swapping_the_soul_changes_the_size_by_the_difference() {
    let world = World::start().await;
    let mut rests = Vec::new();
    for soul in ["Be brief.".to_owned(), "你是茶博士。\n\n说话很慢。".repeat(300)] {
        world.bot.write("SOUL.md", &soul).await;
        let system = text(&world.bot.get("/prompt?person=owner").await["system"]);
        rests.push(system.strip_prefix(&soul).unwrap().to_owned());
    }
    assert_eq!(rests[0], rests[1]);
}

#[tokio::test]
async fn a_long_instruction_file_keeps_its_ends_and_says_how_to_read_on() {
    let world = World::with(|server| server.env("SOULKEEP_MODEL_CONTEXT", "32768")).await;
    let rules = format!("{}中间{}", "头".repeat(14_000), "尾".repeat(9_000));
    world.bot.write("AGENTS.md", &rules).await;
    let session = world.bot.session(json!({})).await;
    let system = session.system().await;
    assert_eq!(['头', '中', '尾'].map(|c| system.matches(c).count()), [14_000, 0, 4_000]);
    assert_holds(&system, "read_file with offset 14000");
    assert_eq!(warning_codes(&session.get("/snapshot").await), ["cut"]);
    let rest = session.tool("read_file", json!({"path": "AGENTS.md", "offset": 14_000})).await;
    assert!(text(&rest["result"]).starts_with("中间"));

    world.bot.set(json!({"instruction_cap": 23_002})).await;
    assert_holds(&text(&world.bot.get("/prompt").await["system"]), &rules);
}

#[tokio::test]
async fn the_bot_writes_and_reads_skills_and_is_warned_of_an_empty_one() {
    let world = World::start().await;
    let session = world.bot.session_with("owner").await;
    let write = async |name: &str, content: String| {
        let file = json!({"path": format!("skills/{name}/SKILL.md"), "content": content});
        text(&session.tool("write_file", file).await["result"])
    };
    write("brew", skill("brew", "Brews tea.", "")).await;
    assert_holds(&write("torn", "---\nname: torn\n---".into()).await, "no description");
    session.compact().await;
    let system = session.system().await;
    assert_holds(&system, "- brew: Brews tea. (skills/brew/SKILL.md)");
    assert_lacks(&system, "The steps of brew");
    assert_holds(&system, "- torn (skills/torn/SKILL.md)");
    assert_eq!(warning_codes(&session.get("/snapshot").await), ["broken_skill"]);
    assert_holds(&session.reads("skills/brew/SKILL.md").await, "The steps of brew");
}

#[tokio::test]
async fn a_cut_always_on_skill_gives_the_offset_in_its_file() {
    let world = World::start().await;
    world.bot.set(json!({"instruction_cap": 1000})).await;
    let front = "---\nname: a\ndescription: b\nalways: true\n---\n\n";
    world.bot.write("skills/a/SKILL.md", format!("{front}{}\n", "茶".repeat(2000))).await;
    let system = text(&world.bot.get("/prompt").await["system"]);
    assert_holds(&system, &format!("with offset {} ", front.len() + 700));
}

#[tokio::test]
async fn recent_history_is_bounded_kept_to_its_person_and_gone_once_dreamed() {
    let world = World::start().await;
    let (bot, earlier) = (&world.bot, world.bot.session_with("ann").await);
    let running = bot.session_with("ann").await;
    for n in 0..8 {
        let summary = format!("Talk {n}: {}", "茶".repeat(500));
        earlier.post("/compact", json!({"summary": summary})).await.expect(200);
    }
    let system = bot.session_with("ann").await.system().await;
    assert_eq!(
        (0..8).filter(|n| system.contains(&format!("Talk {n}"))).collect::<Vec<_>>(),
        [4, 5, 6, 7]
    );
    assert_eq!(running.get("").await["stale"], json!([]));
    assert_lacks(&earlier.system().await, "Talk");
    for other in [json!({"person": "owner"}), json!({"kind": "group"}), json!({})] {
        assert_lacks(&bot.session(other).await.system().await, "Talk");
    }
    bot.dream().await;
    assert_lacks(&bot.session_with("ann").await.system().await, "Talk");
}
