//! Clones that are missing, emptied or corrupt, and a database that was restored.

use std::fs;

use soulkeep_memory::{Root, blob_id};

use crate::support::{NOTES, Report, Server, change, conflict_copy};

const EDITED: &str = "Be kind.\nBe brief.\n";

fn object_file(id: impl ToString) -> String {
    let id = id.to_string();
    format!(".git/objects/{}/{}", &id[..2], &id[2..])
}

/// Object files are read-only.
fn replace(server: &Server, path: &str, bytes: &[u8]) {
    server.remove(path);
    server.save(path, bytes);
}

#[test]
fn a_missing_or_emptied_clone_deletes_nothing() {
    let server = Server::new();
    server.write(".gitignore", "*.log\n");
    fs::remove_dir_all(server.dir()).unwrap();
    assert_eq!(server.sync(), Report::default());
    server.assert_settled();

    server.remove("SOUL.md");
    server.remove("MEMORY.md");
    assert_eq!(server.sync().events, ["files_restored"]);
    server.assert_settled();

    server.save("SOUL.md", "");
    server.save("MEMORY.md", "");
    assert_eq!(server.sync().events, ["files_restored"]);
    server.assert_settled();
    assert_eq!(server.commit_count(), 2);
}

#[test]
fn old_files_beside_a_lost_git_folder_undo_nothing() {
    let server = Server::new();
    server.apply(&["gone", "both", "missing", "torn"].map(|name| change(name, Some("1\n"))));
    let later = [("MEMORY.md", Some("newer\n")), ("gone", None), ("both", Some("2\n"))];
    server.replica().apply(&later.map(|(path, text)| change(path, text)));
    server.remove(".git");
    server.remove("missing");
    for (path, text) in [("torn", ""), ("both", "3\n"), ("SOUL.md", EDITED), ("new", "new\n")] {
        server.save(path, text);
    }

    assert_eq!(server.sync().events, ["clone_rebuilt", "conflict both"]);
    let copy = conflict_copy("both", "3\n", "");
    assert_eq!(server.paths(), ["MEMORY.md", "SOUL.md", "both", &copy, "missing", "new", "torn"]);
    assert_eq!(server.stored("MEMORY.md").unwrap(), "newer\n");
    assert_eq!(server.stored("SOUL.md").unwrap(), EDITED);
    assert_eq!(server.stored("torn").unwrap(), "1\n");
    server.assert_settled();
}

#[test]
fn a_new_file_beside_a_lost_git_folder_does_not_replace_its_namesake() {
    let server = Server::new();
    server.replica().write("a.md", "stored\n");
    server.save("a.md", "typed\n");
    server.remove(".git");
    assert_eq!(server.sync().events, ["clone_rebuilt", "conflict a.md"]);
    assert_eq!(server.stored("a.md").unwrap(), "stored\n");
}

#[test]
fn any_part_of_the_git_folder_may_be_lost_or_garbled() {
    let parts =
        ["", "/HEAD", "/config", "/index", "/objects", "/refs", "/refs/heads", "/refs/heads/main"];
    for part in parts.into_iter().chain(["/soulkeep", "/soulkeep/ledger.json"]) {
        for garbage in [None, Some(&b""[..]), Some(b"[\xff\0garbage")] {
            let server = Server::new();
            server.replica().write("MEMORY.md", "newer\n");
            server.save("SOUL.md", EDITED);
            let path = format!(".git{part}");
            server.remove(&path);
            garbage.inspect(|garbage| server.save(&path, garbage));

            server.sync();
            assert_eq!(server.stored("MEMORY.md").unwrap(), "newer\n", "{path}");
            assert_eq!(server.stored("SOUL.md").unwrap(), EDITED, "{path}");
            assert_eq!(server.commit_count(), 3, "{path}");
            server.assert_settled();
        }
    }
}

#[test]
fn a_corrupt_object_is_replaced_and_hand_made_work_is_kept() {
    for (object, keep) in [("HEAD", 0), ("HEAD", 30), ("HEAD^{tree}", 1), ("HEAD:MEMORY.md", 12)] {
        let server = Server::new();
        let path = object_file(server.git(&["rev-parse", object]));
        server.git(&["branch", "idea"]);
        server.save("MEMORY.md", "committed\n");
        let id = server.commit_by_hand("Edit");
        replace(&server, &path, &fs::read(server.at(&path)).unwrap()[..keep]);

        assert_eq!(server.sync().events, ["clone_rebuilt"], "{object}");
        assert_eq!(server.origin().head.to_string(), id);
        server.git(&["rev-parse", "idea"]);
        server.assert_settled();
    }
}

