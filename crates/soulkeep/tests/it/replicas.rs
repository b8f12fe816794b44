//! Servers that share one database and nothing else. `recovery.rs` has what happens when one dies.

use futures_util::future::join_all;
use serde_json::json;
use soulkeep_testkit::model::{Gate, Step};
use soulkeep_testkit::platforms::{ANN, FakePlatform, Kind};
use soulkeep_testkit::{Database, Server, eventually};

use crate::disk::assert_git_agrees;
use crate::dream::write;
use crate::talk::{assert_one_prefix, remember, through};
use crate::world::{Bot, World, column, items};

pub const SECRET_KEY: &str = "bWFkZS11cC1zZWNyZXQta2V5LWZvci10aGUtdGVzdHM=";

#[tokio::test]
async fn turns_that_alternate_between_replicas_keep_one_prefix() {
    for dialect in ["openai", "anthropic"] {
        let World { server, model, bot, .. } = &World::speaking(dialect).await;
        let (replica, here) = (server.replica().await, bot.session_with("owner").await);
        let sides = [through(&replica, &here), here];
        for round in 0..6 {
            let (this, other) = (&sides[round % 2], &sides[1 - round % 2]);
            if round % 3 == 1 {
                model.push(remember(&format!("事实 {round}")).reasoning("Hm."));
                bot.write("SOUL.md", format!("Soul {round}")).await;
                other.exchange("aside", "remark").await;
            }
            assert_eq!(this.say(&format!("turn {round}")).await["reply"], "OK");
        }
        join_all((0..8).map(|turn| sides[turn % 2].say("at once"))).await;
        assert_eq!(model.request_count(), 16);
        assert_one_prefix(model);

        // Both have the old epoch cached.
        sides[0].post("/compact", json!({"summary": "All about tea."})).await.expect(200);
        for side in sides.iter().rev() {
            side.say("after").await;
            assert!(
                ["Soul 4", "All about tea."].iter().all(|new| model.last_request().mentions(new))
            );
        }
    }
}

#[tokio::test]
async fn a_changed_limit_holds_on_every_replica() {
    let World { server, bot, .. } = &World::start().await;
    let replica = server.replica().await;
    let there = bot.on(&replica).await;
    bot.write("SOUL.md", "茶".repeat(600)).await;
    let session = there.session(json!({})).await;
    session.say("hello").await;
    assert!(session.system().await.contains(&"茶".repeat(600)));

    bot.set_limits(json!({"soul": 500})).await;
    assert_eq!(session.get("").await["stale"], json!(["limits"]));
    assert!(!there.session(json!({})).await.system().await.contains(&"茶".repeat(501)));
    bot.set(json!({"daily_token_budget": 1})).await;
    session.send("again").await.expect(429);
}

#[tokio::test]
async fn a_replica_with_an_empty_disk_serves_every_bot() {
    let World { mut server, model, api, .. } = World::start().await;
    let mut bots = Vec::new();
    for slug in ["one", "two", "three"] {
        let bot = Bot::create(&api, json!({"slug": slug})).await;
        bot.write("笔记/茶.md", slug).await;
        let session = bot.session(json!({})).await;
        session.say(slug).await;
        bots.push((slug, bot.commits().await, model.last_request(), bot, session));
    }
    server.kill9().await;
    std::fs::remove_dir_all(server.data_dir()).unwrap();
    let replica = server.replica().await;
    for (slug, commits, request, bot, session) in bots {
        through(&replica, &session).say("again").await;
        soulkeep_testkit::model::assert_extends(&request, &model.last_request());
        let bot = bot.on(&replica).await;
        assert_eq!((bot.read("笔记/茶.md").await, bot.commits().await), (slug.to_owned(), commits));
        assert_eq!(bot.on_disk("笔记/茶.md"), slug.as_bytes());
        assert_git_agrees(&bot).await;
    }
}

