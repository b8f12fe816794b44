use serde_json::{Value, json};

use super::*;
use crate::access::{Activity, Audience};
use crate::limits::CharLimit;
use crate::names::PersonId;
use crate::settings::Settings;

/// A session that applies what its tools decide.
pub struct Fixture {
    pub tree: Tree,
    pub rights: Rights,
    pub reads: Reads,
}

impl Fixture {
    fn new(person: &str, files: &[(&str, &str)]) -> Self {
        let audience = Audience::Person(PersonId::parse(person).unwrap());
        let rights = Rights::new(audience, Activity::Conversation, &Settings::default());
        Self { tree: Tree::of(files), rights, reads: Reads::default() }
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> Outcome {
        let workspace = Workspace {
            tree: &self.tree,
            rights: &self.rights,
            limits: &Limits { memory: CharLimit::try_from(500).unwrap(), ..Limits::default() },
            capacity: RootLimits::default(),
            reads: &self.reads,
            page_chars: 1000,
            screening: &Screening::default(),
            instruction_cap: 20_000,
            project: None,
        };
        let outcome = Call::parse(name, &arguments.to_string())
            .map_or_else(Outcome::refusal, |call| call.run(&workspace));
        for edit in outcome.edit.iter().filter(|edit| !edit.needs_review) {
            edit.changes.iter().for_each(|change| self.tree.apply(change));
        }
        self.reads.extend(outcome.reads.clone());
        outcome
    }

    fn memory(&mut self, action: &str, old_text: &str, content: &str) -> Outcome {
        self.call(
            "memory",
            json!({"action": action, "target": "memory", "old_text": old_text, "content": content}),
        )
    }

    pub fn text(&self, path: &str) -> &str {
        str::from_utf8(self.tree.content(&MemoryPath::parse(path).unwrap()).unwrap()).unwrap()
    }
}

#[test]
fn memory_lists_the_candidates_of_an_ambiguous_quote() {
    let mut fixture = Fixture::new("ann", &[("MEMORY.md", "- 喜欢绿茶\n- 不喝红茶\n- 养猫\n")]);
    let outcome = fixture.memory("remove", "茶", "");
    assert!(!outcome.ok && outcome.text.contains("喜欢绿茶") && outcome.text.contains("不喝红茶"));
    assert!(!outcome.text.contains("养猫"));
    assert!(fixture.memory("replace", "红茶", "也喝红茶").ok);
    assert_eq!(fixture.text("MEMORY.md"), "- 喜欢绿茶\n- 也喝红茶\n- 养猫\n");
}

#[test]
fn a_duplicate_add_changes_nothing() {
    let outcome =
        Fixture::new("ann", &[("MEMORY.md", "- likes tea\n")]).memory("add", "", " likes  tea ");
    assert!(outcome.ok && outcome.edit.is_none());
}

#[test]
fn a_full_memory_refuses_growth_but_may_shrink() {
    let long = "茶".repeat(600);
    let mut fixture =
        Fixture::new("ann", &[("MEMORY.md", &format!("- {long}\n- cats and dogs\n"))]);
    let refused = fixture.memory("add", "", "more");
    assert!(
        !refused.ok && refused.text.contains("cats and dogs") && refused.text.contains("618/500")
    );
    assert!(!fixture.memory("replace", "cats", "cats, dogs and fish").ok);
    assert!(fixture.memory("replace", "cats", "pets").ok);
}

#[test]
fn memory_defaults_to_the_persons_profile() {
    let mut fixture = Fixture::new("ann", &[]);
    assert!(fixture.call("memory", json!({"action": "add", "content": "住在杭州"})).ok);
    assert_eq!(fixture.text("private/ann/USER.md"), "- 住在杭州\n");
}

#[test]
fn a_file_must_be_read_to_its_end_before_it_is_replaced() {
    let mut fixture = Fixture::new("ann", &[("long.md", &"字".repeat(2500))]);
    let write = json!({"path": "LONG.md", "content": "short"});
    for offset in [0, 2000, 1000, 2000] {
        assert!(!fixture.call("write_file", write.clone()).ok);
        assert!(fixture.call("read_file", json!({"path": "long.md", "offset": offset})).ok);
    }
    assert!(fixture.call("write_file", write).ok);
    assert_eq!(fixture.text("long.md"), "short");

    fixture.tree = Tree::of(&[("long.md", "changed by another hand")]);
    assert!(!fixture.call("write_file", json!({"path": "long.md", "content": "again"})).ok);
}

#[test]
fn file_tools_may_pass_a_limit_and_warn() {
    let mut fixture = Fixture::new("ann", &[("MEMORY.md", "a\r\nb\r\n")]);
    let long = "茶".repeat(500);
    let outcome = fixture.call(
        "edit_file",
        json!({"path": "MEMORY.md", "old_text": "a\nb", "new_text": format!("a\n{long}")}),
    );
    assert!(outcome.ok && outcome.text.contains("over its limit"));
    assert_eq!(fixture.text("MEMORY.md"), format!("a\r\n{long}\r\n"));
}

#[test]
fn a_move_neither_overwrites_nor_makes_an_impossible_tree() {
    let mut fixture = Fixture::new("ann", &[("a.md", "a"), ("b.md", "b"), ("c/d.md", "d")]);
    for to in ["B.md", "c", "b.md/x", "a.md", ".gitignore", "private/bob/a.md", "../a.md"] {
        assert!(!fixture.call("move_file", json!({"from": "a.md", "to": to})).ok, "{to}");
    }
    assert!(fixture.call("move_file", json!({"from": "a.md", "to": "A.md"})).ok);
    assert!(
        fixture.call("list_files", json!({"path": "./"})).text.starts_with("A.md (1 bytes)\nb.md")
    );
}

#[test]
fn malformed_calls_are_refused_with_their_cause() {
    let mut fixture = Fixture::new("ann", &[]);
    assert!(fixture.call("shell", json!({})).text.contains("read_file"));
    assert!(fixture.call("read_file", json!({})).text.contains("path"));
    assert!(fixture.call("memory", json!({"action": "add"})).text.contains("content"));
    assert!(fixture.call("write_file", json!({"path": "a", "content": "\0"})).text.contains("NUL"));
}
