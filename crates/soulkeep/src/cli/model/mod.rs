//! `soulkeep model`.

mod interview;

use std::path::PathBuf;

use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::client::{Client, Route};
use super::failure::{Outcome, Refusal, Stop, usage};
use super::input::{self, assignment, given};
use super::output::{Output, Tone, text};
use super::progress::Progress;
use super::target::TargetArgs;
use crate::api::types::{ModelConfig, ModelTest, Page};

const HEADER: [&str; 6] = ["NAME", "MODEL", "SERVER", "BOTS", "KEY", "STATE"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the models, without their keys
    #[command(visible_alias = "ls")]
    List,
    /// Show a model's settings
    Show { name: String },
    /// Try a model, and add it. It asks for what the flags leave open
    Add {
        /// What bots pick it by [default: the provider's name for it]
        name: Option<String>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Change a model. A new address drops its key, unless that is given again
    Set {
        name: String,
        #[command(flatten)]
        fields: Fields,
        /// Let every bot use it
        #[arg(long, conflicts_with = "bots")]
        all_bots: bool,
    },
    /// Ask a model to call a tool, which costs a few tokens
    Test { name: String },
    /// Remove a model
    #[command(visible_alias = "rm")]
    Remove { name: String },
}

#[derive(clap::Args)]
pub struct Fields {
    /// A known provider, such as deepseek, openai, anthropic or ollama
    #[arg(long)]
    preset: Option<String>,
    /// The base URL of its server, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    address: Option<String>,
    /// The provider's name for it
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The provider's key in a file, or `-`, which keeps it off the command line
    #[arg(long, value_name = "FILE")]
    key_from: Option<PathBuf>,
    /// Any other setting of a model, such as context=32768; null restores its default
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    settings: Vec<(String, String)>,
    /// Limit it to this bot; may be repeated
    #[arg(short, long = "bot", value_name = "BOT")]
    bots: Vec<String>,
    /// Whether its bots use it unless they name another [default: true for the first]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    default: Option<bool>,
    /// Store it without trying it
    #[arg(long)]
    no_test: bool,
}

impl Fields {
    fn model(&self) -> Outcome<Map<String, Value>> {
        let key = self.key_from.as_deref().map(input::without_bom).transpose()?;
        let key = key.as_deref().map(str::trim);
        let mut model = given(
            json!({"preset": self.preset, "url": self.address, "name": self.model, "key": key}),
        );
        model.extend(input::typed(self.settings.clone()));
        Ok(model)
    }

    fn body(self, model: Map<String, Value>) -> Map<String, Value> {
        given(json!({
            "test": !self.no_test && !model.is_empty(),
            "model": (!model.is_empty()).then_some(model),
            "bots": (!self.bots.is_empty()).then_some(self.bots),
            "default": self.default,
        }))
    }
}

pub fn run(command: Command, target: &TargetArgs, out: Output) -> Outcome {
    let done =
        target.resolve().and_then(Client::new).and_then(|client| manage(command, &client, out));
    let is_refused = |error: &(dyn std::error::Error + 'static)| {
        Refusal::has_status(error, 401) || matches!(error.downcast_ref(), Some(Stop::Usage(_)))
    };
    if done.as_ref().is_err_and(|error| is_refused(&**error))
        && (target.url.is_some() || target.key.is_some())
    {
        out.warn(
            "--url and --key are for the Soulkeep server. A model's are --address and --key-from",
        );
    }
    done
}

fn manage(command: Command, client: &Client, out: Output) -> Outcome {
    let models = Route::new("model-configs");
    let saved = match command {
        Command::List => {
            return out.list(
                &client.get::<Page<_>>(&models)?,
                HEADER,
                "No models. `soulkeep model add` adds one.",
                row,
            );
        }
        Command::Show { name } => {
            return out.fields(&client.get::<ModelConfig>(&models.at(&name))?);
        }
        Command::Test { name } => {
            let test = Progress::during(out, "Trying it", || {
                client.post::<ModelTest>(&models.at(&name).at("test"), &json!({}))
            })?;
            out.done(&test, &test.detail)?;
            return test.ok.then_some(()).ok_or_else(|| format!("{name} does not answer").into());
        }
        Command::Remove { name } => {
            client.delete::<IgnoredAny>(&models.at(&name))?;
            return out.done(&json!({"deleted": name}), &format!("Removed {name}."));
        }
        Command::Add { name, fields } => {
            let model = interview::complete(fields.model()?, client, out)?;
            let known_as = model.get("name").or(model.get("preset")).map(text).unwrap_or_default();
            let (known_as, mut body) =
                (known_as.rsplit('/').next().unwrap_or_default(), fields.body(model));
            let mut add = |name: &str| {
                body.insert("name".into(), name.into());
                Progress::during(out, "Trying it", || client.post::<ModelConfig>(&models, &body))
            };
            match add(name.as_deref().unwrap_or(known_as)) {
                // Names are the whole server's, and another tenant may have this provider too.
                Err(error) if name.is_none() && Refusal::has_status(&*error, 409) => add(
                    &format!("{known_as}-{}", &uuid::Uuid::now_v7().simple().to_string()[26..]),
                )?,
                added => added?,
            }
        }
        Command::Set { name, fields, all_bots } => {
            let model = fields.model()?;
            let mut body = fields.body(model);
            body.extend(all_bots.then(|| ("bots".to_owned(), Value::Null)));
            if body.keys().all(|name| name == "test") {
                return Err(usage(
                    "say what to change, such as --model, --key-from, --set, --bot or --default",
                ));
            }
            let had_key = client.get::<ModelConfig>(&models.at(&name))?.has_key;
            let saved = Progress::during(out, "Trying it", || {
                client.patch::<ModelConfig>(&models.at(&name), &body)
            })?;
            if had_key && !saved.has_key {
                out.warn("it has no key any more; --key-from gives it one");
            }
            saved
        }
    };
    out.show(&saved, || out.table(HEADER, [row(&saved)]))?;
    out.note(
        Tone::Faint,
        &match saved.default {
            true => "Its bots use it unless they name another. Try `soulkeep chat`.".to_owned(),
            false => {
                format!("To use it: soulkeep bot set --model {}", crate::shell::word(&saved.name))
            }
        },
    );
    Ok(())
}

fn row(config: &ModelConfig) -> (Tone, [String; 6]) {
    let ModelConfig { name, model, error, .. } = config;
    let server = text(if model["url"].is_null() { &model["preset"] } else { &model["url"] });
    let bots = config.bots.as_ref().map_or("(all)".to_owned(), |ids| ids.len().to_string());
    let marks = [
        config.default.then_some("default"),
        config.configured.then_some("configured"),
        error.as_deref(),
    ];
    let (state, key) = (
        Vec::from_iter(marks.into_iter().flatten()).join(", "),
        if config.has_key { "yes" } else { "no" },
    );
    let tone = if error.is_some() { Tone::Warning } else { Tone::Plain };
    (tone, [name.clone(), text(&model["name"]), server, bots, key.to_owned(), state])
}
