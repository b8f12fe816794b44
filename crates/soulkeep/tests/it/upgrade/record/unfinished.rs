//! A bot with a job of each kind in the queue, on a server that is then killed.

use serde_json::{Value, json};
use soulkeep_testkit::model::Step;
use soulkeep_testkit::platforms::{ANN, MING};
use soulkeep_testkit::{Database, Server, eventually};

use super::bot;
use crate::talk::remember;
use crate::upgrade::surroundings::{Surroundings, tell};
use crate::world::items;

pub async fn crash(server: &mut Server, database: &Database, around: &Surroundings) -> Value {
    let (api, model, fake) = (server.api(), &around.model, &around.outage);
    let busy = bot(&api, json!({"slug": "busy"})).await;
    let queued = async |kind: &str| {
        let count = format!("SELECT count(*) FROM jobs WHERE work->>'kind' = '{kind}'");
        eventually(async || database.value(&count).await != "0").await;
    };
    let in_background = |url: String, body: Value| {
        let api = api.clone();
        tokio::spawn(async move { drop(api.try_send("POST", &url, body).await) });
    };

    busy.hears("owner", "等着做梦").await;
    let asked = model.push(Step::stall()).request_count();
    in_background(format!("{}/dreams", busy.url), json!({}));
    model.wait_for_request(asked + 1).await;

    let config = around.lasting(fake.config());
    let channel = json!({"platform": "webhook", "access": "open", "config": config});
    let channel = busy.post("/channels", channel).await.expect(201);
    fake.set_down(true);
    model.push("迟到的回复");
    tell(&api, fake, &channel, &ANN.says("快回我")).await;
    let has_failed = |delivery: &Value| !delivery["error"].is_null();
    eventually(async || items(&busy.get("/deliveries").await).iter().any(has_failed)).await;

    let session = busy.session_with("ming").await;
    let asked =
        model.script([remember("只记一次").reasoning("先记下。"), Step::stall()]).request_count();
    let (running, _) = session.begin("说到一半").await;
    let last_request = model.wait_for_request(asked + 2).await;
    let (waiting, _) = session.begin("排队中").await;
    in_background(format!("{}/compact", session.url), json!({"summary": "排队的总结。"}));
    queued("compact").await;

    // The job that takes a message in looks its chat up.
    let lock = database.hold("LOCK TABLE chats").await;
    tell(&api, fake, &channel, &MING.says("还没读到")).await;
    queued("receive").await;
    server.kill9().await;
    drop(lock);

    let kinds = "SELECT string_agg(DISTINCT work->>'kind', ' ') FROM jobs";
    assert_eq!(database.value(kinds).await, "compact deliver dream receive tend turn");
    json!({"session": session.id, "turns": [running, waiting], "last_request": last_request.body()})
}
