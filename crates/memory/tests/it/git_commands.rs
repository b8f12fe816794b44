//! What people do with the git command.

use std::fs::File;
use std::time::{Duration, SystemTime};

use soulkeep_core::history::{ActorKind, Cause};

use crate::support::{NOTES, Report, SOUL, Server, change, conflict_copy};

#[test]
fn commits_are_adopted_with_their_id_and_author() {
    let server = Server::new();
    server.save("a.md", "first");
    let first = server.commit_by_hand("Add a\n\nSoulkeep-Actor: bot");
    server.git(&["mv", "a.md", "b.md"]);
    server.git(&["update-index", "--chmod=+x", "SOUL.md"]);
    let second = server.commit_by_hand("Move a");
    assert_eq!(server.sync(), Report::default());

    let commits = server.db().commits.clone();
    assert_eq!([commits[1].id.to_string(), commits[2].id.to_string()], [first, second]);
    assert_eq!(commits[1].cause, Cause::by(ActorKind::Host, "Ada"));
    assert_eq!(commits[2].message, "Move a");
    assert_eq!(commits[2].changes[1].renamed_from.as_ref().unwrap().as_str(), "a.md");
    assert_eq!(commits.len(), 3);
    server.assert_settled();
}

#[test]
fn edits_after_a_commit_follow_it() {
    let server = Server::new();
    server.save("SOUL.md", "committed\n");
    server.save("MEMORY.md", "committed\n");
    server.save("brief.md", "committed\n");
    server.commit_by_hand("Edit");
    server.save("SOUL.md", SOUL);
    server.save("MEMORY.md", "edited\n");
    server.remove("brief.md");
    assert_eq!(server.sync(), Report::default());
    assert_eq!(server.paths(), ["MEMORY.md", "SOUL.md"]);
    assert_eq!(server.stored("SOUL.md").unwrap(), SOUL);
    assert_eq!(server.stored("MEMORY.md").unwrap(), "edited\n");
    server.assert_settled();
}

#[test]
fn commits_are_merged_when_the_origin_has_moved() {
    let server = Server::new();
    let (ours, theirs) = (NOTES.replace("one", "ONE"), NOTES.replace("five", "FIVE"));
    let changes = [("MEMORY.md", ours.as_str()), ("SOUL.md", "stored\n"), ("a.md", "a")];
    server.replica().apply(&changes.map(|(path, text)| change(path, Some(text))));
    server.save("MEMORY.md", theirs);
    server.save("SOUL.md", "by hand\n");
    server.save("b.md", "b");
    let id = server.commit_by_hand("Edit");

    assert_eq!(server.sync().events, ["conflict SOUL.md"]);
    assert_eq!(server.git(&["rev-parse", "HEAD^2"]), id);
    assert_eq!(server.stored("MEMORY.md").unwrap(), "ONE\ntwo\nthree\nfour\nFIVE\n");
    let changes = server.last_commit().changes;
    let changed: Vec<_> = changes.iter().map(|c| (c.path.to_string(), c.earlier.len())).collect();
    assert_eq!(changed, [("MEMORY.md".into(), 2), (conflict_copy("SOUL", "by hand\n", ".md"), 0)]);
    server.assert_settled();
}

#[test]
fn a_clock_that_ran_backwards_does_not_repeat_commits() {
    let server = Server::new();
    server.write("a.md", "a");
    let replica = server.replica();
    server.clock.set(1000);
    (0..40).for_each(|n| replica.write("n", &n.to_string()));
    server.commit_by_hand("Nothing");
    server.sync();
    assert_eq!(server.commit_count(), 44);
}

#[test]
fn a_commit_between_capture_and_checkout_is_kept() {
    let server = Server::new();
    let (mut root, push) = server.commit(&[change("a.md", Some("a"))]);
    server.store(push);
    server.save("b.md", "b");
    let id = server.commit_by_hand("Add b");
    root.checkout(server.origin()).unwrap();
    server.sync();
    assert_eq!(server.git(&["rev-parse", "HEAD^2"]), id);
    server.assert_settled();
}

#[test]
fn committing_a_file_that_missed_a_checkout_undoes_nothing() {
    let server = Server::new();
    let (mut root, push) = server.commit(&[change("MEMORY.md", Some(&format!("zero\n{NOTES}")))]);
    server.store(push);
    server.save("MEMORY.md", format!("{NOTES}six\n"));
    root.checkout(server.origin()).unwrap();
    server.commit_by_hand("Add six");
    assert_eq!(server.sync(), Report::default());
    assert_eq!(server.stored("MEMORY.md").unwrap(), format!("zero\n{NOTES}six\n"));
    server.assert_settled();
}

#[test]
fn a_reset_undoes_nothing() {
    for mode in ["--hard", "--mixed", "--soft"] {
        let server = Server::new();
        server.write("old.md", "old");
        let changes = [("MEMORY.md", Some("newer\n")), ("new.md", Some("new")), ("old.md", None)];
        server.apply(&changes.map(|(path, text)| change(path, text)));
        server.git(&["reset", mode, "HEAD~"]);
        server.save("SOUL.md", "edited\n");

        assert_eq!(server.sync().events, ["branch_reset"], "{mode}");
        assert_eq!(server.paths(), ["MEMORY.md", "SOUL.md", "new.md"]);
        assert_eq!(server.stored("MEMORY.md").unwrap(), "newer\n");
        assert_eq!(server.stored("SOUL.md").unwrap(), "edited\n");
        server.assert_settled();
    }
}

