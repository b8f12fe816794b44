//! Credentials reach the model's server and nothing else.

use std::{fs::File, sync::Arc};

use soulkeep_testkit::model::{FakeModel, Step};
use tokio::{net::TcpSocket, process::Command};

use crate::support::*;

const LOGIN: &str = "ada:p%40ssword-9";
const LOGIN_BASE64: &str = "YWRhOnBAc3N3b3JkLTk=";

fn with_credentials(url: &str) -> String {
    url.replace("://", &format!("://{LOGIN}@")) + "?token=query-secret"
}

#[track_caller]
fn assert_safe(text: &str) {
    for secret in ["0123456789", "sk-test", "ssword", "query-secret", LOGIN_BASE64, "\0"] {
        assert!(!text.contains(secret), "{text}");
    }
}

#[tokio::test]
async fn an_echoed_secret_is_redacted_from_errors() {
    let echo = format!("{KEY} p@ssword-9\0 Basic {LOGIN_BASE64} ?token=query-secret");
    for preset in BOTH_APIS {
        for step in [
            Step::error(401, &echo),
            Step::text("a").then_error(&echo),
            Step::raw(400, format!("{}{KEY}{}", "茶".repeat(385), "x".repeat(1 << 20))),
            Step::raw(400, format!("{{\"cut off\":\"{}", KEY.replace('/', "\\/"))),
            Step::raw(200, format!("data: {{\"index\":\"{KEY}\",\"choices\":\"{KEY}\"}}\n\n")),
        ] {
            let mut rig =
                Rig::new(preset).await.with(|it| it.url = it.url.as_deref().map(with_credentials));
            rig.fake.set_default(step);
            let text = rig.failure().await;
            assert!(text.contains("[redacted]") && text.len() < 2_000, "{text}");
            assert_safe(&format!("{text} {:?} {:?}", rig.model, rig.settings));
            rig.fake.assert_all_valid();
        }
    }
}

#[tokio::test]
async fn a_placeholder_key_does_not_spoil_the_message() {
    let mut rig = Rig::new("").await.with(|settings| settings.key = Some("e".into()));
    assert!(rig.failure().await.contains("Incorrect API key provided: [redacted]."));
    assert_eq!(rig.fake.rejected().len(), 1);
}

#[tokio::test]
async fn a_login_in_the_url_becomes_basic_authentication() {
    let fake = FakeModel::start().await;
    let mut rig = Rig::new("").await.with(|settings| {
        settings.url = Some(with_credentials(&fake.url()));
        settings.key = None;
    });
    rig.round().await;
    assert_eq!(
        fake.last_request().header("authorization"),
        Some(&*format!("Basic {LOGIN_BASE64}"))
    );
}

#[tokio::test]
async fn an_unreachable_server_is_named_without_its_credentials() {
    // Bound but not listening, so that the port stays ours and refuses connections.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let server = format!("http://{}", socket.local_addr().unwrap());
    let mut rig = Rig::new("").await.with(|it| it.url = Some(with_credentials(&server)));
    let text = rig.failure().await;
    assert!(text.contains(&format!("{server} could not be reached")), "{text}");
    assert_safe(&text);
}

#[tokio::test]
async fn logs_hold_no_secret() {
    let folder = soulkeep_testkit::temp_dir();
    let path = folder.path().join("log");
    let logger = tracing_subscriber::fmt().with_writer(Arc::new(File::create(&path).unwrap()));
    // Global, since other tests' threads would otherwise mark the call sites as unwanted.
    tracing::subscriber::set_global_default(logger.with_max_level(tracing::Level::TRACE).finish())
        .unwrap();
    let mut rig = Rig::new("").await.with(|it| it.url = it.url.as_deref().map(with_credentials));
    rig.fake.push(Step::error(500, format!("logged {KEY}")));
    rig.round().await;
    let log = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
    assert!(log.contains("logged [redacted]"));
    assert_safe(&log);
}

/// Proxy settings belong to a process, so this runs another test in a process of its own.
#[tokio::test]
async fn loopback_bypasses_the_proxy() {
    let proxy = FakeModel::start().await;
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "secrecy::a_login_in_the_url_becomes_basic_authentication"])
        .env_clear()
        .env("HTTP_PROXY", proxy.url().trim_end_matches("/v1"))
        .output()
        .await
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{output:?}");
    assert_eq!(proxy.request_count(), 0);
}
