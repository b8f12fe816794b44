//! The READMEs' walk-throughs, and the example that builds on them.

use soulkeep_testkit::ADMIN_KEY;
use soulkeep_testkit::model::FakeModel;
use soulkeep_testkit::platforms::{FakePlatform, Kind};

use super::{Reader, bash, script};
use crate::world::{World, text};

async fn walk_through(readme: &str) {
    let script = script(readme);
    let promised = script.lines().filter_map(|line| Some(line.split_once("# => ")?.1));
    let expected: Vec<&str> = ["请喝茶。"].into_iter().chain(promised).collect();

    let model = FakeModel::start().await;
    model.push("请喝茶。");
    let reader = Reader::start(crate::soulkeep().env("SOULKEEP_MODEL", "scripted"), &model).await;

    assert_eq!(reader.run(&script).await.lines().collect::<Vec<_>>(), expected);
    assert!(model.last_request().system().starts_with("你是茶博士"));
}

#[tokio::test]
async fn the_english_walk_through_prints_what_it_says() {
    walk_through("README.md").await;
}

#[tokio::test]
async fn the_chinese_walk_through_prints_what_it_says() {
    walk_through("README.zh.md").await;
}

#[tokio::test]
async fn the_webhook_example_gets_a_reply() {
    let (world, receiver) = (World::start().await, FakePlatform::start(Kind::Webhook).await);
    let walk_through = script("README.md");
    let api = walk_through.lines().find(|line| line.starts_with("api()")).unwrap();
    let script = format!("{api}\n{}", script("docs/guides/channels/webhook.md"))
        .replace("$(openssl rand -hex 24)", "made-up-webhook-key-0123")
        .replace("http://127.0.0.1:9000/replies", &text(&receiver.config()["reply_url"]))
        .replace("/tea/", "/ada/");
    bash(world.shell().env("KEY", ADMIN_KEY), &world.server, &script).await;
    assert_eq!(receiver.wait_for(1).await[0].text, "OK");
}
