//! Webhooks as they arrive, signed by the platform or by someone else.

use std::time::{SystemTime, UNIX_EPOCH};

use ring::hmac;

use crate::{Client, Reply};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signer {
    Platform,
    /// Signs in the right way, with another key.
    Stranger,
    /// The platform, two days ago.
    Replayer,
}

impl Signer {
    pub(super) fn key(self, right: &str) -> String {
        if self == Self::Stranger { right.chars().rev().collect() } else { right.to_owned() }
    }

    pub(super) fn timestamp(self) -> u64 {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("a clock").as_secs();
        if self == Self::Replayer { now - 2 * 86_400 } else { now }
    }
}

#[derive(Debug, Clone)]
pub struct Hook {
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Hook {
    /// Sends it with no API key.
    pub async fn post(&self, api: &Client, path: &str) -> Reply {
        self.signed(api).post(path, &self.body).await
    }

    /// For a server that may be killed before it answers.
    pub async fn try_post(&self, api: &Client, path: &str) -> reqwest::Result<Reply> {
        self.signed(api).try_send("POST", path, &self.body).await
    }

    fn signed(&self, api: &Client) -> Client {
        let plain = api.anonymous().with_header("content-type", "application/json");
        self.headers.iter().fold(plain, |api, (name, it)| api.with_header(name, it))
    }
}

/// Indented, so that a receiver which verifies anything but the raw bytes fails.
pub(super) fn raw(event: &serde_json::Value) -> String {
    format!("{event:#}")
}

pub(super) fn hmac_sha256(key: &[u8], text: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes())
}
