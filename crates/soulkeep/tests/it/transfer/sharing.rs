//! Soulkeep's own exports.

use serde_json::json;
use soulkeep_testkit::temp_dir;

use super::*;

const MANIFEST: &str = ".soulkeep/bot.json";
const BUNDLE: &str = ".soulkeep/history.bundle";

#[tokio::test]
async fn a_full_export_then_import_gives_the_same_files_limits_and_commit_ids() {
    let (home, away) = (World::start().await, World::start().await);
    let ada = &home.bot;
    home.api.patch(&ada.url, json!({"name": "茶博士"})).await.expect(200);
    ada.set_limits(json!({"soul": 700, "memory": 500})).await;
    ada.set(json!({"time_zone": "Asia/Shanghai", "personalities": {"慢": "慢慢说。"}})).await;
    ada.write("MEMORY.md", "茶".repeat(600)).await;
    ada.write("USER.md", "姓王").await;
    ada.write("private/bob/USER.md", "Bob").await;
    ada.write("笔记/图.bin", [0, 255, 1]).await;
    // Names that mean something in the other layouts mean nothing in this one.
    lay(&ada.root, &[("config.yaml", "a: 1"), ("sessions/1.md", "x"), ("IDENTITY.md", "y")]);
    commit(&ada.root, "By hand").await;

    let (copy, answer) =
        away.import("slug=copy", ada.export("private=true&history=true").await).await;
    let (was, is) = (ada.get("").await, copy.get("").await);
    for field in ["name", "limits", "settings"] {
        assert_eq!(was[field], is[field]);
    }
    assert_eq!(copy.commit_ids().await, ada.commit_ids().await);
    assert_eq!(answer["report"]["commits"], 6);
    assert_eq!(copy.get("/files").await["items"], ada.get("/files").await["items"]);
    for path in ada.sorted_paths().await {
        assert_eq!(
            fs::read(copy.root.join(&path)).unwrap(),
            fs::read(ada.root.join(&path)).unwrap()
        );
    }
    assert_eq!(copy.owners_prompt().await, ada.owners_prompt().await);
    copy.write("notes.md", "新").await;
    assert!(copy.post("/restore", json!({"rev": "HEAD~3"})).await.status < 300);
    copy.assert_sound().await;
}

#[tokio::test]
async fn git_clones_the_bundle_and_the_clone_can_be_imported() {
    let world = World::start().await;
    world.bot.write("notes/茶.md", "龙井").await;
    let dir = temp_dir();
    fs::write(dir.path().join("b"), &unzip(&world.bot.export("history=true").await)[BUNDLE])
        .unwrap();
    git(&dir, &["clone", "b", "clone"]).await;
    let clone = dir.path().join("clone");
    assert_eq!(fs::read_to_string(clone.join("notes/茶.md")).unwrap(), "龙井");
    assert_eq!(git(&clone, &["branch", "--show-current"]).await, "main\n");
    let ids = world.bot.commit_ids().await;
    assert_eq!(Vec::from_iter(git(&clone, &["rev-list", "HEAD"]).await.lines()), ids);
    assert_eq!(world.import("slug=copy", tar_of(&clone)).await.0.commit_ids().await, ids);
}

#[tokio::test]
async fn private_files_are_opt_in_even_as_history_and_secrets_and_sessions_never_go() {
    let world = World::start().await;
    let ada = &world.bot;
    ada.session_with("owner").await.exchange(SECRET, "好").await;
    ada.write("tools/.env", SECRET).await;
    ada.write("USER.md", "姓王").await;
    ada.write("private/bob/notes.md", "Bob").await;
    let plain = unzip(&ada.export("").await);
    assert_eq!(Vec::from_iter(plain.keys()), [MANIFEST, "MEMORY.md", "SOUL.md"]);
    let manifest: Value = serde_json::from_slice(&plain[MANIFEST]).unwrap();
    assert_eq!(manifest["left_out"][0]["path"], "tools/.env");
    assert_eq!(unzip(&ada.export("private=true").await).len(), 5);

    for path in ["USER.md", "private/bob/notes.md"] {
        assert!(world.api.delete(&ada.file_url(path)).await.status < 300);
    }
    let refusal = world.api.get(&format!("{}/export?history=true", ada.url)).await.expect(409);
    assert!(text(&refusal["detail"]).contains("USER.md"), "{refusal}");

    let (full, dir) = (unzip(&ada.export("history=true&private=true").await), temp_dir());
    assert!(full.values().all(|content| !String::from_utf8_lossy(content).contains(SECRET)));
    fs::write(dir.path().join("b"), &full[BUNDLE]).unwrap();
    git(&dir, &["clone", "b", "clone"]).await;
    let objects =
        git(dir.path().join("clone"), &["cat-file", "--batch-all-objects", "--batch"]).await;
    assert!(objects.contains("姓王") && !objects.contains(SECRET));
}

/// Written out, and never to be changed: every later release must open it.
const VERSION_1: &str = r#"{
  "version": 1, "slug": "tea", "name": "茶博士", "model": "elsewhere", "a_later_field": 1,
  "limits": {"soul": 600, "memory": 700, "user": 800},
  "settings": {"language": "zh-Hans", "dream_model": "elsewhere", "a_later_setting": true}
}"#;

#[tokio::test]
async fn format_1_opens_without_what_this_server_lacks_and_a_later_format_is_refused() {
    let world = World::start().await;
    let later = VERSION_1.replace(r#""version": 1"#, r#""version": 2"#);
    let refusal = world.try_import("", zip(&[(MANIFEST, later)])).await.expect(422);
    assert!(text(&refusal["detail"]).contains("upgrade"));

    let (_, bot) = world.import("", zip(&[(MANIFEST, VERSION_1), ("SOUL.md", "茶")])).await;
    assert_eq!((&bot["slug"], &bot["name"]), (&json!("tea"), &json!("茶博士")));
    assert_eq!(bot["limits"], json!({"soul": 600, "memory": 700, "user": 800}));
    assert_eq!(bot["settings"]["language"], "zh-Hans");
    assert!(bot["model"].is_null() && bot["settings"]["dream_model"].is_null());
    assert_eq!(noted(&bot, "skipped", "unknown_model").len(), 2);
    assert_eq!(noted(&bot, "skipped", "setting").len(), 1);
}

#[tokio::test]
async fn a_large_import_can_be_repeated_under_an_idempotency_key() {
    let world = World::start().await;
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in [("SOUL.md", 10), ("video.mp4", 9 << 20)] {
        zip.start_file(name, stored).unwrap();
        zip.write_all(&vec![b'a'; bytes]).unwrap();
    }
    let (archive, api) =
        (zip.finish().unwrap().into_inner(), world.api.with_header("idempotency-key", "1"));
    let first = api.post("/v1/imports?slug=big", archive.clone()).await.expect(201);
    assert_eq!(noted(&first, "skipped", "too_large"), ["video.mp4"]);
    assert_eq!(api.post("/v1/imports?slug=big", archive).await.expect(201), first);
    api.post("/v1/imports?slug=big", super::zip(&[("SOUL.md", "b")])).await.expect(422);
}
