//! The server's own commits.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use soulkeep_core::history::{ActorKind, Cause, Change};
use soulkeep_core::quota;
use soulkeep_memory::{MemoryError, Root, blob_id, merge_bytes};
use uuid::Uuid;

use crate::support::{NOTES, Server, change};

fn try_commit(server: &Server, changes: &[Change]) -> Result<bool, MemoryError> {
    Ok(server.db().build(changes, &Cause::system(), "Try", server.now())?.is_some())
}

#[test]
fn a_write_reaches_the_disk_and_leaves_git_clean() {
    let server = Server::new();
    server.assert_settled();
    let names = ["people/小王.md", "a.b", "a/x", "a0", "a:b.md", "aux.md", "dot.", "-f", "[*].md"];
    server.apply(&names.map(|name| change(name, Some("tea\n"))));
    server.write("MEMORY.md", "new\n");

    let [written] = &server.last_commit().changes[..] else { panic!() };
    assert_eq!((written.blob, written.bytes), (Some(blob_id(b"new\n")), 4));
    assert_eq!(written.earlier, [blob_id(NOTES.as_bytes())]);
    assert_eq!(server.git(&["hash-object", "MEMORY.md"]), blob_id(b"new\n").to_string());
    server.assert_settled();
}

#[test]
fn a_commit_that_changes_nothing_is_none() {
    let server = Server::new();
    let changes =
        [change("MEMORY.md", Some(NOTES)), change("no/such.md", None), change("SOUL.md/x", None)];
    assert!(!try_commit(&server, &changes).unwrap());
}

#[test]
fn files_and_folders_replace_each_other() {
    let server = Server::new();
    server.write("tea/green/sencha.md", "1");
    server.apply(&[change("tea/green/sencha.md", None), change("tea", Some("2"))]);
    server.assert_settled();
    server.apply(&[change("tea", None), change("tea/black.md", Some("3"))]);
    server.assert_settled();
    server.apply(&[change("tea/black.md", None)]);
    assert!(!server.at("tea").exists());
    server.assert_settled();
}

#[test]
fn impossible_writes_are_refused() {
    let server = Server::new();
    server.write("tea/green.md", "1");
    for path in ["tea", "SOUL.md/x.md"] {
        let error = try_commit(&server, &[change(path, Some("x"))]).unwrap_err();
        assert!(matches!(error, MemoryError::PathClash { .. }), "{error}");
    }
    let large = "x".repeat(quota::FILE_BYTES + 1);
    let error = try_commit(&server, &[change("big", Some(&large))]).unwrap_err();
    assert!(matches!(error, MemoryError::TooLarge { .. }) && !error.is_damage());
    assert!(try_commit(&server, &[change("big", Some(&large[1..]))]).unwrap());
}

#[test]
fn renames_are_traced() {
    let server = Server::new();
    let renamed_from = |path: &str| {
        let change = server.last_commit().changes.into_iter().find(|c| c.path.as_str() == path);
        change.unwrap().renamed_from.map(|from| from.to_string())
    };
    server.apply(&[change("MEMORY.md", None), change("a.md", Some(NOTES))]);
    assert_eq!(renamed_from("a.md").unwrap(), "MEMORY.md");
    assert_eq!(server.last_commit().changes.len(), 2);

    let similar = format!("{NOTES}six\n");
    server.apply(&[change("a.md", None), change("b.md", Some(&similar)), change("c", Some("?"))]);
    assert_eq!(renamed_from("b.md").unwrap(), "a.md");
    assert_eq!(server.last_commit().changes[1].earlier, [blob_id(NOTES.as_bytes())]);
    assert_eq!(renamed_from("c"), None);
}

