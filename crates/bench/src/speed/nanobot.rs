//! The fastest peer, with its default settings, an API key and the same model.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::json;
use soulkeep_testkit::ADMIN_KEY;

use super::process::Listening;

const PACKAGE: &str = "nanobot-ai[api]==0.3.5";

pub async fn start(program: Option<PathBuf>, home: &Path, model: &str) -> Listening {
    let program = program.unwrap_or_else(|| install(home));
    let config = json!({
        "agents": {"defaults": {"provider": "custom", "model": "instant", "workspace": home.join("workspace")}},
        "providers": {"custom": {"apiKey": "made-up", "apiBase": model}},
        "api": {"apiKey": ADMIN_KEY},
    });
    let file = home.join("config.json");
    fs::write(&file, config.to_string()).expect("its configuration is written");
    Listening::start(|port| {
        let mut command = Command::new(program);
        command
            .args(["serve", "--host", "127.0.0.1", "--port", &port.to_string(), "--config"])
            .arg(file);
        command
            .env_clear()
            .env("HOME", home)
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .stdout(Stdio::null());
        command
    })
    .await
}

fn install(home: &Path) -> PathBuf {
    eprintln!("Installing {PACKAGE}");
    let venv = home.join("venv");
    let succeeds = |command: &mut Command| {
        command.stdout(Stdio::null()).status().is_ok_and(|status| status.success())
    };
    let installed = succeeds(Command::new("python3").args(["-m", "venv"]).arg(&venv))
        && succeeds(Command::new(venv.join("bin/pip")).args(["install", "--quiet", PACKAGE]));
    assert!(
        installed,
        "cannot install {PACKAGE}, which needs Python 3.11; give --nanobot or --without-nanobot"
    );
    venv.join("bin/nanobot")
}
