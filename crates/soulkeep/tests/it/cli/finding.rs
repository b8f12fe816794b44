//! Finding the server and the key, and what all commands share.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::{Value, json};
use soulkeep_testkit::{ADMIN_KEY, temp_dir};

use super::{Ran, Shell, assert_has};
use crate::soulkeep;
use crate::world::{World, text};

#[track_caller]
fn assert_untouched(listener: &TcpListener) {
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[tokio::test]
async fn a_local_server_and_its_only_bot_need_no_naming() {
    let client_variables = [("SOULKEEP_BOT", "x"), ("SOULKEEP_KEY", "x"), ("SOULKEEP_URL", "x")];
    let mut server =
        soulkeep().env("SOULKEEP_ADMIN_TOKEN", "").envs(client_variables).start().await;
    let shell = Shell::on(&server.data_dir());
    assert_eq!(shell.json(&["bot", "show"]).await["slug"], "starter");
    assert_eq!(shell.json(&["health"]).await["status"], "ready");
    shell.ok(&["bot", "list", "--url", &server.url().replace("127.0.0.1", "localhost")]).await;

    shell.ok(&["bot", "create", "tea"]).await;
    shell.run(&["limits"]).await.fails(2, "starter, tea");
    assert_eq!(shell.env("SOULKEEP_BOT", "tea").json(&["bot", "show"]).await["slug"], "tea");

    server.restart().await;
    shell.ok(&["bot", "list"]).await;
    server.stop().await;
    shell.run(&["bot", "list"]).await.fails(3, "no server is running");
}

#[tokio::test]
async fn the_local_key_goes_to_no_other_address() {
    let mut server = soulkeep().env("SOULKEEP_ADMIN_TOKEN", "").start().await;
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", other.local_addr().unwrap());
    let shell = Shell::on(&server.data_dir());

    shell.run(&["bot", "list", "--url", &url]).await.fails(2, "needs a key");
    let told = shell.env("SOULKEEP_URL", &url).env("SOULKEEP_ADMIN_TOKEN", server.admin_key());
    told.run(&["bot", "list"]).await.fails(2, "needs a key");
    shell.env("http_proxy", &url).ok(&["bot", "list"]).await;

    // A crash leaves an address behind, which anything may listen on by now.
    server.kill9().await;
    let left = server.data_dir().join("server.url");
    assert_eq!(std::fs::read_to_string(&left).unwrap().trim(), server.url());
    std::fs::write(left, &url).unwrap();
    shell.run(&["bot", "list"]).await.fails(3, "no server is running");
    assert_untouched(&other);
}

#[tokio::test]
async fn flags_variables_and_a_config_file_name_the_server() {
    let (world, home) = (World::start().await, temp_dir());
    let (url, dir) = (world.server.url(), world.server.data_dir());
    let shell = Shell::on(&home.path().join("none"));
    shell.ok(&["--url", &url, "bot", "list", "--key", ADMIN_KEY]).await;
    let remote = shell.env("SOULKEEP_URL", &url).env("SOULKEEP_KEY", "wrong");
    remote.run(&["bot", "list"]).await.fails(1, "key");
    remote.ok(&["bot", "list", "--key", ADMIN_KEY]).await;
    shell.run(&["bot", "list", "--url", "nonsense"]).await.fails(2, "must be a URL");

    let local = ["bot", "list", "--data-dir", dir.to_str().unwrap()];
    shell.run(&local).await.fails(1, "SOULKEEP_ADMIN_TOKEN");
    let file = home.path().join("soulkeep.toml");
    std::fs::write(&file, format!("data_dir = {dir:?}\nadmin_token = {ADMIN_KEY:?}")).unwrap();
    let remote = remote.env("SOULKEEP_DATA_DIR", "");
    remote.ok(&["bot", "list", "--config", file.to_str().unwrap()]).await;
    assert!(!home.path().join("none").exists());
}

#[tokio::test]
async fn under_json_a_failure_is_json_on_standard_error() {
    let world = World::start().await;
    let ran = world.shell().run(&["--json", "bot", "show", "nobody"]).await;
    assert_eq!((ran.code, ran.text().as_str()), (Some(1), ""));
    assert_eq!(serde_json::from_str::<Value>(&ran.stderr).unwrap()["status"], 404);
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    let world = World::start().await;
    for args in [&["memory", "cat", "SOUL.md"][..], &["bot", "list"], &["completions", "bash"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::of(world.shell().command(args).stdout(writer).spawn().unwrap()).await;
        assert_eq!((ran.code, ran.stderr.as_str()), (Some(141), ""), "{args:?}");
    }
}

#[tokio::test]
async fn text_from_files_and_bots_cannot_drive_a_terminal() {
    let world = World::start().await;
    let nasty = "oolong \x1b]0;title\x07\x1b[2J\u{9b}1m\rgone";
    world.bot.write("notes.md", nasty).await;
    world.model.set_default(nasty);
    // With colour forced on, nothing is stripped on the way out.
    let shell = world.shell().env("CLICOLOR_FORCE", "1");
    for args in [
        &["memory", "diff"][..],
        &["memory", "show"],
        &["memory", "blame", "notes.md"],
        &["memory", "search", "oolong"],
        &["chat", "-m", "hi"],
        &["chat", "-m", "hi", "--json"],
    ] {
        let shown = shell.ok(args).await;
        assert_has(&shown, "oolong");
        for sequence in ["\x1b]", "\x1b[2J", "\x07", "\u{9b}", "\r"] {
            assert!(!shown.contains(sequence), "{args:?}: {shown:?}");
        }
    }
    assert_has(&shell.ok(&["memory", "diff"]).await, "\x1b[32m+oolong");
    assert_eq!(shell.json(&["memory", "cat", "notes.md"]).await["text"], json!(nasty));
}

#[tokio::test]
async fn completions_need_no_server_and_bash_accepts_them() {
    let home = temp_dir();
    let shell = Shell::on(home.path());
    for name in ["bash", "zsh", "fish"] {
        assert_has(&shell.ok(&["completions", name]).await, "prompt-size");
    }
    let file = home.path().join("completions");
    std::fs::write(&file, text(&shell.json(&["completions", "bash"]).await["script"])).unwrap();
    assert!(tokio::process::Command::new("bash").arg(file).status().await.unwrap().success());
}
