use super::*;
use crate::Invalid;

struct Names<'a>(&'a [&'a str]);

impl Shelf for Names<'_> {
    fn list(&self, folder: &str) -> Result<Vec<(String, Entry)>, Invalid> {
        let inside = self.0.iter().filter_map(|name| name.strip_prefix(folder));
        let entries = inside.map(|rest| match rest.split_once('/') {
            Some((name, _)) => (name.to_owned(), Entry::Folder),
            None => (rest.to_owned(), Entry::File { bytes: 1 }),
        });
        Ok(entries.collect::<BTreeMap<_, _>>().into_iter().collect())
    }

    fn peek(&self, _: &str) -> Option<Vec<u8>> {
        None
    }
}

#[test]
fn each_layout_is_known_by_its_marks_however_it_is_wrapped() {
    for (names, layout, root) in [
        (&[".soulkeep/bot.json", "IDENTITY.md", "config.yaml"][..], Layout::Soulkeep, ""),
        (
            &["a/b/PERSONA.md", "a/b/.botharness/bot.json", "__MACOSX/x"],
            Layout::DeepSeekBot,
            "a/b/",
        ),
        (&["memories/USER.md"], Layout::Hermes, ""),
        (&["memories/USER.md", "config.yaml", "MEMORY.md", "TOOLS.md"], Layout::Hermes, ""),
        (&["SOUL.md", "config.yaml", "memories/x.lock", "workspace/x"], Layout::Hermes, ""),
        (&["profiles/work/SOUL.md"], Layout::Hermes, "profiles/work/"),
        (
            &["config.json", "workspace/memory/MEMORY.md", "workspace/TOOLS.md"],
            Layout::Nanobot,
            "workspace/",
        ),
        (&["SOUL.md", "IDENTITY.md", "memory/2026-01-02.md"], Layout::OpenClaw, ""),
        (&["MEMORY.md", "memories/USER.md", "profiles/a.md"], Layout::Plain, ""),
        (&["README.md", "docs/a.md", "bot/SOUL.md"], Layout::Plain, "bot/"),
        (&["skills/skills/a/SKILL.md"], Layout::Plain, "skills/"),
    ] {
        let source = &survey(&Names(names)).unwrap()[0];
        assert_eq!((source.layout, source.root.as_str()), (layout, root), "{names:?}");
    }
    assert!(survey(&Names(&["config.yaml", "src/main.rs"])).is_err());
    assert!(survey(&Names(&["a/SOUL.md", "b/SOUL.md"])).unwrap_err().0.contains("a, b"));
}

#[test]
fn credentials_are_known_by_name_and_notes_about_them_are_not() {
    for name in [".env", ".ENV.local", "prod.env", "auth.json", "auth.json.1", "tls.pem", ".ssh"] {
        assert!(is_credential(name), "{name}");
    }
    for name in [".env.example", "secrets.md", "auth.py", "key", "environment.md"] {
        assert!(!is_credential(name), "{name}");
    }
}

#[test]
fn names_from_windows_are_read_and_ways_out_are_refused() {
    assert_eq!(entry_name(b"./notes\\\xb2\xe8.md").unwrap(), "notes/茶.md");
    for name in ["../x", "a/../../x", "/etc/x", "\\x", "C:\\x", "a\\..\\x"] {
        assert!(entry_name(name.as_bytes()).is_err(), "{name}");
    }
}

#[test]
fn a_hermes_configuration_loses_its_keys_even_in_an_error() {
    let config =
        b"model:\n  api_key: sk-made-up\nmemory:\n  user_char_limit: 900\n  token: sk-made-up";
    let kept = hermes::essentials(config).unwrap();
    assert_eq!(kept["memory"]["user_char_limit"], 900);
    assert!(!kept.to_string().contains("sk-"));
    assert_eq!(hermes::essentials(kept.to_string().as_bytes()).unwrap(), kept);
    assert!(!hermes::essentials(b"key: [sk-made-up").unwrap_err().0.contains("sk-"));
    assert!(hermes::essentials(b"").is_ok() && hermes::essentials(b"# nothing\n").is_ok());
}
