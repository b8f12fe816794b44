//! `soulkeep import` and `soulkeep export`.

use std::path::PathBuf;
use std::time::SystemTime;

use soulkeep_testkit::temp_dir;

use super::peers::lay_hermes;
use super::*;

/// The exit code, and all that was printed.
async fn run(world: &World, dir: &Path, args: &[&str]) -> (Option<i32>, String) {
    let mut command = tokio::process::Command::new(crate::BINARY);
    command.args(args).current_dir(dir).env_clear().env("HOME", dir);
    command.env("SOULKEEP_URL", world.server.url()).env("SOULKEEP_KEY", world.server.admin_key());
    let output = command.output().await.unwrap();
    soulkeep_testkit::assert_no_panic(&String::from_utf8_lossy(&output.stderr));
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn modified(dir: &Path) -> BTreeMap<PathBuf, SystemTime> {
    let mut times = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let facts = entry.metadata().unwrap();
        times.insert(entry.path(), facts.modified().unwrap());
        if facts.is_dir() {
            times.extend(modified(&entry.path()));
        }
    }
    times
}

#[tokio::test]
async fn a_folder_is_imported_unchanged_and_its_credentials_are_never_sent() {
    let (world, dir) = (World::start().await, temp_dir());
    let home = dir.path().join(".hermes");
    lay(&home, &[("SOUL.md", "First.")]);
    let first = commit(&home, "First").await;
    lay_hermes(&home);
    commit(&home, "Everything, keys too").await;
    lay(&home, &[("memories/MEMORY.md", "Not yet committed")]);
    let before = modified(&home);

    let mut sent = unzip(&soulkeep_engine::transfer::pack_upload(&home).unwrap());
    fs::write(dir.path().join("b"), sent.remove(".hermes/.soulkeep/history.bundle").unwrap())
        .unwrap();
    git(&dir, &["clone", "b", "sent"]).await;
    assert!(
        !git(dir.path().join("sent"), &["cat-file", "--batch-all-objects", "--batch"])
            .await
            .contains(SECRET)
    );
    assert!(sent.values().all(|content| !String::from_utf8_lossy(content).contains(SECRET)));

    let (code, dry) = run(&world, dir.path(), &["import", ".hermes", "--dry-run"]).await;
    assert_eq!(code, Some(0), "{dry}");
    for part in [
        "Would make hermes ",
        "Would make hermes-work",
        "memories/USER.md -> USER.md",
        "auth.json is skipped",
        "config.yaml is taken out of the history",
    ] {
        assert!(dry.contains(part), "{part} is not in {dry}");
    }
    world.assert_nothing_arrived().await;

    let (_, json) = run(&world, dir.path(), &["import", ".hermes", "--trust", "--json"]).await;
    let answer: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(answer["limits"]["memory"], 4000);
    assert_eq!(answer["settings"]["personalities"]["rogue"], ATTACK);
    let bot = bot_of(&world.api, &answer);
    assert_eq!(bot.read("MEMORY.md").await, "Not yet committed");
    assert_eq!(bot.commit_ids().await[2..], [first]);
    bot.assert_sound().await;
    assert_eq!(modified(&home), before);

    for (path, cause) in
        [(".hermes", "is taken"), ("nowhere", "cannot read"), ("b", "neither a zip")]
    {
        let (code, said) = run(&world, dir.path(), &["import", path]).await;
        assert!(code == Some(1) && said.contains(cause), "{said}");
    }
}

#[tokio::test]
async fn an_export_is_saved_once_and_comes_back() {
    let (world, dir) = (World::start().await, temp_dir());
    world.bot.write("USER.md", "姓王").await;
    let run = async |args: &str| run(&world, dir.path(), &Vec::from_iter(args.split(' '))).await;
    let (code, said) = run("export ada --history").await;
    assert!(code == Some(1) && said.contains("private files"), "{said}");
    assert!(!dir.path().join("ada.zip").exists());

    assert_eq!(run("export ada --history --private").await, (Some(0), "Wrote ada.zip\n".into()));
    let (code, said) = run("export ada").await;
    assert!(code == Some(1) && said.contains("exists"), "{said}");
    let (_, json) = run("import ada.zip --slug copy --json").await;
    let copy = bot_of(&world.api, &serde_json::from_str(&json).unwrap());
    assert_eq!(copy.commit_ids().await, world.bot.commit_ids().await);
}
