//! What an operator relies on: metrics, logs, readiness, pruning and the capacity.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::time::Duration;

use serde_json::{Value, json};
use soulkeep_testkit::model::{Gate, Step};
use soulkeep_testkit::platforms::{ANN, FakePlatform, Kind, MING};
use soulkeep_testkit::{Client, Database, OwnPostgres, Server, Signal, eventually, temp_dir};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::world::{Bot, Session, World, column, items, text};

/// Each series by its name, without the prefix, and its labels.
async fn scrape(api: &Client) -> BTreeMap<String, f64> {
    let reply = api.anonymous().get("/metrics").await;
    assert!(reply.header("content-type").unwrap().starts_with("application/openmetrics-text"));
    let page = reply.text();
    assert!(page.ends_with("# EOF\n"), "{page}");
    let sample = |line: &str| {
        let (name, value) = line.strip_prefix("soulkeep_").unwrap().rsplit_once(' ').unwrap();
        (name.to_owned(), value.parse().unwrap())
    };
    page.lines().filter(|line| !line.starts_with('#')).map(sample).collect()
}

/// Waits, because a turn is counted just after its client may have heard of its end.
async fn assert_metrics(api: &Client, expected: &[(&str, f64)]) {
    let holds = |found: BTreeMap<String, f64>| {
        expected.iter().all(|(name, value)| found.get(*name) == Some(value))
    };
    eventually(async || holds(scrape(api).await)).await;
}

async fn open_channel(bot: &Bot) -> (FakePlatform, String) {
    let fake = FakePlatform::start(Kind::Webhook).await;
    let channel = json!({"platform": "webhook", "access": "open", "config": fake.config()});
    let path = text(&bot.post("/channels", channel).await.expect(201)["webhook_path"]);
    (fake, path)
}

async fn count(server: &Server, rows: &str) -> String {
    server.database().value(&format!("SELECT count(*) FROM {rows}")).await
}

