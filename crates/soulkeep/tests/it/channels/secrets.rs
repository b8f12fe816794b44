//! Secrets are encrypted, and are in no answer, log line or row.

use std::fs;

use serde_json::json;
use soulkeep_testkit::ServerBuilder;
use soulkeep_testkit::platforms::{ANN, FakePlatform, Fault, Kind};
use tokio::net::TcpListener;

use super::Stage;
use crate::cli::Shell;
use crate::world::text;

on_platforms!(no_secret_is_returned_logged_or_stored_in_the_clear);
async fn no_secret_is_returned_logged_or_stored_in_the_clear(kind: Kind) {
    let verbose = |server: ServerBuilder| server.env("SOULKEEP_LOG", "trace");
    let stage = Stage::with(kind, json!({"access": "open"}), verbose).await;
    stage.fake.script([Fault::Refused]);
    stage.tell(ANN.says("1")).await;
    stage.deliveries("failed", 1).await;

    // A broken connection is the error that names its URL, and so Telegram's and Discord's tokens.
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let broken = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let mut config = FakePlatform::start(kind).await.config();
    config[if kind == Kind::Webhook { "reply_url" } else { "api_base" }] = json!(broken);
    let keyed = stage.api.with_header("idempotency-key", "a");
    let body = json!({"platform": kind.name(), "config": config});
    let second = keyed.post(&format!("{}/channels", stage.bot.url), body).await.expect(201);
    assert!(kind == Kind::Webhook || !text(&second["error"]).is_empty());

    let mut seen = vec![stage.channel.to_string(), second.to_string()];
    for route in ["/channels", "/deliveries", "/pairings", "/sessions", "/doctor"] {
        seen.push(stage.bot.get(route).await.to_string());
    }
    seen.extend([
        stage.dump().await,
        stage.server.logs(),
        stage.model.last_request().body().into(),
    ]);
    for secret in stage.fake.secrets() {
        let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
        let lines = seen.iter().flat_map(|text| text.lines());
        let leaks: Vec<_> = lines.filter(|it| it.contains(secret) || it.contains(&hex)).collect();
        assert!(leaks.is_empty(), "{leaks:#?}");
    }
}

#[tokio::test]
async fn a_wrong_or_missing_secret_key_stops_the_start_and_is_never_replaced() {
    let mut stage = Stage::open(Kind::Slack).await;
    stage.server.stop().await;
    let file = stage.server.data_dir().join("secret.key");
    let key = fs::read_to_string(&file).unwrap();
    fs::remove_file(&file).unwrap();
    for wrong in ["", "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="] {
        stage.server.set_env("SOULKEEP_SECRET_KEY", wrong);
        let logged = stage.server.logs().len();
        let exit = stage.server.try_restart().await.unwrap_err();
        let error = &exit.stderr[logged..];
        assert!(!exit.status.success() && error.contains("SOULKEEP_SECRET_KEY"), "{exit:#?}");
        assert!(!file.exists());
    }
    stage.server.set_env("SOULKEEP_SECRET_KEY", key.trim());
    stage.server.restart().await;
    assert_eq!(stage.ask(ANN.says("back")).await.text, "re: back");
}

#[tokio::test]
async fn a_rotation_covers_a_channel_and_its_replies_once_no_server_runs() {
    let mut stage = Stage::open(Kind::Slack).await;
    stage.ask(ANN.says("before")).await;
    let shell =
        Shell::on(&stage.server.data_dir()).env("DATABASE_URL", stage.server.database().url());
    let elsewhere = soulkeep_testkit::temp_dir();
    let replicas = shell.env("SOULKEEP_DATA_DIR", elsewhere.path().to_str().unwrap());
    replicas.run(&["secret-key", "reset", "--yes"]).await.fails(1, "stop every replica");

    stage.server.stop().await;
    assert!(shell.json(&["secret-key", "rotate"]).await["encrypted"].as_u64() > Some(1));
    stage.server.restart().await;
    assert_eq!(stage.ask(ANN.says("after")).await.text, "re: after");
}
