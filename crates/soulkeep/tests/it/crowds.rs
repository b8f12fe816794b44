//! Turns that come together share their statements, and must not share their fates.

use futures_util::future::join_all;
use serde_json::json;
use soulkeep_testkit::model::{Gate, Step};
use soulkeep_testkit::{Database, eventually};

use crate::world::{Bot, Session, World, items};

const CROWD: usize = 24;

/// Half with each of two bots. The model answers "N" with "re: N", at a cost of N + 1 input tokens.
async fn crowd(World { api, bot, model, .. }: &World) -> ([Bot; 2], Vec<Session>) {
    model.respond_with(|request| {
        let said = request.last_user_text().lines().last().unwrap().to_owned();
        Step::text(format!("re: {said}")).usage(said.parse::<usize>().unwrap() + 1, 1, 2)
    });
    let bots = [bot.clone(), Bot::create(api, json!({"slug": "bea"})).await];
    let mut sessions = Vec::new();
    for n in 0..CROWD {
        sessions.push(bots[n % 2].session_with(&format!("人{n}")).await);
    }
    (bots, sessions)
}

#[tokio::test]
async fn each_of_a_crowd_gets_its_own_reply_and_its_own_bill() {
    let world = World::start().await;
    let (bots, sessions) = crowd(&world).await;
    let shared = "SELECT bool_and(commits < messages) FROM (
        SELECT count(DISTINCT xmin::text) AS commits, count(*) AS messages FROM messages GROUP BY role) roles";
    let mut rounds = 0;
    while rounds < 2 || world.server.database().value(shared).await != "t" {
        rounds += 1;
        assert!(rounds < 20, "no two turns ever shared a commit");
        let say = async |(n, session): (usize, &Session)| {
            let turn = session.say(&n.to_string()).await;
            assert_eq!(turn["reply"], format!("re: {n}"));
            assert_eq!(session.ended(turn["id"].as_str().unwrap()).await, turn);
        };
        join_all(sessions.iter().enumerate().map(say)).await;
    }
    for (n, session) in sessions.iter().enumerate() {
        let exchange = || [n.to_string(), format!("re: {n}")];
        assert_eq!(
            session.transcript("text").await,
            (0..rounds).flat_map(|_| exchange()).collect::<Vec<_>>()
        );
        assert_eq!(items(&session.get("/messages").await)[0]["name"], format!("人{n}"));
        let usage = json!({"input_tokens": rounds * (n + 1), "cached_tokens": rounds, "output_tokens": rounds * 2});
        let view = session.get("").await;
        assert_eq!((&view["usage"], &view["context_tokens"]), (&usage, &json!(n + 3)));
    }
    for (first, bot) in bots.iter().enumerate() {
        let days = items(&bot.get("/usage").await);
        let total = |field: &str| {
            days.iter().map(|day| day[field].as_u64().unwrap() as usize).sum::<usize>()
        };
        let input: usize = (first..CROWD).step_by(2).map(|n| n + 1).sum();
        assert_eq!((total("calls"), total("input_tokens")), (rounds * CROWD / 2, rounds * input));
    }
}

#[tokio::test]
async fn a_turn_that_the_database_refuses_fails_alone() {
    let world = World::start().await;
    let (_, sessions) = crowd(&world).await;
    // Every third is refused at its beginning, and every third at its end.
    let refuse = "ALTER TABLE messages ADD CHECK (text !~ '^(100|re: 101)$')";
    world.server.database().execute(refuse).await;
    let send = async |(n, session): (usize, &Session)| {
        let reply = session.send(&(100 + n % 3).to_string()).await;
        (reply.status, session.transcript("role").await.len())
    };
    let outcomes = join_all(sessions.iter().enumerate().map(send)).await;
    assert_eq!(outcomes, [(500, 0), (500, 2), (200, 2)].repeat(CROWD / 3));
}

#[tokio::test]
async fn a_lock_holds_up_only_its_own_turn() {
    let World { server, model, bot, .. } = &World::start().await;
    let (database, gate) = (server.database(), Gate::new());
    let sessions = join_all([(); 4].map(|()| bot.session(json!({})))).await;
    let [ending, fenced, beginning, free] = &sessions[..] else { unreachable!() };
    model.script([(); 2].map(|()| Step::text("late").held(&gate)));
    let late = [(ending, ending.begin("one").await.0), (fenced, fenced.begin("one").await.0)];
    model.wait_for_request(2).await;
    let locks = format!(
        "SELECT FROM sessions WHERE id IN ('{}', '{}') FOR UPDATE; SELECT FROM jobs WHERE lane = '{}' FOR UPDATE",
        ending.id, beginning.id, fenced.id
    );
    let lock = database.hold(&locks).await;
    gate.release();
    let pass = async {
        // Each waits by itself, in a statement that no other turn is part of.
        let waiting = "SELECT count(*) FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event_type = 'Lock' AND query NOT LIKE 'WITH free%'";
        eventually(async || database.value(waiting).await == "3").await;
        free.say("three").await;
        drop(lock);
    };
    let (turn, ()) = tokio::join!(beginning.say("two"), pass);
    assert_eq!(turn["reply"], "OK");
    for (session, turn) in late {
        assert_eq!(session.ended(&turn).await["reply"], "late");
    }
    assert_eq!(model.request_count(), 4);
}

#[tokio::test]
async fn a_plan_made_while_tables_are_small_finds_an_id_without_walking_an_index() {
    let World { server, bot, model: _model, .. } = &World::start().await;
    let session = bot.session(json!({})).await;
    session.say("hello").await;
    server.database().execute("ANALYZE").await;
    for (table, column, index) in [
        ("sessions", "id", "sessions_pkey"),
        ("turns", "id", "turns_pkey"),
        ("turns", "session_id", "turns_session_id_id_idx"),
    ] {
        let explain = format!(
            "SET enable_seqscan = off; EXPLAIN SELECT * FROM {table} WHERE {column} = '{}'",
            session.id
        );
        let plan = format!("{:?}", server.database().rows(&explain).await);
        assert!(plan.contains(index), "{plan}");
    }
}

#[tokio::test]
async fn a_purge_that_loses_a_deadlock_tries_again() {
    let World { server, model, api, bot } = &World::start().await;
    let (database, session) = (server.database(), bot.session(json!({})).await);
    model.push(Step::stall());
    session.begin("hello").await;
    // The purge locks the bot, its jobs, then its sessions. It is the last to wait, and so the loser.
    let delay = database.hold("SELECT FROM jobs FOR UPDATE").await;
    let mut rival =
        database.hold("SET deadlock_timeout = '1min'; SELECT FROM sessions FOR UPDATE").await;
    let cross = async {
        database.until_blocked(1).await;
        let release = async {
            database.until_blocked(2).await;
            drop(delay);
        };
        tokio::join!(
            Database::go_on(&mut rival, "SELECT FROM bots FOR KEY SHARE; COMMIT"),
            release
        );
    };
    let purge = format!("{}?purge=true", bot.url);
    tokio::join!(api.delete(&purge), cross).0.expect(204);
    assert!(server.logs().contains("deadlock"), "{}", server.logs());
}
