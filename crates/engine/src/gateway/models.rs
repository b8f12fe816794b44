//! The configured models, which bots pick by name.

use std::collections::BTreeMap;

use soulkeep_core::prompt::instructions;
use soulkeep_core::tools;
use soulkeep_models::Model;
use soulkeep_store::bots::Bot;

use crate::{Code, Error, Result};

pub const NO_MODEL_HELP: &str = "No model is configured, so bots cannot answer yet. Restart with one of these:
  a hosted model: SOULKEEP_MODEL_PRESET=deepseek SOULKEEP_MODEL_KEY=YOUR_KEY (or openai, anthropic, openrouter, gemini)
  Ollama: run `ollama pull qwen3`, then SOULKEEP_MODEL_PRESET=ollama SOULKEEP_MODEL=qwen3
  llama.cpp: run `llama-server --jinja -m MODEL.gguf`, then SOULKEEP_MODEL_PRESET=llamacpp
  any OpenAI-compatible server: SOULKEEP_MODEL_URL=http://127.0.0.1:8080/v1 SOULKEEP_MODEL=NAME";

/// For a client that calls a model of its own.
const ASSUMED_WINDOW: usize = 128_000;

pub struct Models {
    default: Option<Model>,
    named: BTreeMap<String, Model>,
}

impl Models {
    pub(crate) fn new(default: Option<Model>, named: BTreeMap<String, Model>) -> Self {
        Self { default, named }
    }

    /// The provider's name for the model that a bot with this `model` setting calls.
    pub fn provider_name(&self, name: Option<&str>) -> Result<&str> {
        self.pick(name).map(Model::name)
    }

    /// The names that a bot may choose in place of the default model.
    pub fn choices(&self) -> impl Iterator<Item = &str> {
        self.named.keys().map(String::as_str)
    }

    /// The window of the bot's model, which must be configured.
    pub(crate) fn real_window(&self, bot: &Bot) -> Result<usize> {
        self.of(bot).map(Model::window)
    }

    /// Fails unless a model is configured for the bot's Dreams.
    pub(crate) fn check_for_dreams(&self, bot: &Bot) -> Result<()> {
        self.for_dreams(bot).map(drop)
    }

    /// True without a model too, for clients that bring their own.
    pub(crate) fn takes_tools(&self, bot: &Bot) -> bool {
        self.of(bot).ok().is_none_or(Model::takes_tools)
    }

    /// Without tools a Dream could file nothing, so history waits and is shown as recent.
    pub(crate) fn dreams_with_tools(&self, bot: &Bot) -> bool {
        self.for_dreams(bot).ok().is_none_or(Model::takes_tools)
    }

    pub(super) fn of(&self, bot: &Bot) -> Result<&Model> {
        self.pick(bot.model.as_deref())
    }

    pub(super) fn for_dreams(&self, bot: &Bot) -> Result<&Model> {
        self.pick(bot.settings.dream_model.as_deref().or(bot.model.as_deref()))
    }

    fn pick(&self, name: Option<&str>) -> Result<&Model> {
        let unavailable = |detail: String| Error::new(Code::NoModel, detail);
        match name {
            None => self.default.as_ref().ok_or_else(|| unavailable(NO_MODEL_HELP.to_owned())),
            Some(name) => self.find(name).ok_or_else(|| unavailable(self.unknown(name))),
        }
    }

    pub(crate) fn check_name(&self, name: Option<&str>) -> Result<()> {
        match name {
            Some(name) if self.find(name).is_none() => Err(Error::invalid(self.unknown(name))),
            _ => Ok(()),
        }
    }

    pub(crate) fn window(&self, bot: &Bot) -> usize {
        self.of(bot).map_or(ASSUMED_WINDOW, Model::window)
    }

    pub(crate) fn instruction_cap(&self, bot: &Bot) -> usize {
        instructions::cap(self.window(bot), bot.settings.instruction_cap)
    }

    pub(crate) fn page_chars(&self, bot: &Bot) -> usize {
        tools::page_chars(self.window(bot))
    }

    fn find(&self, name: &str) -> Option<&Model> {
        self.named
            .get(name)
            .or(self.default.as_ref().filter(|model| name == "default" || name == model.name()))
    }

    fn unknown(&self, name: &str) -> String {
        let names =
            self.default.iter().map(|_| "default").chain(self.named.keys().map(String::as_str));
        format!(
            "no model named {name:?} is configured; add a [models.NAME] table to the configuration, or choose from [{}]",
            names.collect::<Vec<_>>().join(", ")
        )
    }
}
