//! Every way in which a new epoch opens, and what it starts with.

use serde_json::{Value, json};
use soulkeep_testkit::eventually;
use soulkeep_testkit::model::{Gate, Step, assert_extends};

use crate::talk::remember;
use crate::world::{Session, World, column, items, text};

/// A window of 8,000 tokens, of which a tail keeps 1,000.
async fn small_window(dialect: &str) -> World {
    let settings = [("SOULKEEP_MODEL_CONTEXT", "8000"), ("SOULKEEP_MODEL_API", dialect)];
    World::with(|server| server.envs(settings)).await
}

fn filler(word: &str, tokens: usize) -> String {
    format!("{word} {}", "tea ".repeat(tokens))
}

/// An exchange that is too long for the tail, then a short one.
async fn long_session(world: &World) -> Session {
    let session = world.bot.session_with("owner").await;
    session.exchange(&filler("ANCIENT", 1500), "I see.").await;
    session.exchange("RECENT", "Indeed.").await;
    session
}

async fn epoch(session: &Session) -> Value {
    session.get("").await["epoch"].clone()
}

#[tokio::test]
async fn a_short_session_only_gets_the_fresh_snapshot() {
    let World { server: _server, model, bot, .. } = World::start().await;
    let session = bot.session(json!({})).await;
    session.say("hello").await;
    let before = model.last_request().texts();
    bot.write("SOUL.md", "你是咖啡师。").await;
    assert_eq!(session.get("").await["stale"], json!(["SOUL.md"]));

    assert_eq!(session.compact().await["epoch"], 2);
    assert_eq!(model.request_count(), 1);
    session.say("again").await;
    assert!(model.last_request().system().starts_with("你是咖啡师。"));
    assert!(model.last_request().texts().starts_with(&before));
}

#[tokio::test]
async fn the_side_branch_extends_the_prefix_and_saves_facts_first() {
    for dialect in ["openai", "anthropic"] {
        let world = small_window(dialect).await;
        let (session, model) = (long_session(&world).await, &world.model);
        model.script([Step::call("list_files", json!({})).reasoning("BOUND"), Step::text("Two.")]);
        session.say("files?").await;
        let before = session.transcript("id").await;

        model.script([remember("小王喜欢乌龙茶"), Step::text("SUMMARY")]);
        assert_eq!(session.compact().await["stale"], json!([]));
        model.requests().windows(2).for_each(|pair| assert_extends(&pair[0], &pair[1]));
        assert_eq!(session.transcript("id").await, before);
        assert_eq!(items(&session.get("/messages").await)[0]["in_context"], false);

        session.say("next").await;
        let sent = model.last_request();
        assert!(sent.system().contains("小王喜欢乌龙茶"));
        assert!(sent.mentions("background, not a request") && sent.mentions("SUMMARY"));
        assert!(sent.mentions("RECENT") && !sent.mentions("ANCIENT"));
        assert!(sent.tool_results().len() == 1 && !sent.body().contains("BOUND"));
        model.assert_all_valid();
    }
}

#[tokio::test]
async fn the_boundary_never_parts_a_call_from_its_result() {
    let world = small_window("anthropic").await;
    let (session, model) = (world.bot.session_with("owner").await, &world.model);
    // The result and the reply would fit in the tail, and the call would not.
    let write = json!({"path": "long.md", "content": filler("LONG", 1200)});
    model.script([Step::call("write_file", write), Step::text("Written.")]);
    session.say("write it").await;
    session.say("RECENT").await;
    session.compact().await;

    session.say("next").await;
    let sent = model.last_request();
    assert!(sent.tool_results().is_empty() && !sent.body().contains("LONG"));
    assert!(sent.mentions("RECENT"));
    model.assert_all_valid();
}

