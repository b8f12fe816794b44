//! Listing, reading, writing and searching a bot's files.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::header::{ETAG, HeaderMap, HeaderValue};
use serde_json::{Value, json};

use super::{Change, Memory};
use crate::cli::client::Route;
use crate::cli::failure::Outcome;
use crate::cli::input;
use crate::cli::output::{Tone, each, short, text, time};

pub struct Stored {
    pub bytes: Vec<u8>,
    pub etag: HeaderValue,
}

impl Memory<'_> {
    pub fn list(&self, rev: Option<String>) -> Outcome {
        let list = self.client.get(&self.bot.at("files").with("rev", rev))?;
        self.out.list(&list, ["PATH", "BYTES", "CHARS/LIMIT"], "No files.", |file| {
            let usage = match &file["limit"] {
                Value::Null => String::new(),
                limit => format!("{}/{limit}", text(&file["chars"])),
            };
            let tone = if file["over_limit"] == true { Tone::Warning } else { Tone::Plain };
            (tone, [text(&file["path"]), text(&file["bytes"]), usage])
        })?;
        // The root's list repeats some of those of its files.
        let mut warnings = each(&list["warnings"]).to_vec();
        for warning in each(&list["items"]).iter().flat_map(|file| each(&file["warnings"])) {
            if !warnings.contains(warning) {
                warnings.push(warning.clone());
            }
        }
        self.out.warnings(&warnings.into());
        Ok(())
    }

    pub fn cat(&self, path: &str, rev: Option<String>) -> Outcome {
        let Stored { bytes, .. } = self.read(path, rev)?;
        let value = match str::from_utf8(&bytes) {
            Ok(text) => json!({"path": path, "text": text}),
            Err(_) => json!({"path": path, "base64": BASE64_STANDARD.encode(&bytes)}),
        };
        self.out.show(&value, || self.out.content(&bytes))
    }

    pub fn put(&self, change: &Change, from: &Path) -> Outcome {
        self.tell("Saved", change, &self.write(change, input::bytes(from)?, HeaderMap::new())?)
    }

    pub fn remove(&self, change: &Change) -> Outcome {
        self.tell("Deleted", change, &self.client.delete(&self.changing(change))?)
    }

    pub fn path(&self) -> Outcome {
        let root = &self.client.get(&self.bot)?["memory_path"];
        self.out.done(&json!({"memory_path": root}), &text(root))
    }

    pub fn search(&self, words: &str, corpus: Option<String>, limit: usize) -> Outcome {
        let route = self.bot.at("search").with("q", Some(words)).with("in", corpus);
        let page = self.client.first(&route, limit)?;
        self.out.list(&page, ["WHERE", "TIME", "TEXT"], "Nothing found.", |hit| {
            let place = match hit["path"].as_str() {
                Some(path) => format!("{path}:{}", hit["line"]),
                None => format!("{} in {}", text(&hit["role"]), text(&hit["session_id"])),
            };
            (Tone::Plain, [place, time(&hit["time"]), text(&hit["snippet"])])
        })
    }

    pub fn read(&self, path: &str, rev: Option<String>) -> Outcome<Stored> {
        let route = self.bot.at("files").at_path(path).with("rev", rev);
        let response = self.client.send(self.client.request(Method::GET, &route)?)?;
        let etag = response.headers().get(ETAG).cloned().ok_or("the file came without its ETag")?;
        let mut bytes = Vec::new();
        self.client.download(response, &mut bytes, None)?;
        Ok(Stored { bytes, etag })
    }

    pub fn write(&self, change: &Change, bytes: Vec<u8>, condition: HeaderMap) -> Outcome<Value> {
        let request = self.client.request(Method::PUT, &self.changing(change))?.headers(condition);
        self.client.upload(request, "application/octet-stream", bytes)
    }

    pub fn tell(&self, verb: &str, change: &Change, written: &Value) -> Outcome {
        let sentence = match written["changed"] == true {
            true => format!("{verb} {} in {}.", change.path, short(&written["commit"])),
            false => format!("{} is unchanged.", change.path),
        };
        self.out.warnings(&written["file"]["warnings"]);
        self.out.done(written, &sentence)
    }

    fn changing(&self, change: &Change) -> Route {
        self.bot.at("files").at_path(&change.path).with("message", change.message.as_ref())
    }
}
