//! The models that bots pick by name: those of the configuration, and those added at run time.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use soulkeep_core::ids::BotId;
use soulkeep_core::prompt::instructions;
use soulkeep_core::tools;
use soulkeep_http::Clients;
use soulkeep_models::{Model, ModelSettings};
use soulkeep_store::Db;
use soulkeep_store::bots::Bot;
use soulkeep_store::model_configs::{self, ModelConfig};
use tokio::sync::Mutex;

use crate::secrets::Vault;
use crate::{Code, Error, Result};

pub const NO_MODEL_HELP: &str = "No model is configured, so bots cannot answer yet. Add one with `soulkeep model add`, or on the console's Models page.
Or restart with one of these:
  a hosted model: SOULKEEP_MODEL_PRESET=deepseek SOULKEEP_MODEL_KEY=YOUR_KEY (or openai, anthropic, openrouter, gemini)
  Ollama: run `ollama pull qwen3`, then SOULKEEP_MODEL_PRESET=ollama SOULKEEP_MODEL=qwen3
  llama.cpp: run `llama-server --jinja -m MODEL.gguf`, then SOULKEEP_MODEL_PRESET=llamacpp
  any OpenAI-compatible server: SOULKEEP_MODEL_URL=http://127.0.0.1:8080/v1 SOULKEEP_MODEL=NAME";

pub const DEFAULT: &str = "default";

/// For a client that calls a model of its own.
const ASSUMED_WINDOW: usize = 128_000;

pub struct Models {
    db: Db,
    vault: Arc<Vault>,
    pub(crate) clients: Arc<Clients>,
    default: Option<Arc<Entry>>,
    configured: BTreeMap<String, Arc<Entry>>,
    stored: RwLock<Arc<Stored>>,
    loading: Mutex<()>,
}

#[derive(Default)]
struct Stored {
    version: i64,
    by_name: BTreeMap<String, Arc<Entry>>,
    /// Those for some bots before the one for all, and the newest first.
    defaults: Vec<Arc<Entry>>,
}

pub(crate) struct Entry {
    /// What turns and usage call it. For the configuration's default model, its provider's name.
    pub name: Arc<str>,
    /// A stored one may be unusable, as after its key was lost.
    pub model: Result<Model, String>,
    /// `None` for one from the configuration.
    pub config: Option<ModelConfig>,
}

/// A model that a bot may call.
#[derive(Clone)]
pub(crate) struct Named {
    pub name: Arc<str>,
    pub model: Model,
}

impl Entry {
    /// No `bot` stands for one that no list names.
    pub fn reaches(&self, bot: Option<&Bot>) -> bool {
        match (&self.config, &self.model) {
            (Some(ModelConfig { bots, .. }), _) => bots
                .as_ref()
                .is_none_or(|ids| bot.is_some_and(|bot| ids.binary_search(&bot.id).is_ok())),
            (None, Ok(model)) => is_listed(model.settings().bots.as_deref(), bot),
            (None, Err(_)) => false,
        }
    }

    pub fn named(&self) -> Result<Named> {
        let unusable = |why| {
            let detail =
                format!("the model {} cannot be used until it is changed: {why}", self.name);
            Error::new(Code::NoModel, detail)
        };
        Ok(Named { name: self.name.clone(), model: self.model.clone().map_err(unusable)? })
    }
}

/// For a list of slugs and ids in the configuration. No list is every bot.
pub(crate) fn is_listed(bots: Option<&[String]>, bot: Option<&Bot>) -> bool {
    let names = |name: &String| {
        bot.is_some_and(|bot| {
            name == bot.slug.as_str() || name.parse::<BotId>().ok() == Some(bot.id)
        })
    };
    bots.is_none_or(|bots| bots.iter().any(names))
}

impl Models {
    pub(crate) fn new(
        db: Db,
        vault: Arc<Vault>,
        default: Option<Model>,
        named: BTreeMap<String, Model>,
    ) -> Self {
        let entry = |name: &str, model: &Model| {
            Arc::new(Entry { name: name.into(), model: Ok(model.clone()), config: None })
        };
        Self {
            db,
            vault,
            clients: Arc::default(),
            default: default.map(|model| entry(model.name(), &model)),
            configured: named
                .iter()
                .map(|(name, model)| (name.clone(), entry(name, model)))
                .collect(),
            stored: RwLock::default(),
            loading: Mutex::default(),
        }
    }

    pub(crate) async fn refresh(&self) -> Result<()> {
        self.catch_up(model_configs::version(&self.db).await?).await
    }

    /// Reads the stored models, unless this server has that `version` of them.
    pub(crate) async fn catch_up(&self, version: i64) -> Result<()> {
        if self.stored().version >= version {
            return Ok(());
        }
        Box::pin(self.load(version)).await
    }

    async fn load(&self, version: i64) -> Result<()> {
        let _loading = self.loading.lock().await;
        let (known, vault, clients) = (self.stored(), self.vault.clone(), self.clients.clone());
        if known.version >= version {
            return Ok(());
        }
        let configs = model_configs::all(&self.db).await?;
        let entry = move |config: ModelConfig| {
            let earlier = known.by_name.get(&config.name);
            // One that is unchanged keeps what has been learnt of it.
            let same = earlier
                .filter(|it| it.config.as_ref().is_some_and(|it| it.sealed == config.sealed));
            let build = || {
                let settings: ModelSettings =
                    vault.open(config.id, &config.sealed).map_err(|error| error.detail)?;
                Model::sharing(&settings, &clients).map_err(|error| error.to_string())
            };
            let model = same.map_or_else(build, |same| same.model.clone());
            Arc::new(Entry { name: config.name.as_str().into(), model, config: Some(config) })
        };
        let entries =
            tokio::task::spawn_blocking(|| Vec::from_iter(configs.into_iter().map(entry)));
        let entries = entries.await.map_err(Error::internal)?;

        let is =
            |entry: &Entry, what: fn(&ModelConfig) -> bool| entry.config.as_ref().is_some_and(what);
        let mut defaults =
            Vec::from_iter(entries.iter().rev().filter(|it| is(it, |it| it.is_default)).cloned());
        defaults.sort_by_key(|it| is(it, |it| it.bots.is_none()));
        let by_name = entries.into_iter().map(|entry| (entry.name.to_string(), entry)).collect();
        let stored = Arc::new(Stored { version, by_name, defaults });
        *self.stored.write().unwrap_or_else(PoisonError::into_inner) = stored;
        Ok(())
    }