#[tokio::test]
async fn servers_that_start_together_migrate_one_at_a_time() {
    let database = Database::create().await;
    // Holds up whichever server first reaches this table, until the others wait for that server.
    let obstacle = database.hold("CREATE TABLE sessions ()").await;
    let release = async {
        let waits = "SELECT coalesce(string_agg(wait_event, ' ' ORDER BY wait_event), '') FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event_type = 'Lock'";
        eventually(async || database.value(waits).await == "advisory advisory transactionid").await;
        drop(obstacle);
    };
    let starts = join_all((0..3).map(|_| crate::soulkeep().database(&database).start()));
    let (servers, ()) = tokio::join!(starts, release);
    for server in &servers {
        assert_eq!(column(&server.api().get("/v1/bots").await.expect(200), "slug"), ["starter"]);
        assert_eq!(items(&server.api().get("/v1/keys").await.expect(200)).len(), 1);
    }
}

#[tokio::test]
async fn one_replica_polls_telegram_and_another_takes_over() {
    let settings = [("SOULKEEP_SECRET_KEY", SECRET_KEY), ("SOULKEEP_LEASE_SECS", "4")];
    let World { server, bot, model: _model, .. } =
        World::with(|server| server.envs(settings)).await;
    let (database, telegram) =
        (server.database().clone(), FakePlatform::start(Kind::Telegram).await);
    let mut servers = [server.replica().await, server];
    let mut channel =
        json!({"platform": "telegram", "access": "open", "config": telegram.config()});
    channel["config"]["secret_token"] = json!(null);
    bot.post("/channels", channel).await.expect(201);
    let converse = async |count| {
        let polls = telegram.calls("getUpdates").len();
        telegram.offer(&ANN.says("hi"));
        telegram.wait_for(count).await;
        eventually(async || telegram.calls("getUpdates").len() > polls + 2).await;
    };
    converse(1).await;
    assert_eq!(telegram.most_open_polls(), 1);

    let poller = database.value("SELECT server_id FROM jobs WHERE work->>'kind' = 'tend'").await;
    let id =
        |server: &Server| std::fs::read_to_string(server.data_dir().join("server-id")).unwrap();
    servers.iter_mut().find(|server| id(server).trim() == poller).unwrap().kill9().await;
    converse(2).await;
    assert_eq!((telegram.most_open_polls(), telegram.texts().len()), (1, 2));
}

#[tokio::test]
async fn a_bot_has_one_dream_at_a_time() {
    let World { server, model, bot, .. } = &World::start().await;
    let (replica, gate) = (server.replica().await, Gate::new());
    let there = bot.on(&replica).await;
    bot.hears("owner", "We keep bees.").await;
    model.push(write("bees.md", "Two hives.").held(&gate));
    let release = async {
        model.wait_for_request(1).await;
        let jobs =
            "SELECT count(*) || ' ' || count(server_id) FROM jobs WHERE work->>'kind' = 'dream'";
        eventually(async || server.database().value(jobs).await == "2 1").await;
        gate.release();
    };
    tokio::join!(bot.dream(), there.dream(), release);
    assert_eq!(column(&bot.get("/dreams").await, "status"), ["done"]);
    assert_eq!((model.request_count(), bot.log("actor=dream").await.len()), (2, 1));
}

#[tokio::test]
async fn a_job_that_waits_for_a_lock_costs_no_other_job_its_lease() {
    let World { server, model, bot, .. } =
        &World::with(|server| server.env("SOULKEEP_LEASE_SECS", "2")).await;
    let database = server.database();
    model.set_default(Step::stall());
    let (stuck, _) = bot.session(json!({})).await.begin("one").await;
    let (other, _) = bot.session(json!({})).await.begin("two").await;
    let _lock = database.hold(&format!("SELECT FROM jobs WHERE id = '{stuck}' FOR UPDATE")).await;
    let outlasts = format!(
        "SELECT lease_until > (SELECT lease_until + interval '1 second' FROM jobs WHERE id = '{stuck}') AND fence = 1 FROM jobs WHERE id = '{other}'"
    );
    eventually(async || database.value(&outlasts).await == "t").await;
}
