//! Promise 2: whatever happens to a server, nothing acknowledged is lost or happens twice.

use serde_json::json;
use soulkeep_testkit::model::{Gate, Step};
use soulkeep_testkit::{Server, Signal, eventually};

use crate::startup::begin_drain;
use crate::talk::{assert_one_prefix, through};
use crate::world::{Bot, Session, World, column};

/// An edit that would show if it ran twice.
fn tally() -> Step {
    Step::call("edit_file", json!({"path": "tally.md", "old_text": "n=", "new_text": "n=I"}))
}

async fn tallying_session(bot: &Bot) -> Session {
    bot.write("tally.md", "n=").await;
    bot.session_with("owner").await
}

async fn assert_tallied_once(bot: &Bot, session: &Session, id: &str) {
    let turn = session.ended(id).await;
    assert_eq!([&turn["status"], &turn["reply"]], ["done", "OK"]);
    assert_eq!(bot.read("tally.md").await, "n=I");
    assert_eq!(turn["commits"], json!([bot.commits().await[0]["id"]]));
    assert_eq!(std::fs::read_to_string(bot.root.join("tally.md")).expect("a file"), "n=I");
    assert_eq!(session.transcript("role").await[..4], ["user", "assistant", "tool", "assistant"]);
}

#[tokio::test]
async fn kill_9_before_and_after_a_tool_resumes_the_turn_and_its_queue() {
    let World { mut server, model, bot, .. } = World::start().await;
    let session = tallying_session(&bot).await;
    model.script([Step::stall(), tally(), Step::stall()]);
    let (id, _) = session.begin("count").await;
    let (queued, _) = session.begin("queued").await;
    session.exchange("aside", "remark").await;
    for stalled in [1, 3] {
        model.wait_for_request(stalled).await;
        server.kill9().await;
        server.restart().await;
    }
    assert_tallied_once(&bot, &session, &id).await;
    session.ended(&queued).await;
    assert_eq!(session.transcript("text").await[4..], ["aside", "remark", "queued", "OK"]);
    assert_one_prefix(&model);
}

#[tokio::test]
async fn kill_9_between_a_tools_commit_and_its_result_keeps_neither() {
    let World { mut server, model, bot, .. } = World::start().await;
    let (session, database) = (tallying_session(&bot).await, server.database().clone());
    let hold_back_results = "CREATE TABLE pause AS SELECT 1;
        CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            WHILE EXISTS (SELECT FROM pause) LOOP PERFORM pg_sleep(0.2); END LOOP; RETURN NEW;
        END $$;
        CREATE TRIGGER pause BEFORE INSERT ON messages
            FOR EACH ROW WHEN (NEW.role = 'tool') EXECUTE FUNCTION pause()";
    database.execute(hold_back_results).await;
    model.push(tally());
    let (id, _) = session.begin("count").await;
    let paused = "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event = 'PgSleep'";
    eventually(async || database.value(paused).await == "1").await;

    server.kill9().await;
    database.execute("DELETE FROM pause").await;
    server.restart().await;
    assert_tallied_once(&bot, &session, &id).await;
    assert_eq!(model.request_count(), 2);
}

#[tokio::test]
async fn a_replica_finishes_a_dead_servers_turn_and_answers_the_repeat() {
    let World { mut server, model, bot, .. } =
        World::with(|server| server.env("SOULKEEP_LEASE_SECS", "2")).await;
    let replica = server.replica().await;
    let session = tallying_session(&bot).await;
    let keyed = |server: &Server| Session {
        api: server.api().with_header("idempotency-key", "a"),
        ..session.clone()
    };
    model.script([tally(), Step::stall()]);
    let (id, _) = keyed(&server).begin("count").await;
    model.wait_for_request(2).await;
    server.kill9().await;

    let (again, mut events) = keyed(&replica).begin("count").await;
    assert_eq!((&again, &events.until("done").await.json["reply"]), (&id, &json!("OK")));
    server.restart().await;
    assert_tallied_once(&bot, &session, &id).await;
    assert_one_prefix(&model);
}

#[tokio::test]
async fn a_paused_server_that_wakes_after_a_takeover_changes_nothing() {
    let World { mut server, model, bot, .. } =
        World::with(|server| server.env("SOULKEEP_LEASE_SECS", "2")).await;
    let replica = server.replica().await;
    let session = tallying_session(&bot).await;
    let gate = Gate::new();
    model.script([tally().held(&gate), tally()]);
    let (id, mut events) = session.begin("count").await;
    model.wait_for_request(1).await;
    server.signal(Signal::STOP);
    gate.release();
    through(&replica, &session).ended(&id).await;

    server.signal(Signal::CONT);
    assert_eq!(events.until("delta").await.json["text"], "OK");
    server.restart().await;
    assert_tallied_once(&bot, &session, &id).await;
    assert_eq!(model.request_count(), 3);
}

#[tokio::test]
async fn a_turn_can_be_cancelled_from_another_replica() {
    let World { server, model, bot, .. } = World::start().await;
    let (replica, session) = (server.replica().await, bot.session(json!({})).await);
    model.push(Step::stall());
    let (_, mut events) = session.begin("slow").await;
    model.wait_for_request(1).await;
    through(&replica, &session).post("/cancel", json!({})).await.expect(200);
    assert_eq!(events.until("done").await.json["status"], "cancelled");
    model.wait_until_idle().await;
}

#[tokio::test]
async fn a_drain_answers_the_clients_that_are_waiting() {
    let World { mut server, model, bot, .. } = World::start().await;
    let session = bot.session(json!({})).await;
    let gate = Gate::new();
    model.push(Step::text("first").held(&gate));
    let (_, mut running) = session.begin("one").await;
    let (_, mut queued) = session.begin("two").await;
    begin_drain(&server, Signal::TERM).await;
    gate.release();
    assert_eq!(running.until("done").await.json["reply"], "first");
    assert_eq!(queued.until("done").await.json["reply"], "OK");
    assert!(server.exited().await.status.success());
}

#[tokio::test]
async fn a_drain_that_runs_out_of_time_hands_the_turn_on() {
    // A lease this long cannot lapse within the test.
    let settings = [("SOULKEEP_DRAIN_SECS", "1"), ("SOULKEEP_LEASE_SECS", "120")];
    let World { mut server, model, bot, .. } = World::with(|server| server.envs(settings)).await;
    let (replica, session) = (server.replica().await, bot.session(json!({})).await);
    model.push(Step::stall());
    let (id, mut events) = session.begin("slow").await;
    model.wait_for_request(1).await;
    server.stop().await;
    assert_eq!(events.until("error").await.json["code"], "stopping");

    let session = through(&replica, &session);
    assert_eq!(session.ended(&id).await["reply"], "OK");
    assert_eq!(column(&session.get("/turns").await, "status"), ["done"]);
}
