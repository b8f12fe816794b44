//! A memory root as a person meets it: through files and the git command.

use std::fs;

use soulkeep_testkit::{Server, eventually, git};

use crate::world::{Bot, column, text};

impl Bot {
    /// The same bot, through another server and its clone.
    pub async fn on(&self, replica: &Server) -> Self {
        let api = replica.api();
        let root = text(&api.get(&self.url).await.expect(200)["memory_path"]).into();
        Self { api, root, url: self.url.clone() }
    }

    /// Saves a file as careful editors do: beside it, then renamed over it.
    pub fn save(&self, path: &str, content: impl AsRef<[u8]>) {
        let (file, scratch) = (self.root.join(path), self.root.join(format!("{path}.tmp")));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&scratch, content).unwrap();
        fs::rename(scratch, file).unwrap();
    }

    pub fn on_disk(&self, path: &str) -> Vec<u8> {
        fs::read(self.root.join(path)).unwrap()
    }

    pub async fn git(&self, args: &[&str]) -> String {
        git(&self.root, args).await
    }

    /// Waits for a commit to hold `line`. Unlike a request, it does not make the server look.
    pub async fn committed(&self, line: &str) {
        let search = ["log", "--format=%H", "-S", line, "main"];
        eventually(async || !self.git(&search).await.is_empty()).await;
    }

    /// The codes of the root's warnings, sorted.
    pub async fn warnings(&self) -> Vec<String> {
        let files = self.get("/files").await;
        let warnings = files["warnings"].as_array().unwrap();
        let mut codes: Vec<_> = warnings.iter().map(|warning| text(&warning["code"])).collect();
        codes.sort();
        codes
    }

    /// The ids of the commits that `query` selects, newest first.
    pub async fn log(&self, query: &str) -> Vec<String> {
        column(&self.get(&format!("/commits?{query}")).await, "id")
    }
}

/// Real git finds the clone sound and clean, with the same history as the API.
pub async fn assert_git_agrees(bot: &Bot) {
    let ids = bot.log("limit=1000").await;
    assert_eq!(bot.git(&["log", "--format=%H"]).await.lines().collect::<Vec<_>>(), ids);
    assert_eq!(bot.git(&["--no-optional-locks", "status", "--porcelain"]).await, "");
    bot.git(&["fsck", "--strict"]).await;
}
