//! The server's settings, from the errors that list the right names to whoever gives a wrong one.

use soulkeep_testkit::ServerBuilder;

use super::{Interface, listed};

const KNOWN: &str = "The known ones are";
/// No error lists these values, so each is tried.
const UNLISTED: [(&str, &str); 5] = [
    ("watch", "events"),
    ("watch", "poll"),
    ("watch", "off"),
    ("log_format", "text"),
    ("log_format", "json"),
];

pub async fn add(interface: &mut Interface, server: ServerBuilder) {
    let refusal = async |toml: &str| server.clone().toml(toml).refused().await.stderr;
    let mut variables = ["CONFIG", "URL", "KEY", "BOT", "MODEL"].map(String::from).to_vec();
    for (table, prefix) in [("", ""), ("[model]", "model."), ("[models.x]", "models.*.")] {
        for key in listed(&refusal(&format!("{table}\nunknown = 1")).await, KNOWN) {
            interface.add_name(format!("setting {prefix}{key}"));
            if table != "[models.x]" {
                variables.push(format!("{prefix}{key}").replace('.', "_").to_uppercase());
            }
        }
    }
    for (key, value) in UNLISTED {
        if refusal(&format!("{key} = '{value}'\nzzz = 1")).await.contains(KNOWN) {
            interface.add(format!("setting {key}"), [value]);
        }
    }
    for (key, marker) in [("model.preset", "use one of"), ("model.api", "use ")] {
        let toml = format!("model.url = 'http://127.0.0.1:1'\nmodel.name = 'x'\n{key} = '?'");
        interface.add(format!("setting {key}"), listed(&refusal(&toml).await, marker));
    }

    let variables = variables.iter().map(|name| format!("SOULKEEP_{name}"));
    for name in variables.chain(["DATABASE_URL".to_owned()]) {
        // Settings are read in the order of the alphabet, so this one is refused only if the other
        // is not.
        let server = server.clone().env("SOULKEEP_ZZZ", "1").env(&name, "?");
        let error = server.refused().await.stderr;
        let is_read = match error.split_once(&format!("{name}: ")) {
            Some((_, why)) => !why.contains(KNOWN) && !why.contains("TOML table"),
            // The server ignores a variable without its prefix, rather than refuse it.
            None => name.starts_with("SOULKEEP_") && error.contains("SOULKEEP_ZZZ"),
        };
        if is_read {
            interface.add_name(format!("variable {name}"));
        }
    }
}
