//! Bots with many people, and what one client or one fault may cost everyone else.

#[cfg(target_os = "linux")]
mod costly;
mod fairness;
mod faults;
mod folders;
mod pages;
mod quotas;
mod snapshots;

use serde_json::{Value, json};
use soulkeep_testkit::{eventually, try_git};

use crate::transfer::zip;
use crate::world::{Bot, Session, World};

/// Enough for the folder to be updated in the background, and for `private/` to get packs of its own.
const PEOPLE: usize = 600;

fn profile(person: usize) -> String {
    format!("private/p{person:03}/USER.md")
}

impl World {
    /// A bot that knows `p000`, `p001` and so on.
    async fn public_bot(&self) -> Bot {
        let mut files = vec![("SOUL.md".to_owned(), "你是茶博士。".to_owned())];
        files.extend((0..PEOPLE).map(|n| (profile(n), format!("- 喜欢 tea number{n}\n"))));
        let files = Vec::from_iter(files.iter().map(|(path, text)| (path.as_str(), text)));
        let (bot, _) = self.import("slug=public", zip(&files)).await;
        bot.caught_up().await;
        bot
    }
}

impl Bot {
    /// Waits until its folder shows the head.
    pub async fn caught_up(&self) {
        eventually(async || {
            let head = format!("{}\n", self.log("limit=1").await[0]);
            let is_free = || !self.root.join(".git/soulkeep/target").exists();
            self.root.exists()
                && try_git(&self.root, &["rev-parse", "HEAD"]).await == Ok(head)
                && is_free()
        })
        .await;
    }
}

impl Session {
    async fn note(&self, fact: &str) -> Value {
        self.tool("memory", json!({"action": "add", "content": fact})).await
    }

    async fn write(&self, path: &str, content: &str) -> Value {
        self.tool("write_file", json!({"path": path, "content": content})).await
    }
}
