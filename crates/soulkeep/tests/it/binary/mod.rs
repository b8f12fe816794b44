//! The harness runs the file that it is told to, and lets none of its panics pass.

use std::path::Path;

use soulkeep_testkit::{Server, ServerBuilder, temp_dir};

use crate::BINARY;
use crate::cli::Shell;

const PANICKING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/binary/panicking.sh");

/// `.ci/release` looks for the line that this prints.
#[tokio::test]
async fn the_server_names_its_file() {
    if let Ok(named) = std::env::var("TEST_BINARY") {
        assert_eq!(BINARY, named, "the tests were compiled for another file");
    }
    let banner = crate::soulkeep().start().await.stdout();
    let command = banner.lines().find_map(|line| line.split_once(" --data-dir ")).unwrap().0;
    let file = command.trim().trim_matches('\'');
    assert_eq!(file, BINARY);
    println!("\nThe tests run {file}");
}

#[test]
fn no_test_finds_the_binary_by_itself() {
    fn naming(variable: &str, path: &Path) -> Vec<String> {
        if let Ok(entries) = path.read_dir() {
            return entries.flat_map(|entry| naming(variable, &entry.unwrap().path())).collect();
        }
        let source = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
        source.matches(variable).map(|_| path.display().to_string()).collect()
    }
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let found = naming(concat!("CARGO_BIN", "_EXE"), &tests);
    assert_eq!(found, [tests.join("it/main.rs").display().to_string()], "use crate::BINARY");
}

/// The report comes from the real runtime, so a toolchain that rewords it fails the tests below.
#[tokio::test]
#[ignore = "panicking.sh runs it"]
async fn a_task_panics() {
    assert!(tokio::spawn(async { panic!("on purpose") }).await.unwrap_err().is_panic());
}

fn this_program() -> String {
    std::env::current_exe().unwrap().display().to_string()
}

fn stand_in() -> ServerBuilder {
    Server::builder(PANICKING).env("BINARY", BINARY).env("TESTS", this_program())
}

#[tokio::test]
#[should_panic(expected = "the binary reported a panic")]
async fn a_panic_fails_the_test_though_the_server_answers() {
    let server = stand_in().env("PANIC", "1").env("SOULKEEP_LOG_FORMAT", "json").start().await;
    server.api().get("/readyz").await.expect(200);
}

#[tokio::test]
#[should_panic(expected = "the binary reported a panic")]
async fn a_restart_hides_no_panic() {
    let mut server = stand_in().env("PANIC", "1").start().await;
    server.set_env("PANIC", "");
    server.kill9().await;
    server.restart().await;
}

#[tokio::test]
#[should_panic(expected = "the binary reported a panic")]
async fn a_panic_of_a_replica_alone_fails_the_test() {
    let mut server = stand_in().start().await;
    server.set_env("PANIC", "1");
    server.replica().await;
}

#[tokio::test]
#[should_panic(expected = "the binary reported a panic")]
async fn a_panic_is_no_way_to_refuse_a_start() {
    stand_in().env("PANIC", "1").env("SOULKEEP_LISTEN", "nowhere").refused().await;
}

#[tokio::test]
#[should_panic(expected = "the binary reported a panic")]
async fn a_panic_fails_the_test_though_the_command_succeeds() {
    let dir = temp_dir();
    let shell = Shell::on(dir.path()).running(PANICKING).env("BINARY", BINARY);
    shell.env("TESTS", this_program()).env("PANIC", "1").ok(&["--version"]).await;
}
