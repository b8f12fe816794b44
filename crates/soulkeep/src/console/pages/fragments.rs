//! HTML for text that only the script has: a reply on its way, and an edit that met a newer one.

use axum::response::Response;
use serde::Deserialize;
use soulkeep_core::quota;
use soulkeep_core::text::normalise;
use soulkeep_engine::{Code, Error};
use tokio::task::block_in_place;

use crate::api::extract::Input;
use crate::api::problem::Answer;
use crate::console::ui::Script;
use crate::console::{frame, parts};

#[derive(Deserialize)]
pub struct Text {
    text: String,
}

#[derive(Deserialize)]
pub struct Versions {
    old: String,
    new: String,
}

pub async fn markdown(_: Script, Input(Text { text }): Input<Text>) -> Answer<Response> {
    let text = bounded(&text)?;
    Ok(frame::respond(block_in_place(|| parts::markdown::render(text))))
}

pub async fn diff(
    Script { lang, .. }: Script,
    Input(versions): Input<Versions>,
) -> Answer<Response> {
    let (old, new) = (bounded(&versions.old)?, bounded(&versions.new)?);
    Ok(frame::respond(block_in_place(|| {
        parts::diff::between(lang, &normalise(old), &normalise(new))
    })))
}

/// A file in a legacy encoding may take three times its size as UTF-8.
fn bounded(text: &str) -> Result<&str, Error> {
    let too_long = || Error::new(Code::BodyTooLarge, "a text to render may have 3 MiB; send less");
    Some(text).filter(|text| text.len() <= 3 * quota::FILE_BYTES).ok_or_else(too_long)
}
