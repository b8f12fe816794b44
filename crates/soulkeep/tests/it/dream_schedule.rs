//! When Dreams run unasked, and on which model.

use serde_json::json;
use soulkeep_testkit::eventually;
use soulkeep_testkit::model::{FakeModel, Gate, Step};

use crate::world::{Bot, World, column};

impl Bot {
    async fn dream_soon(&self) {
        self.set(json!({"dream_interval_secs": 1, "dream_idle_secs": 1})).await;
    }

    /// Waits until its runs have these statuses, newest first.
    async fn has_dreamt(&self, statuses: &[&str]) {
        eventually(async || column(&self.get("/dreams").await, "status") == statuses).await;
    }
}

#[tokio::test]
async fn an_idle_session_is_dreamed_and_a_failure_is_retried() {
    let World { bot, model, api, server: _server } = &World::start().await;
    let off = json!({"slug": "off", "settings": {"dream_interval_secs": 0, "dream_idle_secs": 0}});
    let off = Bot::create(api, off).await;
    off.hears("ann", "I play the oboe.").await;
    bot.dream_soon().await;
    bot.session(json!({})).await.exchange("I am nobody.", "Hm.").await;
    model.push(Step::error(400, "out of order"));
    bot.hears("ann", "I keep bees.").await;
    bot.has_dreamt(&["done", "failed"]).await;
    assert!(model.requests().iter().all(|request| request.mentions("I keep bees.")));

    off.dream_soon().await;
    off.has_dreamt(&["done"]).await;
    assert_eq!(model.request_count(), 3);
}

#[tokio::test]
async fn history_waits_for_the_interval_in_new_snapshots() {
    let World { bot, model, server: _server, .. } = &World::start().await;
    bot.set(json!({"dream_idle_secs": 1})).await;
    bot.hears("ann", "I keep bees.").await;
    eventually(async || bot.get("/prompt?person=ann").await.to_string().contains("I keep bees."))
        .await;
    assert_eq!(model.request_count(), 0);
    bot.dream_soon().await;
    bot.has_dreamt(&["done"]).await;
}

#[tokio::test]
async fn dreams_wait_for_live_turns_and_for_each_other() {
    let World { bot, model, api, server } = &World::start().await;
    let (other, gate) = (Bot::create(api, json!({"slug": "other"})).await, Gate::new());
    model.push(Step::text("Slow.").held(&gate));
    bot.session(json!({})).await.begin("hello").await;
    model.wait_for_request(1).await;
    for bot in [bot, &other] {
        bot.hears("ann", "I keep bees.").await;
        bot.dream_soon().await;
    }
    let count =
        async |rows: &str| server.database().value(&format!("SELECT count(*) FROM {rows}")).await;
    let due = "dream_cursors WHERE waiting_since < now() - interval '5 seconds'";
    eventually(async || count(due).await != "0").await;
    assert_eq!(count("jobs WHERE work->>'kind' = 'dream'").await, "1");
    assert_eq!(model.request_count(), 1);
    gate.release();
    bot.has_dreamt(&["done"]).await;
    other.has_dreamt(&["done"]).await;
}

#[tokio::test]
async fn dreams_may_use_another_model() {
    let cheap = FakeModel::start().await;
    let toml = format!("[models.cheap]\nurl = \"{}\"\nname = \"small\"\n", cheap.url());
    let World { bot, model, api, server } = &World::with(|server| server.toml(toml)).await;
    api.patch(&bot.url, json!({"settings": {"dream_model": "none"}})).await.expect(422);
    bot.set(json!({"dream_model": "cheap"})).await;
    bot.hears("ann", &"filler ".repeat(400)).await;
    bot.dream().await;
    assert_eq!((model.request_count(), cheap.request_count()), (0, 2));

    // As if the model had left the configuration.
    server
        .database()
        .execute(r#"UPDATE bots SET settings = settings || '{"dream_model": "gone"}'"#)
        .await;
    assert_eq!(column(&bot.get("/doctor").await, "code"), ["dreams_failing"]);
}
