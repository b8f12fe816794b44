//! What an imported history may not bring with it.

use serde_json::json;
use soulkeep_testkit::temp_dir;

use super::*;

#[tokio::test]
async fn credentials_links_and_large_files_are_taken_out_of_every_commit() {
    let (world, dir) = (World::start().await, temp_dir());
    let repo = dir.path();
    lay(repo, &[("SOUL.md", "One.")]);
    let clean = commit(repo, "Clean").await;
    lay(
        repo,
        &[
            ("a/.env", SECRET),
            ("sessions/1.jsonl", SECRET),
            ("big.md", &"a".repeat((1 << 20) + 1)),
            ("SOUL.md", ATTACK),
        ],
    );
    std::os::unix::fs::symlink("SOUL.md", repo.join("link")).unwrap();
    commit(repo, "Careless").await;
    git(repo, &["rm", "-r", "a", "sessions", "big.md", "link"]).await;
    lay(repo, &[("SOUL.md", "Three.")]);
    commit(repo, "Tidy").await;
    git(repo, &["checkout", "-b", "side", &clean]).await;
    lay(repo, &[("side.md", "Side.")]);
    let side = commit(repo, "Side").await;
    git(repo, &["merge", "-", "--message", "Merge"]).await;
    git(repo, &["gc", "--quiet"]).await;
    lay(repo, &[(".git/hooks/post-checkout", SECRET)]);

    let (bot, answer) = world.import("slug=a", tar_of(repo)).await;
    assert_eq!(
        noted(&answer, "skipped", "history_rewritten"),
        ["a/.env", "big.md", "link", "sessions/"]
    );
    let commits = bot.get("/commits").await;
    assert_eq!(column(&commits, "message"), ["Merge", "Tidy", "Careless", "Side", "Clean"]);
    let ids = column(&commits, "id");
    assert_eq!(ids[3..], [side, clean]);
    assert_eq!(git(&bot.root, &["ls-tree", "-r", "--name-only", &ids[2]]).await, "SOUL.md\n");
    assert!(!bot.root.join(".git/hooks").exists());
    bot.assert_sound().await;

    assert!(bot.post("/restore", json!({"rev": ids[2]})).await.status < 300);
    assert_eq!(bot.read("SOUL.md").await, ATTACK);
    assert!(!bot.owners_prompt().await.contains(ATTACK));
}

#[tokio::test]
async fn a_shallow_clone_keeps_the_commits_that_it_has() {
    let (world, dir) = (World::start().await, temp_dir());
    let full = dir.path().join("full");
    for soul in ["One", "Two", "Three"] {
        lay(&full, &[("SOUL.md", soul)]);
        commit(&full, soul).await;
    }
    git(&dir, &["clone", "--depth=2", &format!("file://{}", full.display()), "shallow"]).await;
    let (bot, answer) = world.import("slug=a", tar_of(&dir.path().join("shallow"))).await;
    assert_eq!(column(&bot.get("/commits").await, "message"), ["Three", "Two"]);
    assert_eq!(noted(&answer, "skipped", "history_rewritten").len(), 1);
    bot.assert_sound().await;
}

#[tokio::test]
async fn a_damaged_or_explosive_history_is_refused() {
    let (world, dir) = (World::start().await, temp_dir());
    let with_bundle =
        |bundle: &[u8]| zip(&[("SOUL.md", &b"Hi."[..]), (".soulkeep/history.bundle", bundle)]);
    let sound =
        unzip(&world.bot.export("history=true").await).remove(".soulkeep/history.bundle").unwrap();
    let mut flipped = sound.clone();
    *flipped.last_mut().unwrap() ^= 1;
    let head = format!("# v2 git bundle\n{} HEAD\n\n", "1".repeat(40));
    let pack_at = sound.windows(4).position(|word| word == b"PACK").unwrap();
    let headless = [head.as_bytes(), &sound[pack_at..]].concat();
    for bundle in [&b"no bundle"[..], &sound[..sound.len() - 40], &flipped, &headless] {
        assert_eq!(
            world.try_import("slug=a", with_bundle(bundle)).await.expect(422)["code"],
            "bad_history"
        );
    }

    // One delta of six bytes, which says that it makes 32 GiB.
    let mut delta = flate2::write::ZlibEncoder::new(Vec::new(), Compression::fast());
    delta.write_all(&[1, 0xff, 0xff, 0xff, 0xff, 0x7f]).unwrap();
    let bomb =
        [head.as_bytes(), b"PACK\0\0\0\x02\0\0\0\x01\x76", &[1; 20], &delta.finish().unwrap()]
            .concat();
    assert_eq!(
        world.try_import("slug=a", with_bundle(&bomb)).await.expect(413)["code"],
        "history_too_large"
    );

    // Nine small trees that name a billion files.
    lay(dir.path(), &[("SOUL.md", "Hi.")]);
    commit(dir.path(), "One").await;
    let (mut id, mut mode) = (git(&dir, &["rev-parse", "HEAD:SOUL.md"]).await, "100644");
    for _ in 0..9 {
        let raw: Vec<u8> =
            (0..20).map(|at| u8::from_str_radix(&id[at * 2..][..2], 16).unwrap()).collect();
        let tree: Vec<u8> = (0..10)
            .flat_map(|name| [format!("{mode} {name}\0").as_bytes(), &raw].concat())
            .collect();
        fs::write(dir.path().join("tree"), tree).unwrap();
        (id, mode) = (git(&dir, &["hash-object", "-w", "-t", "tree", "tree"]).await, "40000");
    }
    let bomb = git(&dir, &["commit-tree", id.trim(), "-m", "Bomb"]).await;
    git(&dir, &["update-ref", "HEAD", bomb.trim()]).await;
    assert_eq!(
        world.try_import("slug=a", tar_of(dir.path())).await.expect(413)["code"],
        "history_too_large"
    );
    world.assert_nothing_arrived().await;
}