#[tokio::test]
async fn metrics_count_turns_tokens_failures_and_the_queue() {
    let World { model, bot, api, server: _server } = &World::start().await;
    let session = bot.session(json!({})).await;
    model.script([
        Step::text("a").usage(100, 0, 7),
        Step::text("b").usage(300, 100, 3),
        Step::error(400, "no"),
        Step::stall(),
    ]);
    session.say("one").await;
    session.say("two").await;
    session.send("three").await.expect(502);
    let (running, queued) = (session.begin("four").await, session.begin("five").await);
    let queue = [
        (r#"queue_depth{kind="turn",state="running"}"#, 1.0),
        (r#"queue_depth{kind="turn",state="waiting"}"#, 1.0),
        ("turns_in_flight", 2.0),
    ];
    assert_metrics(api, &queue).await;
    for (id, _) in [queued, running] {
        session.post(&format!("/turns/{id}/cancel"), json!({})).await.expect(200);
    }
    session.say("/help").await;
    assert_metrics(api, &queue.map(|(name, _)| (name, 0.0))).await;
    let totals = [
        (r#"turns_total{status="done"}"#, 3.0),
        (r#"turns_total{status="failed"}"#, 1.0),
        (r#"turns_total{status="cancelled"}"#, 2.0),
        (r#"failures_total{work="turn",code="model_failed"}"#, 1.0),
        ("turn_duration_seconds_count", 6.0),
        ("input_tokens_total", 400.0),
        ("cached_tokens_total", 100.0),
        ("output_tokens_total", 10.0),
        ("cache_share", 0.25),
        ("database_up", 1.0),
    ];
    assert_metrics(api, &totals).await;
    assert!(scrape(api).await["turn_duration_seconds_sum"] > 0.0);
}

#[tokio::test]
async fn json_logs_carry_request_and_turn_ids_at_any_level() {
    for level in ["debug", "warn"] {
        let settings = [("SOULKEEP_LOG_FORMAT", "json"), ("SOULKEEP_LOG", level)];
        let World { mut server, model, bot, api } =
            World::with(|server| server.envs(settings)).await;
        let session = Session {
            api: api.with_header("x-request-id", "proxy-7"),
            ..bot.session(json!({})).await
        };
        model.push(Step::error(400, "no"));
        let failure = session.send("我的秘密").await;
        assert_eq!(failure.header("x-request-id"), Some("proxy-7"));
        let odd = api.with_header("x-request-id", "two words").get("/healthz").await;
        assert_eq!(odd.header("x-request-id").map(str::len), Some(36));
        server.stop().await;

        let logs = server.logs();
        let lines: Vec<Value> =
            logs.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
        let line = lines.iter().find(|line| line["code"] == "model_failed").expect(&logs);
        assert!(line["level"] == "WARN" && line["timestamp"].is_string(), "{line}");
        assert_eq!(line["spans"][0]["request_id"], "proxy-7");
        assert_eq!(line["spans"][1]["turn_id"], failure.expect(502)["turn_id"]);
        assert!(!logs.contains("我的秘密"));
        let answered =
            |line: &Value| line["status"] == 502 && line["spans"][0]["request_id"] == "proxy-7";
        assert_eq!(lines.iter().any(answered), level == "debug");
    }
}

#[tokio::test]
async fn readiness_and_metrics_follow_the_database() {
    let World { server, api, .. } = &World::start().await;
    let (name, other) =
        (server.database().value("SELECT current_database()").await, Database::create().await);
    let probe = async || {
        let (ready, metrics) = tokio::join!(api.get("/readyz"), scrape(api));
        (ready.status, metrics["database_up"])
    };
    assert_eq!(probe().await, (200, 1.0));
    other.execute(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false")).await;
    other
        .execute(&format!(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
        ))
        .await;
    assert_eq!(probe().await, (503, 0.0));
    other.execute(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true")).await;
    eventually(async || probe().await == (200, 1.0)).await;

    // A database that hangs is as good as gone.
    let _lock = server.database().hold("LOCK jobs").await;
    assert_eq!(scrape(api).await["database_up"], 0.0);
}

#[tokio::test]
async fn a_server_pauses_between_attempts_while_its_databases_socket_is_missing() {
    let (postgres, dir) = (OwnPostgres::start().await, temp_dir());
    let (database, link) = (postgres.database(), dir.path().join("s"));
    let socket = database.url().split(['=', '&']).nth(1).unwrap();
    symlink(socket, &link).unwrap();
    let linked = Database::at(database.url().replace(socket, link.to_str().unwrap()));
    let log = "info,soulkeep_engine::background=debug";
    let World { server, api, .. } =
        &World::with(|server| server.database(&linked).env("SOULKEEP_LOG", log)).await;
    let listeners = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'";
    eventually(async || database.value(listeners).await == "1").await;

    std::fs::remove_file(&link).unwrap();
    postgres.restart(Signal::QUIT).await;
    eventually(async || server.logs().contains("listening for work failed")).await;

    symlink(socket, &link).unwrap();
    eventually(async || database.value(listeners).await == "1").await;
    eventually(async || api.get("/readyz").await.status == 200).await;
}

#[tokio::test]
async fn finished_jobs_and_old_records_are_pruned() {
    let World { mut server, bot, api, model: _model } = World::start().await;
    let (fake, path) = open_channel(&bot).await;
    let database = server.database().clone();
    let tables = [
        ("idempotent_requests", "created_at", 25),
        ("received_messages", "time", 97),
        ("deliveries", "created_at", 169),
        ("memory_events", "time", 169),
    ];
    for round in ["old", "new"] {
        api.with_header("idempotency-key", round)
            .post(&format!("{}/sessions", bot.url), json!({}))
            .await
            .expect(201);
        fake.hook(&ANN.says(round)).post(&api, &path).await.expect(200);
        database.execute("INSERT INTO memory_events (id, bot_id, warning) SELECT gen_random_uuid(), id, '{}' FROM bots LIMIT 1").await;
        eventually(async || count(&server, "jobs").await == "0").await;
        // The old ones end an hour past their time, and the new ones an hour short of it.
        for (table, time, hours) in tables {
            let hours = if round == "old" { 2 } else { hours - 2 };
            database
                .execute(&format!("UPDATE {table} SET {time} = {time} - interval '{hours} hours'"))
                .await;
        }
    }
    for (table, ..) in tables {
        assert_eq!(count(&server, table).await, "2", "{table}");
    }
    server.restart().await;
    for (table, ..) in tables {
        eventually(async || count(&server, table).await == "1").await;
    }
    assert_eq!(count(&server, "turns").await, "2");
}

#[tokio::test]
async fn past_the_capacity_a_turn_is_refused_and_stores_nothing() {
    let World { server, model, bot, api } =
        &World::with(|server| server.env("SOULKEEP_MAX_TURNS", "2")).await;
    let (session, gate) = (bot.session(json!({})).await, Gate::new());
    model.set_default(Step::text("OK").held(&gate));
    let (first, _) = session.begin("running, and its client is gone").await;
    let (_, mut second) = session.begin("queued").await;

    let keyed = Session { api: api.with_header("idempotency-key", "k"), ..session.clone() };
    let chat = json!({"model": "ada", "messages": [{"role": "user", "content": "too many"}]});
    for refusal in [
        session.send("too many").await,
        keyed.send("later").await,
        api.post("/v1/chat/completions", chat).await,
    ] {
        assert_eq!((refusal.status, refusal.header("retry-after")), (429, Some("2")));
        assert!(refusal.text().contains("over_capacity"), "{refusal:?}");
    }
    assert_eq!([count(server, "turns").await, count(server, "messages").await], ["2", "1"]);
    assert_eq!(items(&bot.get("/sessions").await).len(), 1);
    assert_metrics(api, &[(r#"failures_total{work="request",code="over_capacity"}"#, 3.0)]).await;

    gate.release();
    assert_eq!(
        [&session.ended(&first).await["reply"], &second.until("done").await.json["reply"]],
        ["OK"; 2]
    );
    assert_metrics(api, &[("turns_in_flight", 0.0)]).await;
    keyed.say("later").await;
    assert_eq!(column(&session.get("/turns").await, "status"), ["done"; 3]);
}

#[tokio::test]
async fn past_the_capacity_a_chats_message_waits_its_turn() {
    let World { model, bot, api, server } =
        &World::with(|server| server.env("SOULKEEP_MAX_TURNS", "1")).await;
    let ((fake, path), gate) = (open_channel(bot).await, Gate::new());
    model.push(Step::text("first").held(&gate));
    fake.hook(&ANN.says("one")).post(api, &path).await.expect(200);
    model.wait_for_request(1).await;
    fake.hook(&MING.says("two")).post(api, &path).await.expect(200);
    eventually(async || count(server, "turns WHERE status = 'queued'").await == "1").await;
    assert_eq!(model.request_count(), 1);
    gate.release();
    assert_eq!(fake.wait_for(2).await.len(), 2);
}

#[tokio::test]
async fn a_request_whose_commit_is_in_doubt_is_not_run_again_under_its_key() {
    let World { server, bot, api, .. } = &World::start().await;
    let hang_up = "CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NEW;
        END $$;
        CREATE CONSTRAINT TRIGGER hang_up AFTER INSERT ON sessions INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hang_up()";
    server.database().execute(hang_up).await;
    let once = api.with_header("idempotency-key", "k");
    assert_eq!(
        once.post(&format!("{}/sessions", bot.url), json!({})).await.expect(503)["code"],
        "no_database"
    );
    assert_eq!(count(server, "idempotent_requests WHERE status IS NULL").await, "1");
}

#[tokio::test]
async fn a_connection_that_sends_no_request_is_closed_and_a_slow_reply_is_not() {
    let World { server, model, bot, .. } =
        &World::with(|server| server.env("SOULKEEP_IDLE_CONNECTION_SECS", "2")).await;
    let (session, gate) = (bot.session(json!({})).await, Gate::new());
    model.push(Step::text("late").held(&gate));
    let stall = async {
        model.wait_for_request(1).await;
        let closed = async |sent: &str| {
            let mut stream =
                TcpStream::connect(server.url().trim_start_matches("http://")).await.unwrap();
            stream.write_all(sent.as_bytes()).await.unwrap();
            timeout(Duration::from_secs(60), stream.read_to_end(&mut Vec::new())).await.is_ok()
        };
        assert_eq!(
            tokio::join!(closed(""), closed("GET /healthz HTTP/1.1\r\nHost: x\r\n")),
            (true, true)
        );
        gate.release();
    };
    assert_eq!(tokio::join!(session.say("hello"), stall).0["reply"], "late");
}
