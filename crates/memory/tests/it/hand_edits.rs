//! Files saved, moved and deleted in the folder.

use std::fs;

use soulkeep_core::history::ActorKind;

use crate::support::{NOTES, Report, SOUL, Server, change, conflict_copy};

#[test]
fn a_burst_of_edits_is_one_host_commit() {
    let server = Server::new();
    server.write("old.md", "old\n");
    server.save("SOUL.md.new", "Be bold.\n");
    fs::rename(server.at("SOUL.md.new"), server.at("SOUL.md")).unwrap();
    server.save("people/小王.md", b"\xff\xfe\0binary");
    server.remove("old.md");
    assert_eq!(server.sync(), Report::default());

    assert_eq!(server.commit_count(), 3);
    assert_eq!(server.last_commit().cause.actor.kind, ActorKind::Host);
    assert_eq!(server.paths(), ["MEMORY.md", "SOUL.md", "people/小王.md"]);
    server.assert_settled();
}

#[test]
fn an_edit_of_the_same_size_is_seen_at_once() {
    let server = Server::new();
    for round in 0..20 {
        server.write("n", "aa");
        for text in [format!("{round:02}"), "zz".into()] {
            server.save("n", &text);
            server.sync();
            assert_eq!(server.stored("n").unwrap(), text);
        }
    }
}

#[test]
fn an_edit_just_before_a_write_is_its_own_commit() {
    let server = Server::new();
    server.save("MEMORY.md", format!("{NOTES}six\n"));
    server.write("SOUL.md", "Be bold.\n");
    let kinds: Vec<_> = server.db().commits.iter().map(|c| c.cause.actor.kind).collect();
    assert_eq!(kinds, [ActorKind::System, ActorKind::Host, ActorKind::Api]);
    server.assert_settled();
}

#[test]
fn one_file_may_be_emptied_or_deleted() {
    let server = Server::new();
    server.save("SOUL.md", "");
    server.sync();
    assert_eq!(server.stored("SOUL.md").unwrap(), "");
    server.remove("SOUL.md");
    server.sync();
    assert_eq!(server.paths(), ["MEMORY.md"]);
}

#[test]
fn moving_every_file_is_a_rename() {
    let server = Server::new();
    fs::create_dir(server.at("old")).unwrap();
    for name in ["SOUL.md", "MEMORY.md"] {
        fs::rename(server.at(name), server.at(&format!("old/{name}"))).unwrap();
    }
    server.sync();
    assert_eq!(server.paths(), ["old/MEMORY.md", "old/SOUL.md"]);
    let changes = server.last_commit().changes;
    assert_eq!(changes.iter().filter(|change| change.renamed_from.is_some()).count(), 2);
}

#[test]
fn files_and_folders_replace_each_other() {
    let server = Server::new();
    server.write("tea/green.md", "1");
    server.remove("tea");
    server.save("tea", "2");
    assert_eq!(server.sync(), Report::default());
    server.assert_settled();
    server.remove("tea");
    server.save("tea/black.md", "3");
    assert_eq!(server.sync(), Report::default());
    assert_eq!(server.paths(), ["MEMORY.md", "SOUL.md", "tea/black.md"]);
    server.assert_settled();
}

#[test]
fn decomposed_names_are_composed() {
    let server = Server::new();
    let (decomposed, composed) = ("cafe\u{301}/the\u{301}.md", "caf\u{e9}/th\u{e9}.md");
    for text in ["first", "saved again"] {
        server.save(decomposed, text);
        assert_eq!(server.sync(), Report::default());
        assert_eq!(server.paths(), ["MEMORY.md", "SOUL.md", composed]);
        assert_eq!(server.stored(composed).unwrap(), text);
        server.assert_settled();
    }
    server.save("a\u{301}.md", "committed");
    server.commit_by_hand("Add");
    server.sync();
    assert_eq!(server.stored("\u{e1}.md").unwrap(), "committed");
    server.assert_settled();
}

#[test]
fn a_save_between_capture_and_checkout_is_not_overwritten() {
    let server = Server::new();
    let changes = [
        change("MEMORY.md", Some(&NOTES.replace("one", "ONE"))),
        change("SOUL.md", None),
        change("new.md", Some("stored\n")),
    ];
    let (mut root, push) = server.commit(&changes);
    server.store(push);
    server.save("MEMORY.md", NOTES.replace("five", "FIVE"));
    server.save("SOUL.md", format!("{SOUL}Be bold.\n"));
    server.save("new.md", "typed\n");
    root.checkout(server.origin()).unwrap();
    assert_eq!(server.on_disk("new.md").unwrap(), "typed\n");

    assert_eq!(server.sync().events, ["conflict SOUL.md", "conflict new.md"]);
    assert_eq!(server.stored("MEMORY.md").unwrap(), "ONE\ntwo\nthree\nfour\nFIVE\n");
    assert_eq!(server.stored("new.md").unwrap(), "stored\n");
    assert!(server.stored(&conflict_copy("new", "typed\n", ".md")).is_some());
    assert!(server.stored(&conflict_copy("SOUL", "Be kind.\nBe bold.\n", ".md")).is_some());
    server.assert_settled();
}

#[test]
fn a_second_save_builds_on_the_first() {
    let server = Server::new();
    server.replica().write("MEMORY.md", &NOTES.replace("one", "ONE"));
    server.save("MEMORY.md", format!("{NOTES}six\n"));
    let (mut root, capture) = server.capture();
    server.store(capture.push);
    server.save("MEMORY.md", format!("{NOTES}six\nseven\n"));
    root.checkout(server.origin()).unwrap();

    assert_eq!(server.sync(), Report::default());
    assert_eq!(server.stored("MEMORY.md").unwrap(), "ONE\ntwo\nthree\nfour\nfive\nsix\nseven\n");
    server.assert_settled();
}
