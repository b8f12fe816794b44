//! Telling a running session that a pinned file has changed.

use serde_json::json;
use soulkeep_testkit::model::Step;

use crate::talk::{assert_one_prefix, remember};
use crate::world::{Session, World};

/// Sends a message, and gives the paths that its notices name.
async fn noticed(world: &World, session: &Session) -> Vec<String> {
    world.model.push("Fine.");
    session.say("hello").await;
    let sent = world.model.last_request().last_user_text();
    let notices = sent.lines().filter_map(|line| line.strip_prefix("⟦notice: ")?.split(' ').next());
    notices.map(str::to_owned).collect()
}

#[tokio::test]
async fn the_next_message_names_a_file_that_another_hand_changed_and_only_once() {
    let world = World::with(|server| server.env("SOULKEEP_WATCH", "off")).await;
    let bot = &world.bot;
    let session = bot.session_with("ann").await;
    let frozen = session.system().await;
    assert!(noticed(&world, &session).await.is_empty());

    bot.save("SOUL.md", "Saved a moment ago.");
    assert_eq!(noticed(&world, &session).await, ["SOUL.md"]);
    assert!(noticed(&world, &session).await.is_empty());

    bot.write("private/ann/USER.md", "one").await;
    bot.write("private/ann/USER.md", "two").await;
    assert_eq!(noticed(&world, &session).await, ["private/ann/USER.md"]);
    let other = bot.session(json!({})).await;
    other.tool("memory", json!({"action": "add", "content": "from elsewhere"})).await;
    assert_eq!(noticed(&world, &session).await, ["MEMORY.md"]);

    assert_eq!(session.system().await, frozen);
    assert!(session.transcript("text").await.iter().all(|text| !text.contains("notice")));
    assert_one_prefix(&world.model);
}

#[tokio::test]
async fn nothing_is_said_of_own_changes_unpinned_files_other_people_or_what_a_compaction_shows() {
    let world = World::start().await;
    let (bot, session) = (&world.bot, world.bot.session_with("ann").await);
    world.model.script([remember("likes tea"), Step::text("Noted.")]);
    session.say("I like tea").await;
    for path in ["notes.md", "USER.md", "private/bob/USER.md"] {
        bot.write(path, "not for this prompt").await;
    }
    assert!(noticed(&world, &session).await.is_empty());

    bot.write("SOUL.md", "Changed.").await;
    session.compact().await;
    assert!(noticed(&world, &session).await.is_empty());
}
