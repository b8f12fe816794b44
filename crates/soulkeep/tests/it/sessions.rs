//! Snapshots, staleness, appended messages and deletion.

use serde_json::{Value, json};
use soulkeep_testkit::model::{FakeModel, Gate, Step};

use crate::talk::{assert_one_prefix, remember};
use crate::world::{World, column, text};

#[tokio::test]
async fn the_snapshot_is_what_the_model_gets_and_stale_says_what_changed() {
    let world = World::start().await;
    let bot = &world.bot;
    bot.write("MEMORY.md", "- 小王喜欢乌龙茶").await;
    let session = bot.session(json!({"person": "owner", "instructions": "Be brief."})).await;
    let frozen = session.get("/snapshot").await;
    let layers = frozen["layers"].as_array().unwrap();
    let system = text(&frozen["system"]);
    for (unit, whole) in [("bytes", system.len()), ("chars", system.chars().count())] {
        let sum: u64 = layers.iter().map(|layer| layer[unit].as_u64().unwrap()).sum();
        assert_eq!(sum as usize + 2 * (layers.len() - 1), whole, "{unit}");
    }

    let stale = async || session.get("").await["stale"].clone();
    bot.write("notes/tea.md", "not pinned").await;
    assert_eq!(stale().await, json!([]));
    bot.write("SOUL.md", "你是咖啡师。").await;
    assert_eq!(stale().await, json!(["SOUL.md"]));
    bot.write("SOUL.md", "你是茶博士。").await;
    assert_eq!(stale().await, json!([]));
    bot.write("USER.md", "Lives in 杭州").await;
    bot.set_limits(json!({"memory": 900})).await;
    assert_eq!(stale().await, json!(["USER.md", "limits"]));

    session.say("hi").await;
    let sent = world.model.last_request();
    assert_eq!(sent.system(), system);
    let functions = sent.json["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
    assert_eq!(functions.cloned().collect::<Value>(), frozen["tools"]);

    session.compact().await;
    assert!(session.system().await.contains("杭州"));
    assert_eq!(session.get("/snapshot?epoch=1").await, frozen);
    world.api.get(&format!("{}/snapshot?epoch=3", session.url)).await.expect(404);
}

#[tokio::test]
async fn sessions_that_differ_in_memory_share_the_cached_stable_tier() {
    let world = World::speaking("anthropic").await;
    let mut turn = Value::Null;
    for fact in ["- likes tea", "- likes coffee"] {
        world.bot.write("MEMORY.md", fact).await;
        turn = world.bot.session(json!({})).await.say("hi").await;
    }
    let [first, second] = &world.model.requests()[..] else { panic!() };
    assert_ne!(first.system(), second.system());
    assert_eq!(first.json["system"][0], second.json["system"][0]);
    assert!(second.cached_tokens > second.input_tokens * 3 / 4, "{second:?}");
    assert_eq!(turn["usage"]["cached_tokens"], second.cached_tokens);
}

#[tokio::test]
async fn appended_messages_call_no_model_and_wait_for_a_running_turn() {
    let World { server: _server, model, bot, .. } = World::start().await;
    let session = bot.session(json!({})).await;
    let timed = json!({"role": "user", "text": "早", "name": "王", "time": "2026-03-01T01:30:00Z"});
    let stored = session.post("/messages", json!({"messages": [timed]})).await.expect(201);
    assert_eq!(column(&stored, "id"), session.transcript("id").await);
    assert_eq!(model.request_count(), 0);

    let gate = Gate::new();
    model.script([remember("a fact").held(&gate), Step::text("answer")]);
    let (id, _) = session.begin("question").await;
    assert!(model.wait_for_request(1).await.mentions("2026-03-01 01:30"));
    session.exchange("aside", "remark").await;
    assert_eq!(session.transcript("text").await, ["早", "question", "aside", "remark"]);
    gate.release();
    session.ended(&id).await;
    assert!(!model.last_request().mentions("aside"));

    session.say("next").await;
    assert!(model.last_request().mentions("aside"));
    assert_eq!(session.transcript("text").await[4..], ["answer", "aside", "remark", "next", "OK"]);
    assert_one_prefix(&model);
}

#[tokio::test]
async fn a_change_of_model_applies_at_once_and_keeps_the_snapshot() {
    let other = FakeModel::start().await;
    let toml = format!("[models.other]\nurl = {:?}\nname = 'b'\napi = 'anthropic'", other.url());
    let world = World::with(|server| server.toml(toml)).await;
    let session = world.bot.session_with("owner").await;
    let frozen = session.get("/snapshot").await;
    world.model.script([remember("likes tea").reasoning("own thoughts"), Step::text("Noted.")]);
    session.say("first").await;

    world.api.patch(&world.bot.url, json!({"model": "other"})).await.expect(200);
    other.push("from the other");
    assert_eq!(session.say("second").await["reply"], "from the other");
    let sent = other.last_request();
    assert!(sent.mentions("Noted.") && !sent.body().contains("own thoughts"));
    assert_eq!(frozen["system"], sent.system());
    assert_eq!(session.get("/snapshot").await, frozen);
    other.assert_all_valid();
}

#[tokio::test]
async fn deleting_a_session_stops_its_work_erases_it_and_keeps_its_commits() {
    let World { server, model, api, bot } = World::start().await;
    let session = bot.session_with("owner").await;
    model.script([remember("likes tea"), Step::stall()]);
    let (_, mut running) = session.begin("one").await;
    let (_, mut queued) = session.begin("two").await;
    model.wait_for_request(2).await;

    api.delete(&session.url).await.expect(204);
    for events in [&mut running, &mut queued] {
        assert_eq!(events.until("error").await.json["status"], 404);
    }
    model.wait_until_idle().await;
    assert_eq!(model.request_count(), 2);
    api.get(&session.url).await.expect(404);
    for table in ["messages", "turns", "epochs", "jobs"] {
        let rows = server.database().value(&format!("SELECT count(*) FROM {table}")).await;
        assert_eq!(rows, "0", "{table}");
    }
    assert!(bot.read("MEMORY.md").await.contains("likes tea"));
}
