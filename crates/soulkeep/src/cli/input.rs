//! What commands read besides their flags.

use std::io::{self, IsTerminal, Read};
use std::path::Path;

use serde_json::{Map, Value};
use soulkeep_core::quota;

use super::failure::Outcome;
use super::output::harmless;

/// A file, or standard input for `-`. Nothing that a command sends may be larger than a memory
/// file, so an endless input is refused and not hoarded.
pub fn bytes(path: &Path) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    let most = quota::FILE_BYTES as u64;
    let read = match path == Path::new("-") {
        true => io::stdin().take(most + 1).read_to_end(&mut bytes),
        false => std::fs::File::open(path).and_then(|f| f.take(most + 1).read_to_end(&mut bytes)),
    };
    if read.map_err(|error| format!("cannot read {}: {error}", name(path)))? as u64 > most {
        return Err(format!("{} is larger than {most} bytes", name(path)).into());
    }
    Ok(bytes)
}

pub fn utf8(path: &Path) -> Outcome<String> {
    Ok(String::from_utf8(bytes(path)?).map_err(|_| format!("{} is not UTF-8", name(path)))?)
}

/// For a key or for JSON, of which an editor's byte order mark is no part.
pub fn without_bom(path: &Path) -> Outcome<String> {
    Ok(utf8(path)?.trim_start_matches('\u{feff}').to_owned())
}

/// The JSON object in the file that `flag` names.
pub fn object(flag: &str, path: &Path) -> Outcome<Map<String, Value>> {
    json(&format!("{flag} needs a JSON object"), path)
}

pub fn json<T: serde::de::DeserializeOwned>(rule: &str, path: &Path) -> Outcome<T> {
    // The parser's own message could quote a secret.
    let unreadable = |error: serde_json::Error| format!("{rule}; see line {}", error.line());
    Ok(serde_json::from_str(&without_bom(path)?).map_err(unreadable)?)
}

fn name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

/// Fails unless the person at the terminal agrees. A script is not asked.
pub fn confirm(question: &str) -> Outcome {
    if !io::stdin().is_terminal() {
        return Ok(());
    }
    match answer(&format!("{question} [y/N] "), read_line)?
        .unwrap_or_default()
        .to_lowercase()
        .as_str()
    {
        "y" | "yes" => Ok(()),
        _ => Err("nothing was done".into()),
    }
}

/// One line of standard input. `None` if it is blank, or the input has ended.
pub fn ask(question: &str) -> Outcome<Option<String>> {
    answer(&format!("{question}: "), read_line)
}

/// Likewise, and a terminal does not show it.
pub fn ask_secret(question: &str) -> Outcome<Option<String>> {
    match io::stdin().is_terminal() && io::stderr().is_terminal() {
        true => answer(&format!("{question}: "), || console::Term::stderr().read_secure_line()),
        false => ask(question),
    }
}

fn read_line() -> io::Result<String> {
    io::stdin().lines().next().unwrap_or(Ok(String::new()))
}

fn answer(prompt: &str, read: impl FnOnce() -> io::Result<String>) -> Outcome<Option<String>> {
    if io::stdin().is_terminal() {
        eprint!("{}", harmless(prompt));
    }
    Ok(Some(read()?.trim().to_owned()).filter(|answer| !answer.is_empty()))
}

/// Each value as JSON if it is that, and else as text.
pub fn typed(assignments: Vec<(String, String)>) -> Map<String, Value> {
    let typed = |value: String| serde_json::from_str(&value).unwrap_or(Value::String(value));
    assignments.into_iter().map(|(name, value)| (name, typed(value))).collect()
}

#[derive(clap::Args)]
pub struct MetadataFlag {
    /// A field of its metadata; null removes it. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    metadata: Vec<(String, String)>,
}

impl MetadataFlag {
    pub fn given(self) -> Option<Map<String, Value>> {
        Some(typed(self.metadata)).filter(|fields| !fields.is_empty())
    }
}

/// For clap: `NAME=VALUE`.
pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// The fields of an object that are not null. A null stands for a flag that was not given.
pub fn given(object: Value) -> Map<String, Value> {
    let Value::Object(mut fields) = object else { return Map::new() };
    fields.retain(|_, value| !value.is_null());
    fields
}
