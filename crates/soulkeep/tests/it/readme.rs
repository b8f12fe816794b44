//! The READMEs' walk-throughs, run as written.

use soulkeep_testkit::model::FakeModel;
use soulkeep_testkit::platforms::{FakePlatform, Kind};
use soulkeep_testkit::{ADMIN_KEY, temp_dir};
use tokio::process::Command;

use crate::world::{World, text};

async fn walk_through(readme: &str) {
    let readme =
        std::fs::read_to_string(format!("{}/../../{readme}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let script = readme.split("```bash\n").nth(1).unwrap().split("```").next().unwrap();
    let promised = script.lines().filter_map(|line| Some(line.split_once("# => ")?.1));
    let expected: Vec<&str> = ["请喝茶。"].into_iter().chain(promised).collect();

    let (model, home) = (FakeModel::start().await, temp_dir());
    model.push("请喝茶。");
    let server = crate::soulkeep()
        .data_dir(home.path().join(".local/share/soulkeep"))
        .env("SOULKEEP_ADMIN_TOKEN", "")
        .env("SOULKEEP_MODEL_URL", model.url())
        .env("SOULKEEP_MODEL", "scripted")
        .start()
        .await;
    let script = script.replace("http://127.0.0.1:8420", &server.url());
    let mut bash = Command::new("bash");
    bash.args(["-euo", "pipefail", "-c", &script]).env("HOME", home.path()).env("no_proxy", "*");
    let output = bash.output().await.unwrap();

    assert!(output.status.success(), "{output:?}");
    assert_eq!(String::from_utf8(output.stdout).unwrap().lines().collect::<Vec<_>>(), expected);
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
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/guides/channels/webhook.md");
    let page = std::fs::read_to_string(page).unwrap();
    let script = page.split("```bash\n").nth(1).unwrap().split("```").next().unwrap();
    let (world, receiver) = (World::start().await, FakePlatform::start(Kind::Webhook).await);
    let api = format!(
        r#"api() {{ curl -sS --fail-with-body -H "Authorization: Bearer {ADMIN_KEY}" "http://127.0.0.1:8420/v1$1" "${{@:2}}"; }}"#
    );
    let script = format!("{api}\n{script}")
        .replace("$(openssl rand -hex 24)", "made-up-webhook-key-0123")
        .replace("http://127.0.0.1:9000/replies", &text(&receiver.config()["reply_url"]))
        .replace("http://127.0.0.1:8420", &world.server.url())
        .replace("/tea/", "/ada/");
    let mut bash = Command::new("bash");
    let output = bash.args(["-euo", "pipefail", "-c", &script]).env("no_proxy", "*").output().await;
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    assert_eq!(receiver.wait_for(1).await[0].text, "OK");
}
