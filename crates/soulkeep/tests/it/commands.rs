//! Slash commands and personalities.

use serde_json::json;

use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{World, text};

#[tokio::test]
async fn commands_need_no_model_and_the_model_hears_nothing_of_them() {
    let world = World::start().await;
    let session = world.bot.session_with("ann").await;
    assert_holds(&session.reply("/help").await, "/compact");
    let all = "catgirl, concise, creative, helpful, hype, kawaii, philosopher, pirate, teacher, technical";
    assert_holds(&session.reply("/personality").await, all);
    assert_holds(&session.reply("/personality wizard").await, "no such personality");
    session.say("/personality Pirate").await;
    world.bot.write("MEMORY.md", "- 茶").await;
    let status = session.reply("/status").await;
    for part in ["3/3,000 chars]", "Stale: MEMORY.md, personality", "Personality: pirate"] {
        assert_holds(&status, part);
    }
    assert_holds(&session.reply("/compact").await, "epoch 2");
    let next = text(&session.say("/new").await["session_id"]);
    assert_ne!(next, session.id);
    let next = world.api.get(&format!("/v1/sessions/{next}")).await.expect(200);
    assert_eq!((&next["person"], &next["personality"]), (&json!("ann"), &json!(null)));
    assert_eq!(world.model.request_count(), 0);

    session.say("/etc/hosts is what?").await;
    assert_eq!(world.model.last_request().texts().len(), 1);
    assert_holds(&world.model.last_request().last_user_text(), "/etc/hosts is what?");
}

#[tokio::test]
async fn the_language_sets_the_built_in_replies_and_the_default_soul() {
    let world = World::start().await;
    let bot = crate::world::Bot::create(&world.api, json!({"slug": "bare"})).await;
    let mut souls = Vec::new();
    for (language, help) in
        [("en", "this list"), ("zh-Hans", "显示本列表"), ("zh-Hant", "顯示本列表")]
    {
        bot.set(json!({"language": language})).await;
        let session = bot.session(json!({})).await;
        assert_holds(&session.reply("／help").await, help);
        let soul = bot.read("SOUL.md").await;
        assert!(session.system().await.starts_with(soul.trim_end()) && !souls.contains(&soul));
        souls.push(soul);
    }
}

#[tokio::test]
async fn a_personality_lasts_one_session_and_leaves_the_soul_alone() {
    let world =
        World::with(|server| server.toml("[personalities]\npoet = \"Rhyme.\"\nmonk = \"Hush.\""))
            .await;
    world.bot.set(json!({"personalities": {"poet": "写五言诗。"}})).await;
    let commits = world.bot.commits().await;
    let session = world.bot.session(json!({"personality": "monk"})).await;
    assert_holds(&session.system().await, "Hush.");
    session.say("/personality poet").await;
    for told in [true, false] {
        session.say("hello").await;
        assert_eq!(world.model.last_request().last_user_text().contains("写五言诗。"), told);
    }
    session.compact().await;
    assert_holds(&session.system().await, "写五言诗。");
    assert_lacks(&world.bot.session(json!({})).await.system().await, "写五言诗。");
    assert_eq!(world.bot.commits().await, commits);
}

#[tokio::test]
async fn a_switch_that_a_compaction_keeps_in_the_transcript_is_still_revoked() {
    let world = World::start().await;
    let session = world.bot.session(json!({})).await;
    for message in ["/personality pirate", "ahoy", "/personality none", "/compact", "hello"] {
        session.say(message).await;
    }
    let request = world.model.last_request();
    assert_lacks(&request.system(), "pirate");
    assert!(request.mentions("pirate captain"));
    assert_holds(&request.last_user_text(), "Drop the personality");
}

#[tokio::test]
async fn in_a_group_only_the_owner_and_named_people_change_the_session() {
    let world = World::start().await;
    let group = world.bot.session(json!({"kind": "group"})).await;
    for command in ["/personality hype", "/compact", "/new"] {
        assert_holds(&group.reply_to("ann", command).await, "only the owner");
    }
    for command in ["/personality", "/status", "/help"] {
        assert_lacks(&group.reply_to("ann", command).await, "only the owner");
    }
    assert_holds(&group.reply_to("owner", "/compact").await, "epoch 2");
    let ann = format!("{}/people/ann", world.bot.url);
    world.api.patch(&ann, json!({"may_command": true})).await.expect(200);
    group.reply_to("ann", "/personality hype").await;
    assert_eq!(group.get("").await["personality"], "hype");
}
