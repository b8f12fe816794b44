//! Reading a bot's history, and going back in it.

use serde_json::{Value, json};

use super::Memory;
use crate::cli::failure::Outcome;
use crate::cli::input::given;
use crate::cli::output::{Tone, each, short, text, time};

impl Memory<'_> {
    pub fn log(&self, path: Option<String>, actor: Option<String>, limit: usize) -> Outcome {
        let route = self.bot.at("commits").with("path", path).with("actor", actor);
        let page = self.client.first(&route, limit)?;
        self.out.list(&page, ["COMMIT", "TIME", "BY", "MESSAGE"], "No commits.", |commit| {
            let subject = text(&commit["message"]).lines().next().unwrap_or_default().to_owned();
            (Tone::Plain, [short(&commit["id"]), time(&commit["time"]), author(commit), subject])
        })
    }

    pub fn show(&self, rev: &str) -> Outcome {
        let commit = self.client.get(&self.bot.at("commits").at(rev))?;
        self.out.show(&commit, || {
            let heading = [text(&commit["id"]), time(&commit["time"]), author(&commit)];
            self.out.line(Tone::Strong, &heading.join("  "))?;
            self.out.line(Tone::Plain, &format!("{}\n", text(&commit["message"]).trim_end()))?;
            self.out.diff(&commit)
        })
    }

    pub fn diff(&self, from: String, to: String, path: Option<String>) -> Outcome {
        let route = self.bot.at("diff").with("from", Some(from)).with("to", Some(to));
        let diff = self.client.get(&route.with("path", path))?;
        self.out.show(&diff, || self.out.diff(&diff))
    }

    pub fn blame(&self, path: &str) -> Outcome {
        let page = self.client.all(&self.bot.at("blame").at_path(path))?;
        let rows = each(&page["items"]).iter().map(|line| {
            let commit = &line["commit"];
            let (id, when) = (short(&commit["id"]), time(&commit["time"]));
            (Tone::Plain, [id, when, author(commit), text(&line["line"]), text(&line["text"])])
        });
        self.out.show(&page, || self.out.columns(rows))
    }

    pub fn restore(&self, rev: &str, path: Option<String>) -> Outcome {
        let body = given(json!({"rev": rev, "path": path}));
        let undone = self.client.post(&self.bot.at("restore"), &body)?;
        let sentence = match undone["changed"] == true {
            true => format!("Restored {} in {}.", text(&undone["paths"]), short(&undone["id"])),
            false => format!("Nothing differs from {rev}."),
        };
        self.out.done(&undone, &sentence)
    }
}

fn author(commit: &Value) -> String {
    let (kind, name) = (text(&commit["actor"]["kind"]), text(&commit["actor"]["name"]));
    if name == kind { name } else { format!("{name} ({kind})") }
}
