//! Two clones of one origin.

use soulkeep_memory::{MemoryError, Root};

use crate::support::{NOTES, Report, Server, change, conflict_copy};

fn pair() -> (Server, Server) {
    let here = Server::new();
    let there = here.replica();
    (here, there)
}

#[test]
fn a_clone_that_is_behind_undoes_nothing() {
    let (here, there) = pair();
    there.apply(&[change("SOUL.md", None), change("a/b.md", Some("b"))]);
    assert_eq!(here.sync(), Report::default());
    assert_eq!(here.commit_count(), 2);
    assert_eq!(here.on_disk("SOUL.md"), None);
    here.assert_settled();
}

#[test]
fn edits_to_different_lines_merge() {
    let (here, there) = pair();
    here.save("MEMORY.md", NOTES.replace("five", "FIVE"));
    there.write("MEMORY.md", &NOTES.replace("one", "ONE"));
    assert_eq!(here.sync(), Report::default());
    assert_eq!(here.stored("MEMORY.md").unwrap(), "ONE\ntwo\nthree\nfour\nFIVE\n");
    here.assert_settled();
}

#[test]
fn a_true_conflict_keeps_both_texts() {
    let (here, there) = pair();
    let long = format!("{}.md", "茶".repeat(84));
    for path in ["private/ada/USER.md", ".env", &long] {
        here.save(path, "from disk\n");
        there.write(path, "stored\n");
    }
    assert_eq!(here.sync().events.len(), 3);
    assert_eq!(here.stored("private/ada/USER.md").unwrap(), "stored\n");
    for (stem, extension) in [("private/ada/USER", ".md"), (".env", ""), (&"茶".repeat(78), ".md")]
    {
        let copy = conflict_copy(stem, "from disk\n", extension);
        assert_eq!(here.stored(&copy).unwrap(), "from disk\n");
    }
    here.assert_settled();
}

#[test]
fn a_deletion_gives_way_to_a_change() {
    let (here, there) = pair();
    here.remove("MEMORY.md");
    there.write("MEMORY.md", "newer\n");
    assert_eq!(here.sync().events, ["conflict MEMORY.md"]);
    assert_eq!(here.on_disk("MEMORY.md").unwrap(), "newer\n");
    here.assert_settled();
}

#[test]
fn a_file_and_a_folder_of_one_name_are_both_kept() {
    let (here, there) = pair();
    here.save("a", "file");
    here.save("b/x.md", "inner");
    there.apply(&[change("a/x.md", Some("1")), change("b", Some("2"))]);
    assert_eq!(here.sync().events, ["conflict a", "conflict b/x.md"]);
    assert!(here.stored(&conflict_copy("a", "file", "")).is_some());
    assert!(here.stored(&conflict_copy("b", "inner", "/x.md")).is_some());
    here.assert_settled();
}

#[test]
fn a_capture_that_loses_the_swap_is_made_again() {
    let (here, there) = pair();
    here.save("MEMORY.md", NOTES.replace("five", "FIVE"));
    let on = here.origin();
    let (_, capture) = here.capture();
    there.write("MEMORY.md", &NOTES.replace("one", "ONE"));
    assert!(!here.db().store(Some(on), capture.push.unwrap()));

    assert_eq!(here.sync(), Report::default());
    assert_eq!(here.commit_count(), 3);
    assert_eq!(here.stored("MEMORY.md").unwrap(), "ONE\ntwo\nthree\nfour\nFIVE\n");
    here.assert_settled();
}

#[test]
fn an_object_that_does_not_match_its_id_is_refused() {
    let server = Server::new();
    let mut objects = server.db().newer_than(0);
    objects[0].data.push(b'!');
    let mut root = Root::open(&server.home.path().join("other")).unwrap();
    assert!(matches!(root.receive(&objects, Some(1)), Err(MemoryError::BadObject(_))));
    assert_eq!(root.version(), 0);
}
