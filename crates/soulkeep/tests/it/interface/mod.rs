//! What a release offered to programs is still offered. The same code asks the release and today's
//! binary, and only from outside.

mod commands;
mod running;
mod schemas;
mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use soulkeep_testkit::Server;
use soulkeep_testkit::model::FakeModel;

use crate::upgrade::releases;

/// The one trait that may be lost, and not gained: a caller must give this.
const REQUIRED: &str = "required";

/// Names, each with the traits that a program may rely on. A part's name is that of its whole, then
/// a space or a dot, then its own.
#[derive(Clone, Default)]
pub struct Interface(BTreeMap<String, BTreeSet<String>>);

pub async fn of(binary: &str) -> Interface {
    let model = FakeModel::start().await;
    let settings = [("SOULKEEP_MODEL", "scripted"), ("SOULKEEP_MODEL_URL", &model.url())];
    let server = Server::builder(binary).envs(settings).start().await;
    let mut interface = Interface::default();
    schemas::add_routes(&mut interface, &server.api().get("/openapi.json").await.expect(200));
    running::add(&mut interface, &server.api(), &model).await;
    commands::add(&mut interface, binary).await;
    settings::add(&mut interface, Server::builder(binary).database(server.database())).await;
    interface
}

impl Interface {
    fn add<T: ToString>(&mut self, name: impl Into<String>, traits: impl IntoIterator<Item = T>) {
        self.0.entry(name.into()).or_default().extend(traits.into_iter().map(|it| it.to_string()));
    }

    fn add_name(&mut self, name: impl Into<String>) {
        self.add(name, [""; 0]);
    }

    fn parse(text: &str) -> Self {
        let mut interface = Self::default();
        for line in text.lines() {
            let (name, traits) = line.split_once(" = ").unwrap_or((line, ""));
            interface.add(name, traits.split_whitespace());
        }
        interface
    }

    /// How `today` would break a program that was written against this.
    fn breaks(&self, today: &Self) -> Vec<String> {
        let mut breaks = Vec::new();
        for (name, old) in &self.0 {
            match today.0.get(name) {
                None => breaks.push(format!("{name} is gone")),
                Some(new) => {
                    let lost = old.difference(new).filter(|it| *it != REQUIRED);
                    breaks.extend(lost.map(|it| format!("{name} has lost {it}")));
                }
            }
        }
        for (name, _) in today.0.iter().filter(|(_, traits)| traits.contains(REQUIRED)) {
            let was_left_out = match self.0.get(name) {
                Some(old) => !old.contains(REQUIRED),
                // Whoever uses a new whole knows of its parts.
                None => name.rfind([' ', '.']).is_some_and(|end| self.0.contains_key(&name[..end])),
            };
            breaks.extend(was_left_out.then(|| format!("{name} has become required")));
        }
        breaks
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, traits)| {
            match Vec::from_iter(traits.clone()).join(" ") {
                traits if traits.is_empty() => writeln!(f, "{name}"),
                traits => writeln!(f, "{name} = {traits}"),
            }
        })
    }
}

/// The names that an error lists after `marker`, such as `a, b or c`.
#[track_caller]
fn listed(error: &str, marker: &str) -> Vec<String> {
    let (_, list) = error.split_once(marker).unwrap_or_else(|| panic!("no {marker:?} in {error}"));
    let words =
        list.lines().next().unwrap().split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    words.filter(|word| !["", "or"].contains(word)).map(String::from).collect()
}

#[tokio::test]
async fn all_that_a_release_offered_is_still_offered() {
    let today = Interface::parse(&of(crate::BINARY).await.to_string());
    for release in releases() {
        let record = std::fs::read_to_string(release.join("interface.txt")).unwrap();
        let released = Interface::parse(&record);
        let breaks = released.breaks(&today);
        assert!(breaks.is_empty(), "{}:\n{}", release.display(), breaks.join("\n"));

        for name in [
            "GET /v1/bots/{bot} 200 json.settings.memory_scope",
            "POST /v1/bots body json.slug",
            "GET /v1/bots/{bot}/commits query:limit",
            "soulkeep memory cat --rev",
            "setting drain_secs",
            "variable SOULKEEP_MODEL_KEY",
            "channel slack signing_secret",
            "chat /dream-log",
            "metric soulkeep_turns",
            "tool write_file.path",
            "mcp tool memory",
        ] {
            let mut without = today.clone();
            without.0.remove(name);
            assert_eq!(released.breaks(&without), [format!("{name} is gone")]);
        }
    }
}
