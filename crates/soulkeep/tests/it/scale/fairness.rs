//! One client cannot take what other keys and bots need.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use soulkeep_testkit::model::{Gate, Step};
use soulkeep_testkit::platforms::{ANN, FakePlatform, Kind, MING};
use soulkeep_testkit::{ADMIN_KEY, Server, eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::workshop::assert_holds;
use crate::world::{Bot, World, text};

async fn four_turns() -> World {
    World::with(|server| server.env("SOULKEEP_MAX_TURNS", "4")).await
}

/// Sends a POST's head, and `sent` of a body of `length` bytes.
async fn post(server: &Server, path: &str, key: &str, length: usize, sent: &str) -> TcpStream {
    let mut socket = TcpStream::connect(&server.url()["http://".len()..]).await.unwrap();
    let head = format!(
        "POST {path} HTTP/1.1\r\nhost: localhost\r\nsec-fetch-site: same-origin\r\nauthorization: Bearer {key}\r\ncontent-length: {length}\r\n\r\n{sent}"
    );
    socket.write_all(head.as_bytes()).await.unwrap();
    socket
}

async fn open_channel(bot: &Bot) -> (FakePlatform, String) {
    let platform = FakePlatform::start(Kind::Webhook).await;
    let channel = json!({"platform": "webhook", "access": "open", "config": platform.config()});
    let hook = text(&bot.post("/channels", channel).await.expect(201)["webhook_path"]);
    (platform, hook)
}

#[tokio::test]
async fn strangers_who_send_slowly_shut_nobody_out_and_are_cut_off() {
    let World { server, api, bot, model: _model } = &four_turns().await;
    let (platform, hook) = open_channel(bot).await;
    let slow = ["/sign-in", &hook, "/language"].repeat(180).into_iter().enumerate();
    let slowly = async |(n, path)| post(server, path, &format!("none{n}"), 4_000, "k").await;
    let mut slow = join_all(slow.map(slowly)).await;
    let _large = join_all((0..70).map(|_| post(server, "/sign-in", "none", 100_000, "k"))).await;

    bot.session(json!({})).await.say("你好").await;
    platform.hook(&ANN.says("你好")).post(api, &hook).await.expect(200);
    platform.hook(&ANN.says(&"茶".repeat(25_000))).post(api, &hook).await.expect(200);
    crate::console::Visitor::admin(server).await;

    // A byte now and then does not put the deadline off.
    let (mut reading, mut writing) = slow[0].split();
    let drip = async {
        while writing.write_all(b"k").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        std::future::pending().await
    };
    let mut status = [0; 12];
    tokio::select! {
        read = reading.read_exact(&mut status) => drop(read.unwrap()),
        () = drip => {}
    }
    assert_eq!(&status, b"HTTP/1.1 400");
}

#[tokio::test]
async fn a_key_that_takes_every_place_shuts_no_other_key_out() {
    let World { server, api, bot, model: _model } = &four_turns().await;
    let key = api.post("/v1/keys", json!({"name": "app", "role": "chat"})).await.expect(201);
    let (key, sessions) = (text(&key["key"]), format!("{}/sessions", bot.url));
    let slowly = || post(server, &sessions, &key, 1_000, "{");
    let mut slow = join_all((0..260).map(|_| slowly())).await;
    // One of those is refused if it comes while the question has the last place.
    eventually(async || {
        slow.push(slowly().await);
        api.with_key(&key).get(&sessions).await.status == 429
    })
    .await;
    bot.session(json!({})).await.say("你好").await;
}

#[tokio::test]
async fn a_bot_that_takes_every_slot_shuts_no_other_bot_or_key_out() {
    let world = &four_turns().await;
    let (World { api, bot, model, .. }, gate) = (world, Gate::new());
    let held = gate.clone();
    model.respond_with(move |request| match request.mentions("busy") {
        true => Step::text("At last.").held(&held),
        false => Step::text("At once."),
    });
    let mut streams = Vec::new();
    for _ in 0..4 {
        streams.push(bot.session(json!({})).await.begin("busy").await);
    }
    model.wait_for_request(4).await;
    assert_eq!(
        bot.session(json!({})).await.send("busy").await.expect(429)["code"],
        "over_capacity"
    );

    let quiet = Bot::create(api, json!({"slug": "quiet"})).await;
    assert_eq!(quiet.session(json!({})).await.say("你好").await["reply"], "At once.");
    let other_key =
        Bot { api: world.key(json!({"name": "app", "role": "chat"})).await, ..bot.clone() };
    assert_eq!(other_key.session(json!({})).await.say("你好").await["reply"], "At once.");

    // Nor does its queue of chat messages stand in front of another bot's.
    let ((busy, busy_hook), (platform, hook)) =
        (open_channel(bot).await, open_channel(&quiet).await);
    for sender in [ANN, MING] {
        busy.hook(&sender.says("busy")).post(api, &busy_hook).await.expect(200);
    }
    model.wait_for_request(7).await;
    for (count, said) in [(1, "你好"), (2, "在吗")] {
        platform.hook(&ANN.says(said)).post(api, &hook).await.expect(200);
        platform.wait_for(count).await;
    }
    gate.release();
    busy.wait_for(2).await;
}

#[tokio::test]
async fn a_stream_that_nobody_reads_gives_its_slot_back() {
    let settings = [("SOULKEEP_MAX_TURNS", "1"), ("SOULKEEP_MODEL_CONTEXT", "10000000")];
    let World { server, api, bot, model } = &World::with(|server| server.envs(settings)).await;
    // More than the sockets' buffers hold, since the last event repeats the reply.
    let delta = |text: &str, end| {
        let chunk =
            json!({"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": end}]});
        format!("data: {chunk}\n\n").into_bytes()
    };
    let mut chunks = vec![delta(&"\"".repeat(100_000), None); 40];
    chunks.extend([delta("", Some("stop")), b"data: [DONE]\n\n".to_vec()]);
    model.push(Step::chunks(chunks));
    let (unread, body) = (bot.session(json!({})).await, r#"{"text": "go", "stream": true}"#);
    let _socket = post(server, &format!("{}/turns", unread.url), ADMIN_KEY, body.len(), body).await;
    let done = "SELECT count(*) FROM turns WHERE status = 'done'";
    eventually(async || server.database().value(done).await == "1").await;
    eventually(async || api.get("/metrics").await.text().contains("soulkeep_turns_in_flight 0"))
        .await;
    assert_holds(&text(&bot.session(json!({})).await.say("你好").await["reply"]), "OK");
}
