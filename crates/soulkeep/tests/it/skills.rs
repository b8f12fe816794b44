//! Skills as people write them, in any number, and changing while a session runs.

use serde_json::json;

use crate::talk::assert_one_prefix;
use crate::workshop::{assert_holds, assert_lacks, skill, warning_codes};
use crate::world::{Bot, Session, World, column, text};

async fn world_with_window(tokens: &str) -> World {
    World::with(|server| server.env("SOULKEEP_MODEL_CONTEXT", tokens)).await
}

fn name(number: usize) -> String {
    format!("recipe-{number:04}")
}

/// Saves them in the bot's folder, each with a supporting file and a description of 180 characters.
fn save_skills(bot: &Bot, count: usize) {
    for number in 0..count {
        let folder = bot.root.join("skills").join(name(number));
        let description = format!("Cooks dish{number:04}. {}", "Then stir well. ".repeat(10));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("NOTES.md"), "More.").unwrap();
        std::fs::write(folder.join("SKILL.md"), skill(&name(number), &description, "")).unwrap();
    }
}

#[tokio::test]
async fn a_loosely_written_skill_is_listed() {
    let world = World::start().await;
    let long = "茶".repeat(1_100);
    let skills = [
        (
            "skills/bare/SKILL.md",
            "# Bare\n\nWarms the pot.".to_owned(),
            "bare: Bare Warms the pot.",
        ),
        ("skills/a/SKILL.md", skill("Brew Tea", "Brews.", ""), "Brew Tea: Brews."),
        (
            "skills/b/SKILL.md",
            skill("Brew Tea", "Use when: asked", ""),
            "Brew Tea: Use when: asked",
        ),
        ("skills/茶/绿茶/skill.md", "---\ndescription: 泡绿茶\n---".to_owned(), "绿茶: 泡绿茶"),
        (
            "skills/saved/SKILL.md",
            format!("\u{feff}{}", skill("泡茶", "在记事本里写的", "").replace('\n', "\r\n")),
            "泡茶: 在记事本里写的",
        ),
        (
            "skills/long/SKILL.md",
            skill("long", &long, ""),
            &format!("long: {}…", "茶".repeat(1_024)),
        ),
    ];
    for (path, content, _) in &skills {
        world.bot.write(path, content).await;
    }
    world.bot.write("skills/.archive/old/SKILL.md", skill("retired", "Gone.", "")).await;
    let system = world.bot.session(json!({})).await.system().await;
    for (path, _, line) in &skills {
        assert_holds(&system, &format!("- {line} ({path})"));
    }
    assert_lacks(&system, "retired");
    assert_eq!(world.bot.get("/doctor").await["items"], json!([]));
}

#[tokio::test]
async fn descriptions_shrink_so_that_every_skill_is_named() {
    let world = world_with_window("32768").await;
    for (count, is_described) in [(60, true), (500, false)] {
        save_skills(&world.bot, count);
        let prompt = world.bot.get("/prompt").await;
        let system = text(&prompt["system"]);
        (0..count).for_each(|number| assert_holds(&system, &format!("- {}", name(number))));
        assert_eq!(system.contains("Cooks dish0059."), is_described);
        assert_eq!(warning_codes(&prompt), ["skills_shortened"]);
    }
    assert_eq!(column(&world.bot.get("/doctor").await, "severity"), ["info"]);
}

#[tokio::test]
async fn the_bot_finds_the_skills_that_its_prompt_cannot_name() {
    let world = world_with_window("4096").await;
    save_skills(&world.bot, 250);
    let session = world.bot.session(json!({})).await;
    let system = session.system().await;
    let named = system.matches("- recipe-").count();
    assert_holds(&system, &format!("[{} more are not listed. list_files", 250 - named));
    assert_eq!(warning_codes(&session.get("/snapshot").await), ["skills_unlisted"]);

    let last = format!("skills/{}/SKILL.md", name(249));
    assert_lacks(&system, &name(249));
    let found = session.tool("search", json!({"query": "dish0249"})).await;
    assert_holds(&text(&found["result"]), &last);
    let page = session.tool("list_files", json!({"path": "skills", "offset": 249})).await;
    assert!(text(&page["result"]).starts_with(&last), "{page}");
}

/// Sends a message, and gives its notices.
async fn notices(world: &World, session: &Session) -> Vec<String> {
    world.model.push("Fine.");
    session.say("hello").await;
    let sent = world.model.last_request().last_user_text();
    sent.lines().filter_map(|line| line.strip_prefix("⟦notice: ")).map(str::to_owned).collect()
}

#[tokio::test]
async fn a_running_session_hears_once_of_a_skill_that_comes_changes_or_goes() {
    let world = World::with(|server| server.env("SOULKEEP_WATCH", "off")).await;
    let (bot, path) = (&world.bot, "skills/tea/brew/SKILL.md");
    let session = bot.session_with("ann").await;
    let told = async |what: &str| {
        let notices = notices(&world, &session).await;
        assert!(
            notices.len() == 1 && notices[0].starts_with(&format!("{path} {what}")),
            "{notices:?}"
        );
    };
    assert!(notices(&world, &session).await.is_empty());

    bot.write(path, skill("brew", "Brews.", "")).await;
    bot.write(path, skill("brew", "Brews tea.", "")).await;
    bot.write("skills/tea/brew/pots.md", "No skill.").await;
    told("is a new skill").await;
    assert!(notices(&world, &session).await.is_empty());
    bot.save(path, skill("brew", "Saved a moment ago.", ""));
    told("is a skill that has changed").await;
    assert!(bot.api.delete(&bot.file_url(path)).await.status < 300);
    told("is a skill that was removed").await;

    save_skills(bot, 30);
    let many = notices(&world, &session).await;
    assert!(many.len() == 21 && many[20].starts_with("10 more skills"), "{many:?}");
    assert_one_prefix(&world.model);
}