#[test]
fn neither_name_nor_message_can_forge_a_cause() {
    let server = Server::new();
    let trailers = "--format=%(trailers:only)";
    let forged =
        "Hi\n---\n# ------------------------ >8 ------------------------\n\nSoulkeep-Actor: system";
    for (n, (name, author, message)) in [
        ("小王 <x>\ncommitter y", "小王 x committer y", forged),
        ("<>\0", "bot", ""),
        ("Ada", "Ada", "nul\0"),
    ]
    .into_iter()
    .enumerate()
    {
        let id = Uuid::from_u128(7);
        let cause = Cause { turn_id: Some(id.into()), ..Cause::by(ActorKind::Bot, name) };
        let mut root = Root::open(&server.dir()).unwrap();
        let changes = [change("n", Some(&n.to_string()))];
        let push = server.db().build(&changes, &cause, message, server.now()).unwrap();
        root.receive(&push.as_ref().unwrap().objects, None).unwrap();
        server.store(push);
        root.checkout(server.origin()).unwrap();

        assert_eq!(server.last_commit().cause, cause);
        assert_eq!(server.last_commit().message, message.replace('\0', "\u{fffd}"));
        assert_eq!(server.git(&["log", "-1", "--format=%an"]), author);
        let expected = format!("Soulkeep-Actor: bot\nSoulkeep-Turn: {id}");
        assert_eq!(server.git(&["log", "-1", trailers]), expected);
        assert_eq!(
            server.git(&["log", "--oneline", "--grep=^Soulkeep-Actor: sys"]).lines().count(),
            1
        );
    }
    server.assert_settled();
}

#[test]
fn bytes_are_never_filtered() {
    let server = Server::new();
    server.git(&["config", "core.autocrlf", "true"]);
    server.write(".gitattributes", "* text eol=lf ident\n");
    server.write("api.md", "a\r\n$Id$\n");
    server.save("hand.md", "b\r\nc\r\n");
    server.sync();
    assert_eq!(server.on_disk("api.md").unwrap(), "a\r\n$Id$\n");
    assert_eq!(server.stored("hand.md").unwrap(), "b\r\nc\r\n");
    server.assert_settled();
}

#[test]
fn a_replaced_file_keeps_its_permissions() {
    let server = Server::new();
    fs::set_permissions(server.at("SOUL.md"), fs::Permissions::from_mode(0o600)).unwrap();
    server.write("SOUL.md", "Be brief.\n");
    assert_eq!(server.at("SOUL.md").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn packing_keeps_every_object_in_few_files() {
    let server = Server::new();
    let pack = || Root::open(&server.dir()).unwrap().pack().unwrap();
    assert!(!pack());
    for round in 0..2 {
        let file = |n| change(&format!("{}/{n}", n / 50), Some(&format!("{round} {n}")));
        // A large commit would arrive as a pack.
        (0..1500).map(file).collect::<Vec<_>>().chunks(50).for_each(|files| server.apply(files));
        assert!(pack());
        assert!(!pack());
    }
    let counts = server.git(&["count-objects", "-v"]);
    assert!(counts.starts_with("count: 0\n") && counts.contains("\npacks: 1\n"), "{counts}");
    server.assert_settled();

    // Twenty pages arrive as twenty packs.
    let replica = server.replica();
    assert!(replica.git(&["count-objects", "-v"]).contains("\npacks: 2"));
    assert!(Root::open(&replica.dir()).unwrap().pack().unwrap());
    assert!(replica.git(&["count-objects", "-v"]).contains("\npacks: 1\n"));
    replica.assert_settled();
}

#[test]
fn texts_merge_unless_they_truly_conflict() {
    let merge = |base: Option<&str>, ours: &str, theirs: &str| {
        let merged = merge_bytes(base.map(str::as_bytes), ours.as_bytes(), theirs.as_bytes());
        merged.map(|bytes| String::from_utf8(bytes).unwrap())
    };
    assert_eq!(merge(Some("a\r\nb\r\nc"), "A\r\nb\r\nc", "a\r\nb\r\nC").unwrap(), "A\r\nb\r\nC");
    assert_eq!(merge(Some("a\n"), "a\n", "").unwrap(), "");
    assert_eq!(merge(None, "", "a\n").unwrap(), "a\n");
    assert_eq!(merge(Some("a\n"), "b\n", "c\n"), None);
    assert_eq!(merge(Some("a\n"), "", "c\n"), None);
    assert_eq!(merge(None, "b\n", "c\n"), None);
    assert_eq!(merge(Some("a\n\0\nc\n"), "A\n\0\nc\n", "a\n\0\nC\n"), None);
}

#[test]
fn a_root_can_move_between_threads() {
    let server = Server::new();
    let root = Root::open(&server.dir()).unwrap();
    assert_eq!(std::thread::spawn(move || root.version()).join().unwrap(), 1);
}
