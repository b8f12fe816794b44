//! Whatever a session does, it cannot tell whether the files that it has no right to exist.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::tests::Fixture;
use crate::access::{Activity, Audience, Rights};
use crate::names::PersonId;
use crate::prompt;
use crate::settings::{EditPolicy, MemoryScope, Settings};
use crate::tree::Tree;

const SHARED: [&str; 4] = ["SOUL.md", "MEMORY.md", "people/bob.md", "skills/a/SKILL.md"];

/// Each with its only reader, stated apart from the code under test.
const PRIVATE: [(&str, &str); 9] = [
    ("USER.md", "owner"),
    ("user.md", "owner"),
    ("USER.conflict-1a2b3c4d.md", "owner"),
    ("private/owner/diary.md", "owner"),
    ("private/ann/USER.md", "ann"),
    ("PRIVATE/ANN/user.md", "ann"),
    ("private/caf\u{e9}/notes/a.md", "caf\u{e9}"),
    ("private/小王/USER.conflict-1a2b3c4d.md", "小王"),
    ("private/stray.md", ""),
];

fn path() -> impl Strategy<Value = String> {
    let other = [
        "",
        ".",
        "private",
        "private/",
        "Private/ann",
        "private/cafe\u{301}/notes",
        "private/ann/../小王",
        "USER.md/x",
        "u\u{17f}er.md",
        "new.md",
        "private/ann/new.md",
        "private/stray.md/x",
    ];
    let all =
        SHARED.into_iter().chain(PRIVATE.map(|(path, _)| path)).chain(other).collect::<Vec<_>>();
    (select(all), any::<bool>())
        .prop_map(|(path, shout)| if shout { path.to_uppercase() } else { path.to_owned() })
}

fn call() -> impl Strategy<Value = (&'static str, Value)> {
    let names = vec![
        "memory",
        "read_file",
        "list_files",
        "write_file",
        "edit_file",
        "move_file",
        "delete_file",
    ];
    (select(names), path(), path(), select(vec!["add", "replace", "remove"]), select(vec!["memory", "user"])).prop_map(|(name, path, to, action, target)| {
        (name, json!({"path": path, "from": path, "to": to, "action": action, "target": target, "content": "new", "old_text": "text", "new_text": "new"}))
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn hidden_files_make_no_difference(
        who in select(vec!["owner", "Owner", "ann", "Ann", "caf\u{e9}", "cafe\u{301}", "小王", "(group)", "(anonymous)"]),
        private in subsequence(PRIVATE.to_vec(), 1..=PRIVATE.len()),
        memory_scope in select(vec![MemoryScope::Personal, MemoryScope::Team]),
        calls in prop::collection::vec(call(), 1..12),
    ) {
        let audience = match who {
            "(group)" => Audience::Group,
            "(anonymous)" => Audience::Anonymous,
            id => Audience::Person(PersonId::parse(id).unwrap()),
        };
        let settings = Settings { memory_scope, soul_edits: EditPolicy::Allow, ..Settings::default() };
        let rights = Rights::new(audience, Activity::Conversation, &settings);
        let [mut full, mut bare] = [true, false].map(|with_hidden| {
            let kept = private.iter().filter(|(_, reader)| with_hidden || *reader == who).map(|(path, _)| *path);
            let files: Vec<_> = SHARED.into_iter().chain(kept).map(|path| (path, "- text")).collect();
            Fixture { tree: Tree::of(&files), rights: rights.clone(), reads: Default::default() }
        });

        let seen = |fixture: &Fixture| {
            let changed: Vec<_> = fixture.tree.entries().map(|entry| prompt::News { path: entry.path.clone(), existed: true, exists: true }).collect();
            (prompt::tests::snapshot_for(&fixture.tree, &rights, &settings), prompt::notices(&rights, &changed))
        };
        prop_assert_eq!(seen(&full), seen(&bare));
        for (name, arguments) in calls {
            prop_assert_eq!(full.call(name, arguments.clone()), bare.call(name, arguments));
        }
        for (path, _) in private.iter().filter(|(_, reader)| *reader != who) {
            prop_assert_eq!(full.text(path), "- text");
        }
    }
}