#[test]
fn a_corrupt_pack_is_replaced() {
    for extension in ["pack", "idx"] {
        let server = Server::new();
        server.git(&["gc"]);
        let packs = fs::read_dir(server.at(".git/objects/pack")).unwrap();
        let mut names = packs.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let name = names.find(|name| name.ends_with(extension)).unwrap();
        replace(&server, &format!(".git/objects/pack/{name}"), b"garbage");
        assert_eq!(server.sync().events, ["clone_rebuilt"]);
        server.assert_settled();
    }
}

#[test]
fn an_unreadable_hand_made_commit_is_taken_from_disk() {
    for object in ["HEAD", "HEAD:b.md"] {
        let server = Server::new();
        server.save("a.md", "a");
        server.commit_by_hand("Add a");
        server.save("b.md", "b");
        server.commit_by_hand("Add b");
        server.remove(&object_file(server.git(&["rev-parse", object])));

        assert_eq!(server.sync().events, ["clone_rebuilt", "commits_unreadable"]);
        assert_eq!(server.paths(), ["MEMORY.md", "SOUL.md", "a.md", "b.md"]);
        assert_eq!(server.db().commits[1].message == "Add a", object != "HEAD");
        server.assert_settled();
    }
}

#[test]
fn verifying_finds_damage_deep_in_history() {
    let server = Server::new();
    server.write("MEMORY.md", "newer\n");
    let verify = || Root::open(&server.dir()).unwrap().verify(server.origin());
    verify().unwrap();
    replace(&server, &object_file(blob_id(NOTES.as_bytes())), b"garbage");
    assert!(verify().unwrap_err().is_damage());
    assert_eq!(Root::rebuild(&server.dir()).unwrap().version(), 0);
    server.sync();
    server.assert_settled();
}

#[test]
fn a_rebuild_that_was_cut_short_is_resumed() {
    let server = Server::new();
    server.save("a.md", "a");
    let id = server.commit_by_hand("Add a");
    fs::rename(server.at(".git/objects"), server.at(".git/soulkeep/salvaging")).unwrap();
    server.sync();
    assert_eq!(server.origin().head.to_string(), id);
    server.assert_settled();
}

#[test]
fn a_restored_database_gets_back_what_the_clone_has() {
    // With enough writes after the restore, the versions no longer give it away.
    for writes_since in 0..4 {
        let server = Server::new();
        let backup = server.db().clone();
        server.write("MEMORY.md", "after the backup\n");
        server.write("a.md", "a");
        server.save("SOUL.md", EDITED);
        *server.db() = backup;
        let replica = server.replica();
        (0..writes_since).for_each(|n| replica.write(&format!("n{n}"), "n"));

        server.sync();
        assert_eq!(server.stored("MEMORY.md").unwrap(), "after the backup\n");
        assert_eq!(server.stored("SOUL.md").unwrap(), EDITED);
        assert_eq!(server.paths().len(), 3 + writes_since);
        server.assert_settled();
    }
}

#[test]
fn a_new_repository_made_by_hand_is_merged() {
    let server = Server::new();
    server.remove(".git");
    server.git(&["init", "--initial-branch=main"]);
    server.save("a.md", "a");
    server.commit_by_hand("Start again");
    server.sync();
    assert_eq!(server.paths(), ["MEMORY.md", "SOUL.md", "a.md"]);
    server.assert_settled();

    server.remove(".git");
    server.git(&["init", "--initial-branch=master"]);
    assert_eq!(server.sync().standing, [""; 0]);
    server.assert_settled();
}

#[test]
fn a_copy_made_of_hard_links_stays_as_it_was() {
    let server = Server::new();
    server.write("tea.md", "first");
    let copy = tempfile::tempdir().unwrap();
    let linked = |(n, name): (usize, &str)| {
        let link = copy.path().join(n.to_string());
        std::fs::hard_link(server.at(name), &link).unwrap();
        (std::fs::read(&link).unwrap(), link)
    };
    let names = ["tea.md", ".git/index", ".git/refs/heads/main", ".git/soulkeep/ledger.json"];
    let links: Vec<_> = names.into_iter().enumerate().map(linked).collect();
    for text in ["second", "third", "fourth"] {
        server.write("tea.md", text);
    }
    for (bytes, link) in links {
        assert_eq!(std::fs::read(link).unwrap(), bytes);
    }
    server.assert_settled();
}