    fn stored(&self) -> Arc<Stored> {
        self.stored.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Each with the name that picks it. Those of the configuration come first.
    pub(crate) fn all(&self) -> Vec<(String, Arc<Entry>)> {
        let default = self.default.clone().map(|entry| (DEFAULT.to_owned(), entry));
        let named = self.configured.clone().into_iter().chain(self.stored().by_name.clone());
        default.into_iter().chain(named).collect()
    }

    /// Whether the configuration gives `name` a meaning.
    pub(crate) fn is_reserved(&self, name: &str) -> bool {
        name == DEFAULT
            || self.configured.contains_key(name)
            || self.default.as_ref().is_some_and(|default| *default.name == *name)
    }

    /// The provider's name for the model that `bot` calls, or that a new one would.
    pub fn provider_name(&self, bot: Option<&Bot>) -> Result<String> {
        let Named { model, .. } = self.pick(bot, bot.and_then(|bot| bot.model.as_deref()))?;
        Ok(model.name().to_owned())
    }

    /// The names that `bot`, or a new one, may choose in place of the default model.
    pub fn choices(&self, bot: Option<&Bot>) -> Vec<String> {
        let all = self.all().into_iter();
        all.filter(|(name, it)| name != DEFAULT && it.reaches(bot)).map(|(name, _)| name).collect()
    }

    /// The window of the bot's model, which must be configured.
    pub(crate) fn real_window(&self, bot: &Bot) -> Result<usize> {
        self.of(bot).map(|it| it.model.window())
    }

    /// Fails unless a model is configured for the bot's Dreams.
    pub(crate) fn check_for_dreams(&self, bot: &Bot) -> Result<()> {
        self.for_dreams(bot).map(drop)
    }

    /// True without a model too, for clients that bring their own.
    pub(crate) fn takes_tools(&self, bot: &Bot) -> bool {
        self.of(bot).ok().is_none_or(|it| it.model.takes_tools())
    }

    /// Without tools a Dream could file nothing, so history waits and is shown as recent.
    pub(crate) fn dreams_with_tools(&self, bot: &Bot) -> bool {
        self.for_dreams(bot).ok().is_none_or(|it| it.model.takes_tools())
    }

    pub(crate) fn of(&self, bot: &Bot) -> Result<Named> {
        self.pick(Some(bot), bot.model.as_deref())
    }

    pub(super) fn for_dreams(&self, bot: &Bot) -> Result<Named> {
        self.pick(Some(bot), bot.settings.dream_model.as_deref().or(bot.model.as_deref()))
    }

    pub(crate) fn fallbacks(&self, bot: &Bot) -> impl Iterator<Item = Result<Named>> {
        bot.settings.fallback_models.iter().map(move |name| self.pick(Some(bot), Some(name)))
    }

    fn pick(&self, bot: Option<&Bot>, name: Option<&str>) -> Result<Named> {
        let found = name.map_or_else(|| self.default_for(bot), |name| self.find(bot, name));
        let why = || name.map_or(NO_MODEL_HELP.to_owned(), |name| self.unknown(bot, name));
        found.ok_or_else(|| Error::new(Code::NoModel, why()))?.named()
    }

    pub(crate) fn check_name(&self, bot: &Bot, name: &str) -> Result<()> {
        let unknown = || Error::invalid(self.unknown(Some(bot), name));
        self.find(Some(bot), name).map(drop).ok_or_else(unknown)
    }

    pub(crate) fn window(&self, bot: &Bot) -> usize {
        self.real_window(bot).unwrap_or(ASSUMED_WINDOW)
    }

    pub(crate) fn instruction_cap(&self, bot: &Bot) -> usize {
        instructions::cap(self.window(bot), bot.settings.instruction_cap)
    }

    pub(crate) fn page_chars(&self, bot: &Bot) -> usize {
        tools::page_chars(self.window(bot))
    }

    pub(crate) fn default_for(&self, bot: Option<&Bot>) -> Option<Arc<Entry>> {
        self.stored().defaults.iter().chain(&self.default).find(|it| it.reaches(bot)).cloned()
    }

    /// To a bot, a model that is not for it does not exist.
    fn find(&self, bot: Option<&Bot>, name: &str) -> Option<Arc<Entry>> {
        let default = self.default.as_ref().filter(|it| name == DEFAULT || *it.name == *name);
        let stored = self.stored();
        match self.configured.get(name).or(default).or(stored.by_name.get(name)) {
            Some(entry) => entry.reaches(bot).then(|| entry.clone()),
            None if name == DEFAULT => self.default_for(bot),
            None => None,
        }
    }

    fn unknown(&self, bot: Option<&Bot>, name: &str) -> String {
        let default = self.find(bot, DEFAULT).map(|_| DEFAULT.to_owned());
        format!(
            "no model named {name:?} is configured for this bot; add it with `soulkeep model add` or as a [models.NAME] table, or choose from [{}]",
            Vec::from_iter(default.into_iter().chain(self.choices(bot))).join(", ")
        )
    }
}
