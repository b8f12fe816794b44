//! What lies in the folder without being part of the memory.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use soulkeep_core::quota;

use crate::support::{NOTES, Report, SOUL, Server, change, conflict_copy};

const MARKED: &str = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n";

#[test]
fn litter_and_ignored_files_are_passed_over() {
    let server = Server::new();
    server.save(".gitignore", "*.log\n!keep.log\n/build/\n");
    server.save("sub/.gitignore", "/local.md\n!sub.log\n");
    for name in [".SOUL.md.swp", "SOUL.md~", "#SOUL.md#", "4913", "a/.DS_Store", "._a", "x.tmp"] {
        server.save(name, "litter");
    }
    symlink("ada@host.1", server.at(".#SOUL.md")).unwrap();
    for name in ["a.log", "keep.log", "build/keep.log", "local.md", "sub/local.md", "sub/sub.log"] {
        server.save(name, name);
    }
    assert_eq!(server.sync(), Report::default());
    let kept = [".gitignore", "MEMORY.md", "SOUL.md", "keep.log", "local.md", "sub/.gitignore"];
    assert_eq!(server.paths(), [&kept[..], &["sub/sub.log"]].concat());
    server.assert_settled();
}

#[test]
fn a_tracked_file_stays_tracked_whatever_its_name() {
    let server = Server::new();
    server.write(".gitignore", "build/\n");
    server.save("draft.bak", "was ignored");
    for path in ["draft.tmp", "build/out.md", "draft.bak"] {
        server.write(path, "stored");
    }
    server.save("draft.tmp", "edited");
    server.save("build/out.md", "edited");
    server.save("build/other.md", "ignored");
    assert_eq!(server.sync().events, ["conflict draft.bak"]);
    assert_eq!(server.stored("draft.tmp").unwrap(), "edited");
    assert_eq!(server.stored("build/out.md").unwrap(), "edited");
    assert_eq!(server.stored("build/other.md"), None);
    assert!(server.stored(&conflict_copy("draft", "was ignored", ".bak")).is_some());
    server.assert_settled();
}

#[test]
fn links_are_neither_read_nor_written_through() {
    let server = Server::new();
    server.write("people/ada.md", "Ada");
    let outside = server.home.path().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("ada.md"), "Ada").unwrap();
    server.remove("people");
    server.remove("SOUL.md");
    symlink(&outside, server.at("people")).unwrap();
    symlink(outside.join("ada.md"), server.at("SOUL.md")).unwrap();
    assert!(Command::new("mkfifo").arg(server.at(".gitignore")).status().unwrap().success());

    let expected = ["not_a_file .gitignore", "not_a_file SOUL.md", "not_a_file people"];
    assert_eq!(server.sync().standing, expected);
    assert_eq!(server.stored("SOUL.md").unwrap(), SOUL);
    assert_eq!(server.stored("people/ada.md").unwrap(), "Ada");

    server.apply(&["SOUL.md", "people/ada.md", "people/new/bo.md"].map(|p| change(p, Some("new"))));
    assert!(server.sync().standing.contains(&"not_written people/new/bo.md".into()));
    server.apply(&[change("people/ada.md", None)]);
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(outside.join("ada.md")).unwrap(), "Ada");
    assert!(server.at("SOUL.md").is_symlink());

    ["SOUL.md", "people", ".gitignore"].into_iter().for_each(|path| server.remove(path));
    server.sync();
    assert_eq!(server.paths(), ["MEMORY.md", "SOUL.md", "people/new/bo.md"]);
    server.assert_settled();
}

#[test]
fn oversized_marked_and_misnamed_files_stay_as_they_are() {
    let server = Server::new();
    let large = "x".repeat(quota::FILE_BYTES + 1);
    server.save("MEMORY.md", &large);
    server.save("SOUL.md", MARKED);
    server.save("a\\b.md", "text");
    server.save("sub/.git/HEAD", "text");
    let expected = [
        "file_too_large MEMORY.md",
        "conflict_markers SOUL.md",
        "bad_name a\\b.md",
        "bad_name sub/.git",
    ];
    assert_eq!(server.sync().standing, expected);
    assert_eq!(server.commit_count(), 1);

    server.apply(&[change("MEMORY.md", None), change("SOUL.md", Some("new"))]);
    assert_eq!(server.sync().standing, expected);
    assert!(server.on_disk("MEMORY.md").unwrap() == large);
    assert_eq!(server.on_disk("SOUL.md").unwrap(), MARKED);
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_is_skipped() {
    use std::os::unix::ffi::OsStrExt;
    let server = Server::new();
    fs::write(server.dir().join(std::ffi::OsStr::from_bytes(b"\xb2\xe8.md")), "tea").unwrap();
    assert_eq!(server.sync().standing, ["bad_name \u{fffd}\u{fffd}.md"]);
}

#[test]
fn files_past_the_limits_wait_for_room() {
    let mut server = Server::new();
    server.limits.shared.files = 3;
    server.limits.shared.bytes = 100;
    server.save("a.md", "a");
    server.save("b.md", "b");
    server.save("SOUL.md", "x".repeat(60));
    assert_eq!(server.sync().standing, ["root_full b.md"]);
    server.save("SOUL.md", "x".repeat(99));
    assert_eq!(server.sync().standing, ["root_full SOUL.md", "root_full b.md"]);
    assert_eq!(server.stored("SOUL.md").unwrap().len(), 60);

    server.remove("MEMORY.md");
    server.remove("a.md");
    assert_eq!(server.sync(), Report::default());
    assert_eq!(server.paths(), ["SOUL.md", "b.md"]);
    server.assert_settled();
}

#[test]
fn a_flood_of_warnings_is_cut_short() {
    let mut server = Server::new();
    server.limits.shared.files = 2;
    (0..150).for_each(|n| server.save(&format!("{n}.md"), "x"));
    let standing = server.sync().standing;
    assert_eq!((standing.len(), standing[100].as_str()), (101, "more_warnings"));
}

#[test]
fn a_hand_made_commit_cannot_bring_what_is_skipped() {
    let mut server = Server::new();
    server.limits.shared.files = 3;
    let large = "x".repeat(quota::FILE_BYTES + 1);
    server.save("MEMORY.md", &large);
    server.save("SOUL.md", MARKED);
    for name in ["a.md", "b.md", "c\\d.md"] {
        server.save(name, name);
    }
    symlink("a.md", server.at("link")).unwrap();
    let id = server.commit_by_hand("Add all sorts");

    let expected = [
        "file_too_large MEMORY.md",
        "conflict_markers SOUL.md",
        "root_full b.md",
        "bad_name c\\d.md",
        "not_a_file link",
    ];
    assert_eq!(server.sync().events, expected);
    assert_eq!(server.git(&["rev-parse", "HEAD~"]), id);
    assert_eq!(server.sync().standing, expected);
    assert_eq!(server.paths(), ["MEMORY.md", "SOUL.md", "a.md"]);
    assert_eq!(server.stored("MEMORY.md").unwrap(), NOTES);
    assert!(server.on_disk("MEMORY.md").unwrap() == large);
    assert!(server.at("b.md").exists() && server.at("link").is_symlink());
    server.replica().assert_settled();
}

#[test]
fn a_folder_of_litter_is_not_removed_for_a_file() {
    let server = Server::new();
    server.save("tea/.DS_Store", "litter");
    fs::create_dir_all(server.at("empty/inner")).unwrap();
    server.apply(&[change("tea", Some("1")), change("empty", Some("2"))]);
    assert_eq!(server.sync().standing, ["not_written tea"]);
    server.remove("tea/.DS_Store");
    server.sync();
    server.assert_settled();
}
