//! `soulkeep sign-in`.

use serde_json::json;

use super::client::{Client, Route};
use super::failure::Outcome;
use super::output::{Output, Tone, time};
use crate::api::types::SignInLink;

pub fn run(client: &Client, out: Output) -> Outcome {
    let SignInLink { path, expires_at } =
        client.post(&Route::new("sign-in-links"), &json!({}))?.typed;
    let url = format!("{}{}", client.base(), path.unwrap_or_default());
    out.note(Tone::Faint, &format!("This link signs in once, until {}:", time(expires_at)));
    out.done(&json!({"url": url, "expires_at": expires_at}), &url)
}
