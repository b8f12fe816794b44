//! What earlier builds stored opens whole. `tests/earlier/README.md` says how to record a release.

mod dumps;
mod record;
mod releases;
mod surroundings;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use soulkeep_testkit::{Client, Database, postgres_bin_dir};
use tokio::process::Command;

/// Makes a recording new again, whatever today's date: nothing in it is old enough to be pruned or
/// summarised, and its jobs are due.
const AS_IF_JUST_STOPPED: &str = "
    UPDATE received_messages SET time = now();
    UPDATE idempotent_requests SET created_at = now();
    UPDATE pairings SET asked_at = now();
    UPDATE deliveries SET created_at = now();
    UPDATE sender_rates SET since = now();
    UPDATE sessions SET summary_due = now() + interval '1 hour' WHERE summary_due IS NOT NULL;
    UPDATE jobs SET run_at = now(), lease_until = CASE WHEN lease_until IS NOT NULL THEN now() END";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/earlier")
}

/// What `tests/earlier` holds under such a name; never nothing.
fn recorded(is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder()).unwrap().map(Result::unwrap);
    let wanted = entries.filter(|entry| is_wanted(entry.file_name().to_str().unwrap()));
    let paths: Vec<_> = wanted.map(|entry| entry.path()).collect();
    assert!(!paths.is_empty());
    paths
}

/// The folder of each release.
pub fn releases() -> Vec<PathBuf> {
    recorded(|name| name.starts_with("release-"))
}

async fn postgres(program: &str, args: &[&str], database: &Database) -> String {
    let mut command = Command::new(postgres_bin_dir().await.join(program));
    let output = command.args(args).args(["--dbname", database.url()]).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

async fn load(dump: &Path) -> Database {
    let database = Database::create().await;
    let args = ["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file", dump.to_str().unwrap()];
    postgres("psql", &args, &database).await;
    database.execute(AS_IF_JUST_STOPPED).await;
    database
}

async fn assert_migrated(database: &Database) {
    let migrations = fs::read_dir(folder().join("../../../../migrations")).unwrap().count();
    let applied = database.value("SELECT count(*) FROM _sqlx_migrations").await;
    assert_eq!(applied, migrations.to_string());
}

async fn answer(api: &Client, url: &str) -> Value {
    let reply = api.get(url).await;
    assert_eq!(reply.status, 200, "{url}: {reply:?}");
    if reply.json.is_object() { reply.json } else { json!(reply.text()) }
}

/// `answers` holds what an earlier build answered, by URL.
async fn assert_answers_kept(api: &Client, answers: &Value) {
    for (url, old) in answers.as_object().unwrap() {
        assert_kept(old, &answer(api, url).await, url);
    }
}

/// Later builds may add fields, and nothing else.
fn assert_kept(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (name, old) in old {
                let place = format!("{place}.{name}");
                assert_kept(
                    old,
                    new.get(name).unwrap_or_else(|| panic!("{place} is gone")),
                    &place,
                );
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_kept(old, new, place));
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}
