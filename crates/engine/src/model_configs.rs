//! Adding, testing, changing and removing models at run time.

use std::sync::Arc;

use chrono::{DateTime, SubsecRound, Utc};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use soulkeep_core::ids::BotId;
use soulkeep_core::names::Label;
use soulkeep_core::warning::Warning;
use soulkeep_models::{Listing, Model, ModelSettings, SettingError};
use soulkeep_store::model_configs::{self, ModelConfig};
use soulkeep_store::{self as store, Db, bots};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::access::{self, Caller, Need};
use crate::gateway::{Entry, Gateway, Models};
use crate::memory::blocking;
use crate::patch::present;
use crate::secrets::Vault;
use crate::{Code, Error, Result};

const MOST: usize = 2_000;
/// Of those that tenants add, so that none can use up the server's.
const MOST_DELEGATED: usize = 10;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewModelConfig {
    /// What bots pick it by.
    pub name: Label,
    /// The slugs or ids of those that may use it. Without them, all that this key reaches.
    pub bots: Option<Vec<String>>,
    /// Whether those bots use it unless they name another. Unless given, true for a server's first.
    pub default: Option<bool>,
    #[schema(value_type = ModelSettings)]
    pub model: Map<String, Value>,
    /// Try it first, and store nothing if it does not answer.
    pub test: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelConfigPatch {
    /// Null is every bot.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Vec<String>>)]
    pub bots: Option<Option<Vec<String>>>,
    pub default: Option<bool>,
    /// Only the named keys change; null restores one's default. A new address drops the `key`.
    #[schema(value_type = Option<ModelSettings>)]
    pub model: Option<Map<String, Value>>,
    /// Try it first, and change nothing if it does not answer.
    pub test: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelServer {
    /// It needs no `name`.
    #[schema(value_type = ModelSettings)]
    pub model: Map<String, Value>,
}

pub struct ModelView {
    pub name: String,
    /// Those of them that the caller reaches.
    pub bots: Option<Vec<BotId>>,
    pub is_default: bool,
    pub is_configured: bool,
    pub may_change: bool,
    /// Without secrets.
    pub settings: ModelSettings,
    pub has_key: bool,
    /// Why it cannot be used, or has just failed on this server.
    pub error: Option<String>,
    pub created_at: Option<DateTime<Utc>>,
}

pub struct ModelConfigs {
    pub(crate) db: Db,
    pub(crate) vault: Arc<Vault>,
    pub(crate) models: Arc<Models>,
    pub(crate) gateway: Arc<Gateway>,
}

impl ModelConfigs {
    /// Those that a bot of the caller's may use.
    pub async fn list(&self, caller: &Caller) -> Result<Vec<ModelView>> {
        caller.require(Need::Inspect)?;
        let mut views = Vec::new();
        for (name, entry) in self.models.all() {
            views.extend(self.view(caller, name, &entry).await?);
        }
        Ok(views)
    }

    pub async fn get(&self, caller: &Caller, name: &str) -> Result<ModelView> {
        Ok(self.find(caller, name).await?.0)
    }

    pub async fn add(&self, caller: &Caller, new: NewModelConfig) -> Result<ModelView> {
        caller.require(Need::Administer)?;
        let name = new.name.as_str().trim();
        if name.contains(['/', ',']) || name.chars().all(|c| c == '.') {
            return Err(Error::invalid("name must not hold / or a comma, nor be only dots"));
        }
        let all = self.models.all();
        if self.models.is_reserved(name) || all.iter().any(|(known, _)| known == name) {
            return Err(name_taken());
        } else if all.len() >= MOST {
            return Err(Error::invalid(format!(
                "a server may have {MOST} models; remove one first"
            )));
        }
        let bots = self.reach(caller, new.bots).await?;
        let delegated =
            all.iter().filter_map(|(_, it)| it.config.as_ref()).filter(|it| it.is_delegated);
        let sharing = delegated.filter(|it| {
            it.bots.iter().flatten().any(|id| bots.as_ref().is_some_and(|own| own.contains(id)))
        });
        if caller.bots().is_some() && sharing.count() >= MOST_DELEGATED {
            return Err(Error::invalid(format!(
                "these bots may have {MOST_DELEGATED} models of their own; remove one first"
            )));
        }
        let is_first = bots.is_none() && self.models.default_for(None).is_none();
        let config = ModelConfig {
            id: Uuid::now_v7(),
            name: name.to_owned(),
            bots,
            is_default: new.default.unwrap_or(is_first),
            is_delegated: caller.bots().is_some(),
            sealed: String::new(),
            shown: String::new(),
            created_at: Utc::now().trunc_subsecs(6),
        };
        self.vault.check_key().await?;
        self.save(caller, config, &settings_of(caller, new.model)?, new.test).await
    }

    pub async fn patch(
        &self,
        caller: &Caller,
        name: &str,
        patch: ModelConfigPatch,
    ) -> Result<ModelView> {
        let mut config = self.changeable(caller, name).await?;
        let before: ModelSettings = self.vault.open(config.id, &config.sealed)?;
        let changes = patch.model.unwrap_or_default();
        let has_new_key = changes.contains_key("key");
        // What an operator has paid for, or pointed somewhere, is no longer the tenant's to change.
        let is_own_affair = !has_new_key && !changes.contains_key("url");
        config.is_delegated &= caller.bots().is_some() || is_own_affair;

        let Value::Object(mut fields) = json!(before) else {
            return Err(Error::internal("no table"));
        };
        fields.extend(changes);
        let mut settings = settings_of(caller, fields)?;
        if settings.address() != before.address() && !has_new_key {
            settings.key = None;
        }
        if let Some(bots) = patch.bots {
            config.bots = self.reach(caller, bots).await?;
        }
        config.is_default = patch.default.unwrap_or(config.is_default);
        self.save(caller, config, &settings, patch.test).await
    }

    /// The bots that name it cannot answer until they have another.
    pub async fn remove(&self, caller: &Caller, name: &str) -> Result<()> {
        let config = self.changeable(caller, name).await?;
        let mut tx = self.db.begin().await?;
        let version = model_configs::begin_change(&mut tx).await?;
        model_configs::delete(&mut tx, config.id).await?;
        tx.commit().await?;
        self.models.catch_up(version).await
    }

    /// Makes one small request. A limited key spends someone else's only through its bots' doctor.
    pub async fn test(&self, caller: &Caller, name: &str) -> Result<Warning> {
        caller.require(Need::Administer)?;
        let (view, entry) = self.find(caller, name).await?;
        if !view.may_change {
            caller.require_unlimited_admin()?;
        }
        match entry.named() {
            Ok(named) => self.gateway.try_alone(&named.model).await,
            Err(error) => Ok(Warning::new("model_failed", error.detail)),
        }
    }

    /// The names of the models that a server has.
    pub async fn offered_by(&self, caller: &Caller, server: ModelServer) -> Result<Vec<String>> {
        caller.require(Need::Administer)?;
        let (settings, clients) = (settings_of(caller, server.model)?, self.models.clients.clone());
        let listing =
            blocking(move || Listing::new(&settings, &clients)).await?.map_err(refused)?;
        listing.names().await.map_err(|why| Error::new(Code::ModelUnusable, why))
    }

    /// `config` still has the `sealed` that it was read with.
    async fn save(
        &self,
        caller: &Caller,
        mut config: ModelConfig,
        settings: &ModelSettings,
        test: Option<bool>,
    ) -> Result<ModelView> {
        let (given, clients) = (settings.clone(), self.models.clients.clone());
        let model = blocking(move || Model::sharing(&given, &clients)).await?.map_err(refused)?;
        if test == Some(true) {
            let verdict = self.gateway.try_alone(&model).await?;
            if verdict.code == "model_failed" {
                return Err(Error::new(Code::ModelUnusable, verdict.detail));
            }
        }
        let mut tx = self.db.begin().await?;
        let version = model_configs::begin_change(&mut tx).await?;
        // Or a key could come back, or go to the address that another change has just given.
        if model_configs::sealed(&mut tx, config.id).await?.unwrap_or_default() != config.sealed {
            return Err(Error::contended("this model was changed meanwhile; try again"));
        }
        config.sealed = self.vault.seal(config.id, settings)?;
        config.shown = json!(model.settings()).to_string();
        let saved = model_configs::save(&mut tx, &config).await;
        saved.map_err(
            |error| if store::is_duplicate(&error) { name_taken() } else { error.into() },
        )?;
        tx.commit().await?;
        self.models.catch_up(version).await?;
        self.get(caller, &config.name).await
    }

    async fn reach(
        &self,
        caller: &Caller,
        named: Option<Vec<String>>,
    ) -> Result<Option<Vec<BotId>>> {
        let mut bots = match named {
            Some(names) => Some(access::reachable_bots(&self.db, caller, &names).await?),
            None => caller.bots().map(<[BotId]>::to_vec),
        };
        if let Some(ids) = &mut bots {
            ids.sort();
            ids.dedup();
        }
        Ok(bots)
    }

    async fn changeable(&self, caller: &Caller, name: &str) -> Result<ModelConfig> {
        caller.require(Need::Administer)?;
        let (view, entry) = self.find(caller, name).await?;
        let config = entry.config.clone().ok_or_else(|| {
            Error::forbidden("this model is in the server's configuration; change it there")
        })?;
        let not_theirs = || Error::forbidden("this key may use this model, but not change it");
        view.may_change.then_some(config).ok_or_else(not_theirs)
    }

    async fn find(&self, caller: &Caller, name: &str) -> Result<(ModelView, Arc<Entry>)> {
        caller.require(Need::Inspect)?;
        let missing = || Error::not_found(Code::ModelNotFound);
        // A stored one stays within reach after the configuration has taken its name.
        let found = self.models.all().into_iter().rfind(|(known, _)| known == name);
        let (name, entry) = found.ok_or_else(missing)?;
        Ok((self.view(caller, name, &entry).await?.ok_or_else(missing)?, entry))
    }

    async fn view(
        &self,
        caller: &Caller,
        name: String,
        entry: &Arc<Entry>,
    ) -> Result<Option<ModelView>> {
        let mut settings = match (&entry.model, &entry.config) {
            (Ok(model), _) => model.settings().clone(),
            (Err(_), config) => config
                .as_ref()
                .and_then(|it| serde_json::from_str(&it.shown).ok())
                .unwrap_or_default(),
        };
        let all = match (&entry.config, &settings.bots) {
            (Some(config), _) => config.bots.clone(),
            (None, Some(names)) => Some(bots::ids(&self.db, names).await?),
            (None, None) => None,
        };
        let bots = all
            .as_ref()
            .map(|ids| Vec::from_iter(ids.iter().copied().filter(|id| caller.reaches(*id))));
        let is_limited = caller.bots().is_some();
        if is_limited && bots.as_ref().is_some_and(Vec::is_empty) {
            return Ok(None);
        }
        let is_theirs = |config: &ModelConfig| {
            !is_limited || config.is_delegated && all.is_some() && bots == all
        };
        let is_theirs = entry.config.as_ref().is_some_and(is_theirs);
        if is_limited && !is_theirs {
            (settings.url, settings.extra_body) = (None, None);
        }
        let is_servers_default =
            self.models.default_for(None).is_some_and(|it| Arc::ptr_eq(&it, entry));
        Ok(Some(ModelView {
            name,
            bots,
            is_default: entry
                .config
                .as_ref()
                .map_or(is_servers_default, |config| config.is_default),
            is_configured: entry.config.is_none(),
            may_change: is_theirs && caller.require(Need::Administer).is_ok(),
            settings,
            has_key: entry.model.as_ref().is_ok_and(Model::has_key),
            error: entry.model.as_ref().map_or_else(|why| Some(why.clone()), Model::outage),
            created_at: entry.config.as_ref().map(|config| config.created_at),
        }))
    }
}

fn settings_of(caller: &Caller, mut fields: Map<String, Value>) -> Result<ModelSettings> {
    fields.retain(|_, value| !value.is_null());
    let settings: ModelSettings = serde_path_to_error::deserialize(Value::Object(fields))
        .map_err(|error| Error::invalid(format!("model.{error}")))?;
    if settings.bots.is_some() {
        return Err(Error::invalid("model.bots belongs beside model, as bots"));
    }
    if caller.bots().is_some() && !settings.is_hosted_preset() {
        let detail = "a key that is limited to bots may give a hosted provider's preset and its own key, but no address";
        return Err(Error::forbidden(detail));
    }
    Ok(settings)
}

fn refused(SettingError { setting, detail }: SettingError) -> Error {
    Error::invalid(format!("model.{setting}: {detail}"))
}

fn name_taken() -> Error {
    Error::new(Code::NameTaken, "a model on this server has that name; choose another")
}
