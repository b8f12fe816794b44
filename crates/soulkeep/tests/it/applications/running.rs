//! The secret key, signals and systemd.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};

use serde_json::json;
use soulkeep_testkit::{ADMIN_KEY, PATIENCE, Signal, temp_dir};
use tokio::net::UnixDatagram;

use super::add_model;
use crate::cli::Shell;
use crate::world::{Bot, text};

#[tokio::test]
async fn the_secret_key_is_rotated_and_a_lost_one_costs_only_the_secrets() {
    let mut server = crate::soulkeep().private_cluster().start().await;
    let (api, file) = (server.api(), server.data_dir().join("secret.key"));
    let fake = add_model(&api, "main", json!({})).await;
    let session = Bot::create(&api, json!({"slug": "ada"})).await.session_with("ann").await;
    let shell = Shell::on(&server.data_dir()).with_postgres().await;
    shell.run(&["secret-key", "rotate"]).await.fails(1, "Stop it first");

    server.stop().await;
    let old = fs::read(&file).unwrap();
    // As root, for a server of another user. Anyone else keeps their own files.
    let servers = server.data_dir().join("server-id");
    chown(&servers, Some(65534), None).ok();
    assert_eq!(shell.json(&["secret-key", "rotate"]).await["encrypted"], 1);
    assert_ne!(fs::read(&file).unwrap(), old);
    assert_eq!(file.metadata().unwrap().uid(), servers.metadata().unwrap().uid());
    assert_eq!(shell.json(&["secret-key", "reset", "--yes"]).await["emptied"], json!([]));
    server.restart().await;
    assert_eq!(session.say("hi").await["reply"], "I am main.");

    server.stop().await;
    fs::remove_file(&file).unwrap();
    assert!(server.try_restart().await.unwrap_err().stderr.contains("soulkeep secret-key reset"));
    shell.run(&["secret-key", "reset"]).await.fails(2, "--yes");
    assert_eq!(
        shell.json(&["secret-key", "reset", "--yes"]).await["emptied"],
        json!(["the model main"])
    );
    server.restart().await;
    fake.require_key("sk-given-again");
    api.patch("/v1/model-configs/main", json!({"model": {"key": "sk-given-again"}}))
        .await
        .expect(200);
    session.say("back").await;
    assert_eq!(session.transcript("role").await.len(), 4);
}

#[tokio::test]
async fn systemd_hears_of_readiness_no_link_is_printed_and_a_hangup_ends_nothing() {
    let dir = temp_dir();
    let socket = dir.path().join("notify");
    let systemd = UnixDatagram::bind(&socket).unwrap();
    let heard = async || {
        let mut message = [0; 64];
        let size =
            tokio::time::timeout(PATIENCE, systemd.recv(&mut message)).await.unwrap().unwrap();
        String::from_utf8_lossy(&message[..size]).trim().to_owned()
    };
    let unit =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../config/soulkeep.service"))
            .unwrap();
    let variables =
        unit.lines().filter_map(|line| line.strip_prefix("Environment=")?.split_once('='));
    let server = crate::soulkeep()
        .private_cluster()
        .envs(variables.filter(|(name, _)| !name.ends_with("DATA_DIR")));
    let mut server = server.env("NOTIFY_SOCKET", socket.to_str().unwrap()).start().await;
    assert_eq!(heard().await, "READY=1");
    assert!(!server.stdout().contains("link="));

    server.signal(Signal::HUP);
    let shell = Shell::on(&server.data_dir()).env("SOULKEEP_ADMIN_TOKEN", ADMIN_KEY);
    let url = text(&shell.json(&["sign-in"]).await["url"]);
    let page = server.api().anonymous().get(url.strip_prefix(&server.url()).unwrap()).await;
    assert!(page.text().contains(url.split_once("link=").unwrap().1));
    server.stop().await;
    assert_eq!(heard().await, "STOPPING=1");
    assert!(!server.data_dir().join("postgres/data/postmaster.pid").exists());
}
