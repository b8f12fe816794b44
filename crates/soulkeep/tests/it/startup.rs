//! Starting and stopping: the banner, the data directory, settings and signals.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;
use soulkeep_engine::NO_MODEL_HELP;
use soulkeep_testkit::{Server, Signal, assert_no_panic, eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;

use crate::cli::Shell;
use crate::{BINARY, soulkeep};

pub fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).expect("the path exists").permissions().mode() & 0o777
}

fn address(server: &Server) -> String {
    server.url().replace("http://", "")
}

/// Runs each command of the banner, short of those that ask, in a shell, and gives what they printed.
async fn follow_banner(server: &Server) -> Vec<String> {
    let mut answers = Vec::new();
    let is_command = |line: &&str| {
        line.contains(BINARY) && !line.contains(" chat ") && !line.ends_with(" model add")
    };
    for line in server.stdout().lines().filter(is_command) {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).env_clear();
        if server.stdout().contains("$SOULKEEP_ADMIN_TOKEN") {
            shell.env("SOULKEEP_ADMIN_TOKEN", server.admin_key());
        }
        let output = shell.output().await.expect("a shell");
        assert_no_panic(&String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "{line}: {output:?}");
        answers.push(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    answers
}

#[tokio::test]
async fn a_first_start_makes_a_key_and_a_bot_and_says_what_to_try() {
    let fresh = soulkeep().env("SOULKEEP_ADMIN_TOKEN", "").data_dir("Ada's 数据/soulkeep");
    let server = fresh.start().await;
    let (banner, dir) = (server.stdout(), server.data_dir());
    assert!(banner.starts_with(&format!("Soulkeep is listening on {}\n", server.url())));
    assert!(banner.contains(&dir.join("admin.key").display().to_string()), "{banner}");
    assert!(banner.contains(NO_MODEL_HELP.trim()), "{banner}");
    assert_eq!(mode(&dir), 0o700);
    assert_eq!([mode(dir.join("admin.key")), mode(dir.join("secret.key"))], [0o600; 2]);

    let [bots, soul] = &follow_banner(&server).await[..] else { panic!("{banner}") };
    assert!(bots.contains("\nstarter "), "{bots}");
    let bots = server.api().get("/v1/bots").await.expect(200);
    assert_eq!(bots["items"].as_array().unwrap().len(), 1);
    let root = Path::new(bots["items"][0]["memory_path"].as_str().unwrap());
    assert!(root.starts_with(dir.join("memory")));
    assert_eq!(&fs::read_to_string(root.join("SOUL.md")).unwrap(), soul);
}

#[tokio::test]
async fn a_later_start_keeps_the_keys_and_makes_no_second_bot() {
    let mut server = soulkeep().env("SOULKEEP_ADMIN_TOKEN", "").start().await;
    let (api, dir) = (server.api(), server.data_dir());
    let files = || ["admin.key", "secret.key", "server-id"].map(|f| fs::read(dir.join(f)).unwrap());
    let (before, bots) = (files(), api.get("/v1/bots").await.expect(200));

    server.kill9().await;
    server.restart().await;
    assert_eq!(files(), before);
    assert_eq!(api.get("/v1/bots").await.expect(200), bots);
    assert!(!server.stdout().contains("Starter bot"));
}

#[tokio::test]
async fn a_damaged_key_file_is_reported_and_kept() {
    let mut server = soulkeep().start().await;
    let key = server.data_dir().join("secret.key");
    fs::write(&key, "half a k").unwrap();
    let exit = server.try_restart().await.unwrap_err();
    assert!(exit.stderr.contains("secret.key must be 32 bytes"), "{exit:#?}");
    assert_eq!(fs::read_to_string(key).unwrap(), "half a k");
}

#[tokio::test]
async fn given_secrets_are_used_and_neither_saved_nor_printed() {
    let secrets = [
        ("SOULKEEP_ADMIN_TOKEN", "000123456789012"),
        ("SOULKEEP_SECRET_KEY", "c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0LXNlY3I="),
        ("SOULKEEP_MODEL_KEY", "sk-model-secret"),
    ];
    let model = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", model.local_addr().unwrap());
    let flags = ["--model-url", &url, "--model", "any", "--log", "trace"];
    let mut server = soulkeep().envs(secrets).args(flags).start().await;
    assert!(!follow_banner(&server).await.is_empty());
    server.stop().await;

    let output = server.stdout() + &server.logs();
    assert!(!output.contains(NO_MODEL_HELP.trim()));
    for (name, secret) in secrets {
        assert!(!output.contains(secret), "{name} was printed");
    }
    for name in ["admin.key", "secret.key"] {
        assert!(!server.data_dir().join(name).exists());
    }
}

#[tokio::test]
async fn the_data_directory_defaults_to_the_users_own() {
    let server = soulkeep().env("SOULKEEP_DATA_DIR", "").data_dir(".local/share/soulkeep");
    assert!(server.start().await.data_dir().join("server-id").exists());
}

#[tokio::test]
async fn a_second_server_on_the_same_data_directory_is_refused() {
    let first = soulkeep().start().await;
    let exit = soulkeep().data_dir(first.data_dir()).refused().await;
    assert!(exit.stderr.contains("another Soulkeep server is using"), "{exit:#?}");
    first.api().get("/v1/bots").await.expect(200);
}

#[tokio::test]
async fn a_replica_shares_the_database_and_nothing_else() {
    let first = soulkeep().start().await;
    first.api().post("/v1/bots", json!({"slug": "shared"})).await.expect(201);
    let second = first.replica().await;
    second.api().get("/v1/bots/shared/files/SOUL.md").await.expect(200);
    assert!(!second.stdout().contains("Starter bot"));
}

#[tokio::test]
async fn a_bad_setting_stops_the_start_with_its_name() {
    let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for (server, name) in [
        (soulkeep().env("SOULKEEP_LISTN", "x"), "SOULKEEP_LISTN"),
        (soulkeep().env("SOULKEEP_MODEL_PRESET", "nope"), "SOULKEEP_MODEL_PRESET"),
        (soulkeep().toml("lease_secs = 0"), "lease_secs in soulkeep.toml"),
        (soulkeep().args(["--listen", &taken]), "--listen"),
    ] {
        let exit = server.refused().await;
        assert!(exit.stderr.starts_with(&format!("error: {name}: ")), "{exit:#?}");
        assert_eq!(exit.stdout, "");
    }
}

#[tokio::test]
async fn an_unusable_database_is_named_without_its_password() {
    let database = soulkeep_testkit::Database::create().await;
    let url = database.url().replace("soulkeep@", "stranger:hunter2@");
    let exit = soulkeep().database(&database).env("DATABASE_URL", url).refused().await;
    assert!(exit.stderr.contains("DATABASE_URL") && !exit.stderr.contains("hunter2"), "{exit:#?}");
}

#[tokio::test]
async fn health_tells_whether_the_server_is_ready() {
    let mut server = soulkeep().start().await;
    let elsewhere = soulkeep_testkit::temp_dir();
    let shell = Shell::on(elsewhere.path()).env("SOULKEEP_LISTEN", address(&server));
    shell.ok(&["health"]).await;
    server.stop().await;
    assert_eq!(shell.run(&["health"]).await.code, Some(1));
}

/// A file write that the server has begun to handle, and whose body has yet to be sent.
pub struct OpenWrite(TcpStream);

impl OpenWrite {
    pub async fn begin(server: &Server) -> Self {
        server.api().post("/v1/bots", json!({"slug": "slow"})).await.expect(201);
        let mut stream = TcpStream::connect(address(server)).await.expect("a connection");
        let head = format!(
            "PUT /v1/bots/slow/files/note.md HTTP/1.1\r\nhost: test\r\ncontent-length: 4\r\n\
             authorization: Bearer {}\r\nexpect: 100-continue\r\n\r\n",
            server.admin_key()
        );
        stream.write_all(head.as_bytes()).await.expect("the head is sent");
        let mut go_ahead = *b"HTTP/1.1 100 Continue\r\n\r\n";
        stream.read_exact(&mut go_ahead).await.expect("the handler asks for the body");
        assert!(go_ahead.starts_with(b"HTTP/1.1 100"));
        Self(stream)
    }

    pub async fn finish(mut self) {
        self.0.write_all(b"late").await.expect("the body is sent");
        let mut answer = String::new();
        self.0.read_to_string(&mut answer).await.expect("an answer");
        assert!(answer.starts_with("HTTP/1.1 20"), "{answer}");
    }
}

pub async fn begin_drain(server: &Server, signal: Signal) {
    server.signal(signal);
    eventually(async || server.logs().contains("draining")).await;
}

#[tokio::test]
async fn either_signal_lets_a_request_finish() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut server = soulkeep().start().await;
        let write = OpenWrite::begin(&server).await;
        begin_drain(&server, signal).await;
        write.finish().await;
        assert!(server.exited().await.status.success());
    }
}

#[tokio::test]
async fn a_drain_ends_at_its_deadline() {
    let mut server = soulkeep().toml("drain_secs = 0").start().await;
    let _stuck = OpenWrite::begin(&server).await;
    server.stop().await;
    assert!(server.logs().contains("cut off"));
}

#[tokio::test]
async fn a_second_signal_stops_at_once() {
    let mut server = soulkeep().toml("drain_secs = 3600").start().await;
    let _stuck = OpenWrite::begin(&server).await;
    begin_drain(&server, Signal::TERM).await;
    server.signal(Signal::INT);
    assert!(server.exited().await.stderr.contains("second signal; the next start"));
}
