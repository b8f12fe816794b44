//! Archives that are broken, or built to do harm.

use super::*;

/// A header with any name and any size, which the tar crate would refuse to write.
fn tar_header(name: &str, kind: tar::EntryType, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

/// A zip of one file whose headers state `size`.
fn zip_stating(size: u32) -> Vec<u8> {
    let mut archive = zip(&[("SOUL.md", "a".repeat(5000))]);
    let directory = archive.windows(4).position(|mark| mark == b"PK\x01\x02").unwrap();
    for at in [22, directory + 24] {
        archive[at..at + 4].copy_from_slice(&size.to_le_bytes());
    }
    archive
}

#[tokio::test]
async fn an_archive_that_escapes_explodes_or_is_broken_is_refused() {
    let world = World::with(|server| server.env("SOULKEEP_MAX_ROOT_FILES", "3")).await;
    let refused = async |archive, status, code: &str| {
        assert_eq!(world.try_import("slug=a", archive).await.expect(status)["code"], code);
    };
    let file = |name: &str, size| tar_header(name, tar::EntryType::Regular, size);
    for name in ["../x.md", "a/../../x.md", "/x.md", "..\\x.md", "C:\\x.md"] {
        refused(zip(&[("SOUL.md", ""), (name, "")]), 422, "unsafe_archive").await;
        refused(gzip(&[file("SOUL.md", 0), file(name, 0)].concat()), 422, "unsafe_archive").await;
    }

    // Neither has the bytes that it states, so the refusal came before they were read.
    refused(zip_stating(1 << 30), 413, "archive_too_large").await;
    refused(gzip(&file("SOUL.md", 1 << 40)), 413, "archive_too_large").await;
    refused(zip_stating(10), 422, "bad_archive").await;
    refused(gzip(&file("a", 0).repeat(1000)).repeat(501), 413, "archive_too_large").await;
    let endless_name = gzip(&tar_header("name", tar::EntryType::GNULongName, 1 << 40));
    refused([endless_name, gzip(&vec![0; 1 << 20]).repeat(257)].concat(), 413, "archive_too_large")
        .await;
    refused(zip(&["SOUL.md", "a", "b", "c"].map(|name| (name, ""))), 413, "memory_root_full").await;

    let (zipped, tarred) =
        (zip(&[("SOUL.md", "Hi.")]), gzip(&[file("SOUL.md", 0), vec![0; 1024]].concat()));
    for broken in [
        &b""[..],
        b"{}",
        &zipped[..zipped.len() - 30],
        &tarred[..tarred.len() - 4],
        &gzip(&[7; 600]),
    ] {
        refused(broken.to_vec(), 422, "bad_archive").await;
    }
    refused(zip(&[("holiday.jpg", "")]), 422, "invalid_value").await;
    world.assert_nothing_arrived().await;
}

#[tokio::test]
async fn links_and_names_that_no_disk_can_hold_are_skipped() {
    let world = World::start().await;
    let names = [
        "SOUL.md",
        "soul.md",
        "a",
        "a/b.md",
        "a.md",
        ".GIT/config",
        "x/.git/hooks/y",
        "bell\u{7}.md",
    ];
    let mut archive =
        zip::ZipWriter::new_append(Cursor::new(zip(&names.map(|name| (name, name))))).unwrap();
    archive.add_symlink("MEMORY.md", "SOUL.md", SimpleFileOptions::default()).unwrap();
    let (bot, answer) = world.import("slug=a", archive.finish().unwrap().into_inner()).await;
    assert_eq!(bot.sorted_paths().await, ["SOUL.md", "a", "a.md"]);
    assert_eq!(noted(&answer, "skipped", "link"), ["MEMORY.md"]);
    assert_eq!(noted(&answer, "skipped", "clash"), ["a/b.md", "soul.md"]);
    assert_eq!(noted(&answer, "skipped", "bad_name"), [".GIT/", "bell\u{fffd}.md", "x/.git/"]);
    bot.assert_sound().await;

    use tar::EntryType::{Fifo, Link, Regular};
    let entries = [("SOUL.md", Regular), ("hard", Link), ("pipe", Fifo)];
    let archive = gzip(&entries.map(|(name, kind)| tar_header(name, kind, 0)).concat());
    assert_eq!(
        noted(&world.import("slug=b", archive).await.1, "skipped", "link"),
        ["hard", "pipe"]
    );
}
