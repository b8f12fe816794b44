//! Asks for what a new model still needs: a provider and a key, or an address and a listed model.

use serde_json::{Map, Value, json};
use soulkeep_engine::providers;

use crate::api::types::{OfferedModel, Page};
use crate::cli::client::{Client, Route};
use crate::cli::failure::{Outcome, usage};
use crate::cli::input::{ask, ask_secret};
use crate::cli::output::{Output, Tone};
use crate::cli::progress::Progress;

const OTHER: &str = "another OpenAI-compatible server";

pub fn complete(
    mut model: Map<String, Value>,
    client: &Client,
    out: Output,
) -> Outcome<Map<String, Value>> {
    let missing =
        |flag: &str| usage(format!("no answer was given; answer the question, or give {flag}"));
    if !model.contains_key("preset") && !model.contains_key("url") {
        let names = Vec::from_iter(providers().map(|it| it.name).chain([OTHER]));
        let chosen =
            choose("Provider", &names, out)?.ok_or_else(|| missing("--preset or --address"))?;
        let known = providers().find(|it| it.name.eq_ignore_ascii_case(&chosen));
        let address = match &known {
            Some(provider) if provider.is_hosted => None,
            Some(provider) => ask(&format!("Address [{}]", provider.url))?,
            None if chosen.contains("://") => Some(chosen),
            None if chosen == OTHER => Some(
                ask("Address, such as http://127.0.0.1:8080/v1")?
                    .ok_or_else(|| missing("--address"))?,
            ),
            None => {
                return Err(usage(format!(
                    "{chosen:?} is none of those; give its number, or an address"
                )));
            }
        };
        model.extend(address.map(|url| ("url".to_owned(), url.into())));
        model.extend(known.as_ref().map(|provider| ("preset".to_owned(), provider.name.into())));
        if known.is_none() && !model.contains_key("key") {
            model.extend(
                ask_secret("Key, if it needs one")?.map(|key| ("key".to_owned(), key.into())),
            );
        }
    }
    let preset = model.get("preset").cloned().unwrap_or_default();
    match providers().find(|it| preset == it.name && it.is_hosted) {
        Some(_) if model.contains_key("key") => {}
        Some(provider) => {
            let key = ask_secret(&format!("Your {} key", provider.name))?;
            model.insert("key".into(), key.ok_or_else(|| missing("--key-from"))?.into());
        }
        None if model.contains_key("name") => {}
        None => {
            let list = || {
                client.post::<Page<OfferedModel>>(
                    &Route::new("model-listings"),
                    &json!({"model": model}),
                )
            };
            let listed = Progress::during(out, "Asking for its models", list)?;
            let name = match &Vec::from_iter(listed.items.iter().map(|it| it.name.as_str()))[..] {
                [] => {
                    return Err(
                        "that server lists no model. Load one there, or give --model".into()
                    );
                }
                [only] => (*only).to_owned(),
                names => choose("Model", names, out)?.ok_or_else(|| missing("--model"))?,
            };
            model.insert("name".into(), name.into());
        }
    }
    Ok(model)
}

/// The option whose number is given, or else the answer itself.
fn choose(what: &str, options: &[&str], out: Output) -> Outcome<Option<String>> {
    for (number, option) in (1..).zip(options) {
        out.note(Tone::Plain, &format!("{number:>3}  {option}"));
    }
    let Some(answer) = ask(&format!("{what}, by number or name"))? else { return Ok(None) };
    let Ok(number) = answer.parse::<usize>() else { return Ok(Some(answer)) };
    let option = options.get(number.wrapping_sub(1));
    Ok(Some(
        (*option.ok_or_else(|| usage(format!("give a number from 1 to {}", options.len())))?)
            .to_owned(),
    ))
}
