//! Finding or building the binary to measure.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

/// An absolute path, because a server starts in a folder of its own.
pub fn locate(given: Option<PathBuf>) -> Result<PathBuf, String> {
    let path = given.map_or_else(build, Ok)?;
    path.canonicalize().map_err(|error| format!("cannot use {}: {error}", path.display()))
}

fn build() -> Result<PathBuf, String> {
    let output = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .args(["build", "--release", "--package", "soulkeep"])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("cannot run cargo: {error}; give --server instead"))?;
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let built = messages
        .map_while(Result::ok)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from));
    built.filter(|_| output.status.success()).ok_or_else(|| "the server did not build".to_owned())
}
