//! `backup` and `restore`.

use std::fs;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;
use soulkeep_testkit::platforms::{FakePlatform, Kind};
use soulkeep_testkit::{Server, temp_dir};

use super::{Shell, assert_has};
use crate::soulkeep;
use crate::startup::mode;
use crate::world::Bot;

async fn serve(dir: &Path) -> Server {
    soulkeep().private_cluster().env("SOULKEEP_ADMIN_TOKEN", "").data_dir(dir).start().await
}

fn names(dir: &Path) -> Vec<String> {
    let entries = dir.read_dir().unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn archive(members: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, name, content.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

#[tokio::test]
async fn a_backup_of_a_running_or_stopped_server_restores_everything() {
    let home = temp_dir();
    let at = |name: &str| home.path().join(name).to_str().unwrap().to_owned();
    let (old, live, cold) = (home.path().join("old"), at("live.tar.gz"), at("cold.tar.gz"));
    let (mut server, shell) = (serve(&old).await, Shell::on(&old).with_postgres().await);
    let bot = Bot::create(&server.api(), json!({"slug": "tea"})).await;
    let receiver = FakePlatform::start(Kind::Webhook).await;
    let channel = json!({"platform": "webhook", "config": receiver.config()});
    bot.post("/channels", channel).await.expect(201);
    bot.session_with("owner").await.exchange("我喜欢乌龙茶", "好").await;

    let first = bot.write("MEMORY.md", "一").await;
    assert_eq!(shell.json(&["backup", &live]).await["manifest"]["version"], 1);
    assert_eq!(mode(&live), 0o600);
    shell.run(&["backup", &live]).await.fails(1, "exists already");
    let second = bot.write("MEMORY.md", "二").await;
    server.stop().await;
    shell.ok(&["backup", &cold]).await;
    assert!(!old.join("postgres/data/postmaster.pid").exists());
    shell.run(&["restore", &live]).await.fails(1, "overwrites nothing");

    for (file, content, head) in [(&live, "一", first), (&cold, "二", second)] {
        let dir = home.path().join(format!("新 {content}"));
        let shell = Shell::on(&dir).with_postgres().await;
        shell.ok(&["restore", file]).await;
        for key in ["admin.key", "secret.key"] {
            assert_eq!(fs::read(dir.join(key)).unwrap(), fs::read(old.join(key)).unwrap());
            assert_eq!(mode(dir.join(key)), 0o600);
        }
        let (mut restored, shell) = (serve(&dir).await, shell.env("SOULKEEP_BOT", "tea"));
        assert_eq!(shell.ok(&["memory", "cat", "MEMORY.md"]).await, content);
        assert_eq!(shell.json(&["memory", "log"]).await["items"][0]["id"], head);
        assert_has(&shell.ok(&["memory", "search", "乌龙茶"]).await, "我喜欢");
        assert_has(&shell.ok(&["channel", "list"]).await, "webhook");
        shell.feed(&["memory", "put", "after.md"], b"later").await.ok();
        restored.stop().await;
    }
}

#[tokio::test]
async fn a_bad_backup_restores_nothing() {
    let home = temp_dir();
    let (dir, file) = (home.path().join("data"), home.path().join("backup"));
    let shell = Shell::on(&dir).with_postgres().await;
    let manifest = |postgres: u32| {
        let manifest = json!({
            "format": "soulkeep-backup", "version": 1, "soulkeep": "0.1.0", "postgres": postgres,
            "created_at": "2026-01-01T00:00:00Z", "secrets": ["admin.key"],
        });
        manifest.to_string()
    };
    let with = |postgres, last| {
        archive(&[("manifest.json", &manifest(postgres)), ("admin.key", "key"), (last, "junk")])
    };
    let whole = with(15, "database.dump");
    let mut flipped = whole.clone();
    flipped[whole.windows(4).position(|bytes| bytes == b"junk").unwrap()] ^= 1;
    let newer = r#"{"format": "soulkeep-backup", "version": 2}"#;

    for (bytes, cause) in [
        (b"hello".to_vec(), "not a Soulkeep backup"),
        (archive(&[("manifest.json", newer)]), "format version 2"),
        (archive(&[("manifest.json", &manifest(15))]), "admin.key is missing"),
        (with(15, "memory/x"), "should not hold"),
        (whole[..whole.len() - 4].to_vec(), "cut short"),
        (flipped, "checksum"),
        (with(999, "database.dump"), "from Postgres 999"),
        (whole, "pg_restore failed"),
    ] {
        fs::write(&file, bytes).unwrap();
        shell.run(&["restore", file.to_str().unwrap()]).await.fails(1, cause);
        assert_eq!(names(&dir), ["server.lock"], "{cause}");
    }

    fs::create_dir(dir.join("restore.unfinished")).unwrap();
    assert_has(&soulkeep().data_dir(&dir).refused().await.stderr, "did not finish");
}

#[tokio::test]
async fn only_a_private_cluster_is_backed_up() {
    let (server, home) = (soulkeep().start().await, temp_dir());
    let file = home.path().join("backup");
    let (shell, backup) = (Shell::on(&server.data_dir()), ["backup", file.to_str().unwrap()]);
    shell.run(&backup).await.fails(1, "has no private Postgres");
    shell.env("DATABASE_URL", server.database().url()).run(&backup).await.fails(1, "pg_dump");
    shell.run(&[&backup[..], &["--url", &server.url()]].concat()).await.fails(2, "--url");
    assert_eq!(names(home.path()), [""; 0]);
}