#[test]
fn an_amended_commit_joins_the_one_it_replaced() {
    let server = Server::new();
    server.write("a.md", "a");
    server.save("SOUL.md", "amended\n");
    server.git(&["commit", "--all", "--amend", "--no-edit"]);
    assert_eq!(server.sync().events, ["branch_reset"]);
    assert_eq!(server.stored("SOUL.md").unwrap(), "amended\n");
    assert_eq!(server.commit_count(), 4);
    server.assert_settled();
}

#[test]
fn a_commit_that_was_not_stored_and_then_undone_keeps_its_text() {
    let server = Server::new();
    server.save("SOUL.md", "precious\n");
    server.commit_by_hand("Edit");
    assert!(server.capture().1.push.is_some());
    server.git(&["reset", "--soft", "HEAD~"]);
    server.sync();
    assert_eq!(server.stored("SOUL.md").unwrap(), "precious\n");
    server.assert_settled();
}

#[test]
fn another_branch_is_left_alone() {
    let server = Server::new();
    server.git(&["switch", "--create", "idea"]);
    server.save("SOUL.md", "an idea\n");
    server.commit_by_hand("Try");
    server.write("MEMORY.md", "meanwhile\n");
    assert_eq!(server.sync().standing, ["other_branch"]);
    assert_eq!(server.stored("SOUL.md").unwrap(), SOUL);
    assert_eq!(server.git(&["status", "--porcelain"]), "");

    server.git(&["switch", "main"]);
    server.sync();
    server.assert_settled();
    server.git(&["merge", "idea"]);
    assert_eq!(server.sync(), Report::default());
    assert_eq!(server.stored("SOUL.md").unwrap(), "an idea\n");
    assert_eq!(server.last_commit().changes, []);
    server.assert_settled();
}

#[test]
fn a_detached_head_loses_nothing() {
    let server = Server::new();
    server.write("MEMORY.md", "newer\n");
    server.git(&["switch", "--detach", "HEAD~"]);
    assert_eq!(server.sync().standing, ["detached_head"]);
    server.save("a.md", "a");
    let id = server.commit_by_hand("Add a");
    server.write("b.md", "b");
    assert_eq!(server.stored("MEMORY.md").unwrap(), "newer\n");

    server.git(&["switch", "main"]);
    server.git(&["merge", &format!("detached-{}", &id[..8])]);
    assert_eq!(server.sync(), Report::default());
    assert_eq!(server.paths(), ["MEMORY.md", "SOUL.md", "a.md", "b.md"]);
    server.assert_settled();
}

#[test]
fn an_operation_in_progress_is_never_captured() {
    for start in [&["merge", "idea"][..], &["rebase", "idea"], &["merge", "--squash", "idea"]] {
        let server = Server::new();
        server.git(&["switch", "--create", "idea"]);
        server.save("SOUL.md", "an idea\n");
        server.commit_by_hand("Try");
        server.git(&["switch", "main"]);
        server.write("SOUL.md", "stored\n");
        assert!(!server.try_git(start).status.success());

        server.write("MEMORY.md", "meanwhile\n");
        assert_eq!(server.sync().standing, ["git_in_progress"], "{start:?}");
        assert!(server.on_disk("SOUL.md").unwrap().starts_with("<<<<<<<"));
        assert!(!server.db().blobs().any(|blob| blob.starts_with(b"<<<<<<<")));

        server.save("SOUL.md", "resolved\n");
        server.commit_by_hand("Resolve");
        server.try_git(&["rebase", "--continue"]);
        server.sync();
        assert!(server.db().blobs().any(|blob| blob == b"resolved\n"));
        assert_eq!(server.stored("MEMORY.md").unwrap(), "meanwhile\n");
        server.assert_settled();
    }
}

#[test]
fn a_stale_lock_is_reported_and_in_time_removed() {
    for name in [".git/index.lock", ".git/refs/heads/main.lock"] {
        let server = Server::new();
        let lock = File::create(server.at(name)).unwrap();
        lock.set_modified(SystemTime::now() - Duration::from_secs(5)).unwrap();
        server.save("SOUL.md", "edited\n");
        server.write("MEMORY.md", "meanwhile\n");
        assert_eq!(server.sync().standing, ["git_locked"]);

        lock.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
        assert_eq!(server.sync().events, ["lock_removed"]);
        assert_eq!(server.stored("SOUL.md").unwrap(), "edited\n");
        server.assert_settled();
    }
}

#[test]
fn housekeeping_changes_nothing() {
    let server = Server::new();
    server.write("a.md", "a");
    server.git(&["gc", "--prune=now"]);
    server.assert_settled();
    server.git(&["update-index", "--split-index"]);
    server.write("b.md", "b");
    server.assert_settled();
    server.git(&["update-ref", "-d", "refs/heads/main"]);
    server.sync();
    server.assert_settled();
    assert_eq!(server.commit_count(), 3);
}
