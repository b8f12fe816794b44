//! When Dreams run unasked, and on which model.

use serde_json::json;
use soulkeep_testkit::eventually;
use soulkeep_testkit::model::{FakeModel, Gate, Step};

use crate::gateway::HeldCalls;
use crate::world::{Bot, World, column, items};

impl Bot {
    async fn dream_soon(&self) {
        self.set(json!({"dream_interval_secs": 1, "dream_idle_secs": 1})).await;
    }

    /// Gives a person a summary that waits for a run, with no model call.
    async fn has_history_with(&self, person: &str) {
        let session = self.session_with(person).await;
        session.exchange("I keep bees.", "Hm.").await;
        session.post("/compact", json!({"summary": "They keep bees."})).await.expect(200);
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
async fn dreams_go_on_while_conversations_hold_the_model() {
    const PEOPLE: usize = 10;
    let World { bot, model, server: _server, .. } =
        &World::with(|server| server.env("SOULKEEP_MAX_TURNS", "2")).await;
    model.script([Step::stall(), Step::stall()]);
    for _ in 0..2 {
        bot.session(json!({})).await.begin("hello").await;
    }
    model.wait_for_request(2).await;
    for n in 0..PEOPLE {
        bot.hears(&format!("person{n}"), "I keep bees.").await;
    }
    bot.dream_soon().await;
    bot.has_dreamt(&["done"; PEOPLE]).await;
    assert_eq!(model.request_count(), 2 + PEOPLE);
}

#[tokio::test]
async fn max_dreams_bots_dream_at_once() {
    const BOTS: usize = 5;
    let World { model, api, server: _server, .. } =
        &World::with(|server| server.env("SOULKEEP_MAX_DREAMS", "2")).await;
    let (calls, mut bots) = (HeldCalls::new(model, BOTS), Vec::new());
    for n in 0..BOTS {
        let bot = Bot::create(api, json!({"slug": format!("b{n}")})).await;
        bot.has_history_with("ann").await;
        bot.dream_soon().await;
        bots.push(bot);
    }
    calls.assert_at_once(2).await;
    for bot in bots {
        bot.has_dreamt(&["done"]).await;
    }
}

#[tokio::test]
async fn a_requested_dream_does_not_wait_for_another_bots_scheduled_one() {
    let World { bot, model, api, server: _server } = &World::start().await;
    let slow = Bot::create(api, json!({"slug": "slow"})).await;
    model.push(Step::stall());
    slow.has_history_with("cy").await;
    slow.dream_soon().await;
    model.wait_for_request(1).await;
    bot.hears("ann", "I play the oboe.").await;
    assert_eq!(bot.dream().await[0]["status"], "done");
}

#[tokio::test]
async fn runs_that_are_due_and_not_done_show_in_metrics_and_doctor() {
    let World { bot, model, api, server } = &World::start().await;
    let (first, gate) = (Bot::create(api, json!({"slug": "first"})).await, Gate::new());
    model.push(Step::text("Tidied.").held(&gate));
    first.has_history_with("cy").await;
    first.dream_soon().await;
    model.wait_for_request(1).await;

    let backlog_is = async |runs: usize| {
        let sample = format!("soulkeep_dream_backlog {runs}");
        eventually(async || api.get("/metrics").await.text().lines().any(|line| line == sample))
            .await;
    };
    let warnings = async |bot: &Bot| {
        let mut findings = items(&bot.get("/doctor").await);
        findings.retain(|finding| finding["code"] == "dream_backlog");
        column(&json!({"items": findings}), "severity")
    };
    // The interval is two hours.
    let make_due = async |person: &str, minutes_ago: u32| {
        let due = format!("now() - interval '{minutes_ago} minutes'");
        let update = format!(
            "UPDATE dream_cursors SET due = {due}, waiting_since = {due} - interval '2 hours'
             WHERE circle = 'person:{person}'"
        );
        server.database().execute(&update).await;
    };
    bot.has_history_with("ann").await;
    bot.has_history_with("bob").await;
    // The run that the model holds.
    backlog_is(1).await;
    make_due("ann", 50).await;
    backlog_is(2).await;
    assert!(warnings(bot).await.is_empty());
    make_due("bob", 70).await;
    backlog_is(3).await;
    assert_eq!(warnings(bot).await, ["warning"]);
    assert!(warnings(&first).await.is_empty());

    gate.release();
    bot.has_dreamt(&["done", "done"]).await;
    backlog_is(0).await;
    assert!(warnings(bot).await.is_empty());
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
