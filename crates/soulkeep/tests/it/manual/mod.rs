//! The READMEs and the manual: their examples run as written, and their links lead somewhere.

mod application;
mod links;
mod readme;
mod tutorial;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use soulkeep_testkit::model::FakeModel;
use soulkeep_testkit::{Server, ServerBuilder, assert_no_panic};

use crate::BINARY;
use crate::cli::Shell;

/// What the pages call the server's address and the reader's home.
const ADDRESS: &str = "http://127.0.0.1:8420";
const HOME: &str = "/home/you";

const DATA_DIR: &str = ".local/share/soulkeep";

struct Block {
    language: String,
    code: String,
}

/// Someone who follows a page, with `soulkeep` installed and a server on the default data directory.
struct Reader {
    server: Server,
    home: PathBuf,
}

impl Reader {
    async fn start(server: ServerBuilder, model: &FakeModel) -> Self {
        let server = server
            .data_dir(DATA_DIR)
            .env("SOULKEEP_ADMIN_TOKEN", "")
            .env("SOULKEEP_MODEL_URL", model.url())
            .start()
            .await;
        let depth = Path::new(DATA_DIR).components().count();
        let home = server.data_dir().ancestors().nth(depth).unwrap().to_owned();
        fs::create_dir(home.join("bin")).unwrap();
        symlink(BINARY, home.join("bin/soulkeep")).unwrap();
        Self { server, home }
    }

    /// What `script` prints, in the pages' terms.
    async fn run(&self, script: &str) -> String {
        let home = self.home.to_str().unwrap();
        let shell = Shell::on(Path::new(""))
            .env("HOME", home)
            .env("PATH", format!("{home}/bin:{}", std::env::var("PATH").unwrap()));
        self.as_written(&bash(shell, &self.server, script).await)
    }

    fn as_written(&self, output: &str) -> String {
        output.replace(&self.server.url(), ADDRESS).replace(self.home.to_str().unwrap(), HOME)
    }
}

/// Runs a page's `script` against `server`, and gives both of its streams as a terminal shows them.
async fn bash(shell: Shell, server: &Server, script: &str) -> String {
    let script = format!("exec 2>&1\n{}", script.replace(ADDRESS, &server.url()));
    let ran = shell.running("bash").run(&["-euo", "pipefail", "-c", &script]).await;
    let output = ran.text();
    assert_no_panic(&output);
    assert_eq!(ran.code, Some(0), "{output}{}", ran.stderr);
    output
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The fenced code of a page, in order.
fn blocks(page: &str) -> Vec<Block> {
    let markdown = fs::read_to_string(repository().join(page)).unwrap();
    let (mut events, mut blocks) = (Parser::new(&markdown), Vec::new());
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event {
            let code = events.by_ref().map_while(|event| match event {
                Event::Text(text) => Some(text.into_string()),
                _ => None,
            });
            blocks.push(Block { language: language.into_string(), code: code.collect() });
        }
    }
    blocks
}

/// A page's first `bash` block. Those that no test runs are marked `sh`.
fn script(page: &str) -> String {
    blocks(page).into_iter().find(|block| block.language == "bash").unwrap().code
}