#[tokio::test]
async fn a_failed_summary_changes_nothing_and_is_shown() {
    let world = small_window("openai").await;
    let (session, model) = (long_session(&world).await, &world.model);
    session.say("before").await;
    for failure in [Step::error(400, "no"), Step::text(""), Step::text("They spoke of").cut_short()]
    {
        model.set_default(failure);
        let problem = session.post("/compact", json!({})).await.expect(502);
        let view = session.get("").await;
        assert_eq!(view["epoch"], 1);
        assert_eq!(view["compaction_error"]["detail"], problem["detail"]);
    }
    model.set_default("OK");
    session.say("after").await;
    assert_extends(&model.requests()[0], &model.last_request());
    assert_eq!(session.compact().await["compaction_error"], Value::Null);
}

#[tokio::test]
async fn a_callers_summary_is_always_used_and_outlives_a_refresh() {
    let world = small_window("openai").await;
    for session in [long_session(&world).await, world.bot.session(json!({})).await] {
        let calls = world.model.request_count();
        session.post("/compact", json!({"summary": filler("HUGE", 5000)})).await.expect(413);
        session.post("/compact", json!({"summary": "GIVEN"})).await.expect(200);
        session.compact().await;
        session.say("next").await;
        let sent = world.model.last_request();
        assert!(sent.mentions("GIVEN") && !sent.mentions("ANCIENT"));
        assert_eq!(world.model.request_count(), calls + 1);
    }
}

#[tokio::test]
async fn it_takes_its_place_in_the_queue_and_survives_kill_9() {
    let mut world = small_window("openai").await;
    let (session, model) = (long_session(&world).await, &world.model);
    let (gate, saving) = (Gate::new(), remember("likes tea"));
    model.script([Step::text("first").held(&gate), saving.clone(), Step::stall(), saving]);
    model.push("SUMMARY");
    session.begin("one").await;
    world.bot.write("SOUL.md", "你是咖啡师。").await;
    world.bot.post("/compact", json!({})).await.expect(202);
    let (last, _) = session.begin("two").await;
    gate.release();
    model.wait_for_request(3).await;
    session.exchange("MEANWHILE", "Noted.").await;
    world.server.kill9().await;
    world.server.restart().await;

    assert_eq!(session.ended(&last).await["reply"], "OK");
    let sent = model.last_request();
    assert!(sent.mentions("SUMMARY") && sent.mentions("first") && sent.mentions("MEANWHILE"));
    assert_eq!(sent.system().matches("likes tea").count(), 1);
    assert_eq!(epoch(&session).await, 2);
}

#[tokio::test]
async fn a_bots_stale_sessions_are_compacted_together() {
    let World { server: _server, bot, .. } = World::start().await;
    let stale = [bot.session(json!({})).await, bot.session_with("bob").await];
    bot.write("SOUL.md", "你是咖啡师。").await;
    let fresh = bot.session(json!({})).await;
    let queued = bot.post("/compact", json!({})).await.expect(202);
    assert_eq!(column(&queued, "session_id"), [&*stale[1].id, &*stale[0].id]);
    for session in &stale {
        eventually(async || session.system().await.starts_with("你是咖啡师。")).await;
    }
    assert_eq!(epoch(&fresh).await, 1);
}

#[tokio::test]
async fn passing_the_threshold_compacts_after_the_reply() {
    let world = small_window("openai").await;
    let (session, model) = (long_session(&world).await, &world.model);
    model.script([Step::text("under").usage(5990, 0, 10), Step::text("over").usage(6000, 0, 10)]);
    model.push("SUMMARY");
    session.say("one").await;
    assert_eq!(session.say("two").await["reply"], "over");
    eventually(async || epoch(&session).await == 2).await;
    assert_eq!(session.get("/snapshot").await["summary"], "SUMMARY");
    assert_eq!(model.request_count(), 3);
}

#[tokio::test]
async fn only_a_session_both_stale_and_idle_is_compacted_before_a_turn() {
    let world = small_window("openai").await;
    let (session, model) = (long_session(&world).await, &world.model);
    let an_hour_ago = "UPDATE sessions SET active_at = now() - interval '61 minutes'";
    let idle = async || world.server.database().execute(an_hour_ago).await;
    idle().await;
    session.say("idle only").await;
    world.bot.write("SOUL.md", "你是咖啡师。").await;
    session.say("stale only").await;
    idle().await;
    model.push(Step::error(400, "no summary"));
    assert_eq!(session.say("both, but the summary fails").await["reply"], "OK");
    assert_eq!(epoch(&session).await, 1);

    // To its sender, a turn that waits for its own compaction is the running one.
    idle().await;
    model.push(Step::stall());
    let (id, _) = session.begin("both, but cancelled").await;
    model.wait_for_request(5).await;
    assert_eq!(session.post("/cancel", json!({})).await.expect(200)["id"], id);

    session.say("both").await;
    assert!(model.last_request().system().starts_with("你是咖啡师。"));
    assert_eq!(epoch(&session).await, 2);
}

