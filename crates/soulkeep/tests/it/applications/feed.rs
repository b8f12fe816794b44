//! The feed of events.

use serde_json::json;
use soulkeep_testkit::{Client, eventually};

use crate::talk::remember;
use crate::world::{Bot, World, column, items, text};

async fn now(api: &Client) -> String {
    text(&api.get("/v1/events?cursor=latest").await.expect(200)["next_cursor"])
}

#[tokio::test]
async fn each_key_reads_what_it_reaches_by_cursor_or_as_a_stream() {
    let world = World::start().await;
    let chat = world.key(json!({"role": "chat"})).await;
    let outsider = world.key(json!({"role": "read", "bots": ["starter"]})).await;
    let since = format!("/v1/events?cursor={}", now(&world.api).await);
    let stream = world.api.subscribe(&since).await;

    world.model.push(remember("Likes tea"));
    let turn = world.bot.session_with("owner").await.say("remember").await;
    let own = Bot { api: chat.clone(), ..world.bot.clone() }.session(json!({})).await;
    let page = world.api.get(&since).await.expect(200);
    assert_eq!(
        column(&page, "type"),
        ["session.created", "commit.created", "turn.finished", "session.created"]
    );
    assert_eq!(
        (&page["items"][1]["commit"], &page["items"][2]["turn_id"]),
        (&turn["commits"][0], &turn["id"])
    );
    assert_eq!(column(&chat.get(&since).await.json, "session_id"), [own.id]);
    assert_eq!(items(&outsider.get(&since).await.json).len(), 0);
    outsider.get("/v1/events?bot=ada").await.expect(404);

    let resumed = world
        .api
        .with_header("last-event-id", &text(&page["items"][1]["id"]))
        .subscribe("/v1/events")
        .await;
    for (mut stream, skipped) in [(stream, 0), (resumed, 2)] {
        for event in &items(&page)[skipped..] {
            assert_eq!(&stream.next().await.unwrap().json, event);
        }
    }
    assert!(world.shell().ok(&["events", "--bot", "ada"]).await.contains("turn.finished"));
}

#[tokio::test]
async fn an_event_that_commits_late_is_not_skipped() {
    let world = World::start().await;
    let (database, before) = (world.server.database(), now(&world.api).await);
    let waits = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    // It has its event, and commits only once a later one has been read.
    let slow = database.execute(
        "DO $$ BEGIN UPDATE bots SET name = 'Late' WHERE slug = 'starter';
         WHILE NOT EXISTS (SELECT FROM api_keys WHERE name = 'go') LOOP PERFORM pg_sleep(0.01); END LOOP; END $$",
    );
    let quick = async {
        eventually(async || database.value(waits).await == "1").await;
        world.bot.write("a.md", "a").await;
        let page = world.api.get(&format!("/v1/events?cursor={before}")).await.expect(200);
        world.key(json!({"role": "read", "name": "go"})).await;
        page
    };
    let ((), first) = tokio::join!(slow, quick);
    assert_eq!(column(&first, "type"), ["commit.created"]);
    let second = world.api.get(&format!("/v1/events?cursor={}", text(&first["next_cursor"]))).await;
    assert_eq!(column(&second.json, "type"), ["bot.updated"]);
}

#[tokio::test]
async fn a_revoked_key_and_a_cursor_that_is_too_old_are_told_so() {
    let mut world = World::start().await;
    let key = world.api.post("/v1/keys", json!({"role": "read"})).await.expect(201);
    let stream = world.api.with_key(&text(&key["key"])).subscribe("/v1/events?cursor=latest").await;
    world.api.delete(&format!("/v1/keys/{}", text(&key["id"]))).await.expect(204);
    world.bot.write("a.md", "a").await;
    assert_eq!(Vec::from_iter(stream.rest().await.into_iter().map(|event| event.name)), ["error"]);

    world.server.database().execute("UPDATE events SET time = time - interval '8 days'").await;
    world.server.restart().await;
    eventually(async || {
        world.api.get("/v1/events?cursor=1").await.json["code"] == "cursor_expired"
    })
    .await;
    world.api.get("/v1/events").await.expect(200);
}
