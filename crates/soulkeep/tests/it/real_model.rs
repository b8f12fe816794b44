//! The prompt cache of a real model server, across a memory edit and a compaction.

use std::env::var;

use serde_json::json;

use crate::world::{Bot, Session};

/// The input and cached tokens of one turn.
async fn measure(session: &Session, label: &str) -> (i64, i64) {
    let usage = &session.say("Name one kind of tea.").await["usage"];
    let (input, cached) =
        (usage["input_tokens"].as_i64().unwrap(), usage["cached_tokens"].as_i64().unwrap());
    println!("{label}: {cached} of {input} input tokens were cached");
    (input, cached)
}

#[tokio::test]
#[ignore = "needs REAL_MODEL_URL"]
async fn the_cache_hits_until_compaction_and_again_after_it() {
    let server = crate::soulkeep()
        .env("SOULKEEP_MODEL_URL", var("REAL_MODEL_URL").expect("set REAL_MODEL_URL"))
        .env("SOULKEEP_MODEL", var("REAL_MODEL").unwrap_or_else(|_| "default".into()))
        .env("SOULKEEP_MODEL_KEY", var("REAL_MODEL_KEY").unwrap_or_default())
        .env("SOULKEEP_MODEL_CONTEXT", "8192")
        .env("SOULKEEP_MODEL_MAX_OUTPUT", "48")
        .start()
        .await;
    // A Soul of its own keeps an earlier run's cache out of the figures.
    let soul = format!("{} is where you work. You answer in one line.", server.url());
    let bot = Bot::create(&server.api(), json!({"slug": "tea", "soul": soul})).await;
    let session = bot.session_with("owner").await;

    let (first, _) = measure(&session, "first turn").await;
    let (second, cached) = measure(&session, "second turn").await;
    assert!(cached >= first * 9 / 10);

    bot.write("MEMORY.md", "- 小王喜欢乌龙茶\n").await;
    let (_, cached) = measure(&session, "after a memory edit").await;
    assert!(cached >= second * 9 / 10);

    session.compact().await;
    assert!(session.system().await.contains("乌龙茶"));
    let (compacted, missed) = measure(&session, "after a compaction").await;
    assert!(missed < cached);
    let (_, cached) = measure(&session, "the turn after that").await;
    assert!(cached >= compacted * 9 / 10);
}
