//! Starting with no `DATABASE_URL`, on a cluster of the server's own.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::process::{Pid, kill_process, test_kill_process};
use serde_json::json;
use soulkeep_testkit::{Database, Server, Signal, eventually, temp_dir};
use tokio::process::Command;

use crate::soulkeep;
use crate::startup::{OpenWrite, begin_drain, mode};

fn pid_file(server: &Server) -> PathBuf {
    server.data_dir().join("postgres/data/postmaster.pid")
}

fn pid_file_line(server: &Server, index: usize) -> String {
    let text = fs::read_to_string(pid_file(server)).expect("Postgres has a pid file");
    text.lines().nth(index).expect("the pid file is whole").to_owned()
}

fn postmaster(server: &Server) -> Pid {
    pid_file_line(server, 0).parse().ok().and_then(Pid::from_raw).expect("a pid")
}

async fn remember(server: &Server) {
    server.api().post("/v1/bots", json!({"slug": "kept", "soul": "记得我"})).await.expect(201);
}

async fn assert_remembered(server: &Server) {
    assert_eq!(server.api().get("/v1/bots/kept/files/SOUL.md").await.text().trim(), "记得我");
}

#[tokio::test]
async fn it_is_private_and_durable_under_a_long_path_with_spaces_and_chinese() {
    let dir = Path::new("My Documents").join("小王的 'bots', $HOME ".repeat(6)).join("soul keep");
    let misleading = [("PGPORT", "1"), ("PGDATA", "/nowhere"), ("PGSSLMODE", "require")];
    let mut server = soulkeep().private_cluster().data_dir(dir).envs(misleading).start().await;
    remember(&server).await;

    let socket_dir = pid_file_line(&server, 4);
    assert_eq!(mode(&socket_dir), 0o700);
    let database = Database::at(format!("postgres://soulkeep@localhost:5432?host={socket_dir}"));
    for (setting, value) in [
        ("listen_addresses", ""),
        ("fsync", "on"),
        ("synchronous_commit", "on"),
        ("server_encoding", "UTF8"),
    ] {
        assert_eq!(database.value(&format!("SHOW {setting}")).await, value, "{setting}");
    }
    assert_eq!(database.value("SELECT DISTINCT datcollate FROM pg_database").await, "C");

    let postgres = postmaster(&server);
    server.stop().await;
    assert!(test_kill_process(postgres).is_err(), "Postgres outlived the server");
    assert!(!Path::new(&socket_dir).exists());
    server.restart().await;
    assert_remembered(&server).await;
}

#[tokio::test]
async fn it_starts_after_kill_9_whatever_became_of_postgres() {
    let mut server = soulkeep().private_cluster().start().await;
    remember(&server).await;

    // Postgres is orphaned.
    let orphan = postmaster(&server);
    server.kill9().await;
    server.restart().await;
    assert_ne!(postmaster(&server), orphan);
    assert_remembered(&server).await;

    // Postgres is killed too, and its pid passes to another process.
    server.kill9().await;
    kill_process(postmaster(&server), Signal::KILL).unwrap();
    let mut bystander = Command::new("sleep").arg("600").kill_on_drop(true).spawn().unwrap();
    let socket_lock = Path::new(&pid_file_line(&server, 4)).join(".s.PGSQL.5432.lock");
    for file in [pid_file(&server), socket_lock].iter().filter(|file| file.exists()) {
        let text = fs::read_to_string(file).unwrap();
        let (_, rest) = text.split_once('\n').unwrap();
        fs::write(file, format!("{}\n{rest}", bystander.id().unwrap())).unwrap();
    }
    server.restart().await;
    assert_remembered(&server).await;
    assert!(bystander.try_wait().unwrap().is_none(), "the bystander was signalled");
}

#[tokio::test]
async fn it_starts_after_kill_9_in_the_middle_of_initdb() {
    let mut server = soulkeep().private_cluster().start().await;
    server.stop().await;
    let cluster = server.data_dir().join("postgres");
    fs::remove_dir_all(&cluster).unwrap();

    server.spawn();
    let begun = || ["data.new", "data"].iter().any(|dir| cluster.join(dir).join("base").exists());
    eventually(async || begun()).await;
    server.kill9().await;
    server.restart().await;
    remember(&server).await;
    assert!(!cluster.join("data.new").exists());
}

#[tokio::test]
async fn postgres_is_started_again_when_it_dies() {
    let server = soulkeep().private_cluster().start().await;
    remember(&server).await;
    let dead = postmaster(&server);
    kill_process(dead, Signal::KILL).unwrap();

    let replaced = |text: String| text.contains("ready") && !text.starts_with(&format!("{dead}\n"));
    eventually(async || fs::read_to_string(pid_file(&server)).is_ok_and(replaced)).await;
    eventually(async || server.api().get("/v1/bots/kept").await.status == 200).await;
}

#[tokio::test]
async fn ctrl_c_leaves_postgres_up_until_the_server_has_drained() {
    let mut server = soulkeep().private_cluster().start().await;
    let write = OpenWrite::begin(&server).await;
    begin_drain(&server, Signal::INT).await;
    write.finish().await;
    let exit = server.exited().await;
    assert!(exit.status.success() && !exit.stderr.contains("starting it again"), "{exit:#?}");
    assert!(!pid_file(&server).exists());
}

#[tokio::test]
async fn a_second_server_leaves_the_first_ones_postgres_alone() {
    let first = soulkeep().private_cluster().start().await;
    let postgres = postmaster(&first);
    soulkeep().private_cluster().data_dir(first.data_dir()).refused().await;
    assert_eq!(postmaster(&first), postgres);
    remember(&first).await;
}

#[tokio::test]
async fn a_cluster_of_another_major_version_names_the_package() {
    let dir = temp_dir();
    fs::create_dir_all(dir.path().join("postgres/data")).unwrap();
    fs::write(dir.path().join("postgres/data/PG_VERSION"), "99\n").unwrap();
    let exit = soulkeep().private_cluster().data_dir(dir.path()).refused().await;
    assert!(exit.stderr.contains("apt install postgresql-99"), "{exit:#?}");
}

/// Only root needs `unshare`. For anyone else this is one more plain restart.
#[tokio::test]
async fn root_falls_back_to_an_account_when_user_namespaces_are_forbidden() {
    let mut server = soulkeep().private_cluster().start().await;
    remember(&server).await;

    let tools = temp_dir();
    let failing =
        ["/usr/bin/false", "/bin/false"].into_iter().find(|path| Path::new(path).exists());
    symlink(failing.unwrap(), tools.path().join("unshare")).unwrap();
    let path = std::env::var("PATH").unwrap();
    let bin_dir = soulkeep_testkit::postgres_bin_dir().await;
    server.set_env("PATH", format!("{}:{path}:{}", tools.path().display(), bin_dir.display()));
    let home = server.data_dir().parent().unwrap().to_owned();
    fs::set_permissions(home, fs::Permissions::from_mode(0o700)).unwrap();

    // The cluster changes hands, survives being orphaned, and can also be made from nothing.
    server.restart().await;
    server.kill9().await;
    server.restart().await;
    assert_remembered(&server).await;
    let owner = fs::metadata(pid_file(&server)).unwrap().uid();
    assert_ne!(owner, 0);
    server.stop().await;
    fs::remove_dir_all(server.data_dir().join("postgres")).unwrap();
    server.restart().await;
    remember(&server).await;
}