#[tokio::test]
async fn an_overflow_is_summarised_in_pieces_that_fit() {
    // The provider may know of a smaller window than the configured one.
    for (window, exchanges) in [(3000, 4), (8000, 12)] {
        let world = small_window("openai").await;
        let (session, model) = (world.bot.session(json!({})).await, &world.model);
        model.set_window(window);
        for n in 0..exchanges {
            session.exchange(&filler(&format!("TOPIC-{n}."), 1100), "I see.").await;
        }
        assert_eq!(session.say("QUESTION").await["reply"], "OK");

        let requests = model.requests();
        let (last, pieces) = requests.split_last().unwrap();
        for topic in (0..exchanges).map(|n| format!("TOPIC-{n}.")) {
            assert!(pieces.iter().any(|it| !it.overflowed && it.mentions(&topic)), "{topic}");
        }
        assert!(last.mentions("QUESTION") && !last.mentions("TOPIC"));
        assert_eq!(epoch(&session).await, 2);
        model.assert_all_valid();
    }
}

#[tokio::test]
async fn the_pieces_of_an_overflow_end_with_the_budget() {
    let world = small_window("openai").await;
    let (session, model) = (world.bot.session(json!({})).await, &world.model);
    world.bot.set(json!({"daily_token_budget": 1})).await;
    for _ in 0..40 {
        session.exchange(&filler("TOPIC", 1100), "I see.").await;
    }
    assert_eq!(session.send("QUESTION").await.expect(429)["code"], "budget_exhausted");
    assert_eq!(model.requests().iter().filter(|request| !request.overflowed).count(), 1);
    assert_eq!(epoch(&session).await, 1);

    world.bot.set(json!({"daily_token_budget": null})).await;
    assert_eq!(session.say("AGAIN").await["reply"], "OK");
}

#[tokio::test]
async fn an_overflow_between_tool_rounds_resumes_the_turn_with_its_speaker() {
    let world = small_window("anthropic").await;
    let (session, model) = (world.bot.session(json!({"kind": "group"})).await, &world.model);
    model.script([remember("likes tea").reasoning("hm"), Step::overflow(), Step::text("SUMMARY")]);
    model.script([Step::call("list_files", json!({})).reasoning("so"), Step::text("Saved.")]);
    let turn = session.post("/turns", json!({"text": "QUESTION", "person": "bob"})).await;
    assert_eq!(turn.expect(200)["reply"], "Saved.");
    assert_eq!(turn.json["commits"].as_array().unwrap().len(), 1);

    let requests = model.requests();
    let resumed = &requests[3];
    assert!(resumed.mentions("SUMMARY") && resumed.tool_results().is_empty());
    assert!(resumed.last_user_text().ends_with(&requests[0].last_user_text()), "{resumed:?}");
    assert_extends(resumed, &requests[4]);
    model.assert_all_valid();
}

#[tokio::test]
async fn a_message_that_could_never_fit_is_refused_and_blocks_nothing() {
    let world = small_window("openai").await;
    let (session, model) = (world.bot.session(json!({})).await, &world.model);
    let problem = session.send(&filler("HUGE", 7900)).await.expect(413);
    assert!(text(&problem["detail"]).contains("can never fit"));
    assert_eq!((model.request_count(), session.transcript("id").await.len()), (0, 0));

    // Only the provider knows that this one is too long.
    model.set_window(3000);
    assert_eq!(session.send(&filler("BIG", 4000)).await.expect(502)["code"], "context_overflow");
    assert_eq!(session.say("small").await["reply"], "OK");
}
