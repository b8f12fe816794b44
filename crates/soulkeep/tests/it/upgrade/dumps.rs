//! The databases of builds from before the first release.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use soulkeep_testkit::model::{FakeModel, check_extends};
use soulkeep_testkit::platforms::{ANN, FakePlatform, Kind};

use super::{assert_answers_kept, assert_migrated, load, recorded};
use crate::disk::assert_git_agrees;
use crate::replicas::SECRET_KEY;
use crate::talk::remember;
use crate::world::{Bot, Session, text};

#[tokio::test]
async fn every_earlier_database_opens_whole() {
    for dump in recorded(|name| name.ends_with(".sql")) {
        opens_whole(&dump).await;
    }
}

async fn opens_whole(dump: &Path) {
    let known: Value =
        serde_json::from_slice(&fs::read(dump.with_extension("json")).unwrap()).unwrap();
    let (database, model) = (load(dump).await, FakeModel::start().await);
    let settings = [
        ("SOULKEEP_SECRET_KEY", SECRET_KEY),
        ("SOULKEEP_MODEL", "scripted"),
        ("SOULKEEP_MODEL_URL", &model.url()),
    ];
    let server = crate::soulkeep().database(&database).envs(settings).start().await;
    assert_migrated(&database).await;

    assert_answers_kept(&server.api(), &known["answers"]).await;
    let api = server.api();
    api.with_key(&text(&known["key"])).get("/v1/bots/ada").await.expect(200);
    let bot = Bot { api: api.clone(), url: "/v1/bots/ada".into(), root: PathBuf::new() }
        .on(&server)
        .await;
    assert_git_agrees(&bot).await;
    assert!(bot.get("/search?q=bees&in=messages").await.to_string().contains("We keep bees."));

    let id = text(&known["session"]);
    let session = Session { api: api.clone(), url: format!("/v1/sessions/{id}"), id };
    model.push(remember("After the upgrade"));
    assert_eq!(session.say("还在吗？").await["commits"], json!([bot.commits().await[0]["id"]]));
    check_extends(&text(&known["last_request"]), model.requests()[0].body()).unwrap();

    // The fake checks the reply's signature, so the channel's secret was read back too.
    let (fake, channel) = (FakePlatform::start(Kind::Webhook).await, text(&known["channel"]));
    let moved = json!({"config": {"reply_url": fake.config()["reply_url"]}});
    api.patch(&format!("{}/channels/{channel}", bot.url), moved).await.expect(200);
    // The first has the id of the message that the earlier build answered.
    for said in ["a redelivery", "a new message"] {
        fake.hook(&ANN.says(said)).post(&api, &format!("/hooks/{channel}")).await.expect(200);
    }
    fake.wait_for(1).await;
    assert!(
        model.last_request().mentions("From the chat")
            && model.last_request().mentions("a new message")
    );
    model.assert_all_valid();
}
