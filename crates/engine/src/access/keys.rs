//! API keys: making, checking, rotating and revoking them.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chrono::{DateTime, Datelike, SubsecRound, Utc};
use serde::Deserialize;
use soulkeep_store::Db;

use soulkeep_core::ids::BotId;
use soulkeep_core::names::{Label, PersonId};
use soulkeep_core::text::digest;
use soulkeep_store::keys;
pub use soulkeep_store::keys::{Key, KeyRole};

use utoipa::ToSchema;
use uuid::Uuid;

use crate::gateway::Models;
use crate::page::{Page, Paging};
use crate::patch::present;

use super::{Caller, Need};
use crate::{Code, Error, Result};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub role: KeyRole,
    /// Slugs or ids. Without them, the key reaches every bot.
    pub bots: Option<Vec<String>>,
    /// Shown as the author of the key's commits.
    pub name: Option<Label>,
    /// Binds a `chat` key to this person, so that it can be given to them.
    pub person: Option<PersonId>,
    pub expires_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rotation {
    /// In place of the key's own. Null is never.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<DateTime<Utc>>)]
    pub expires_at: Option<Option<DateTime<Utc>>>,
}

pub struct IssuedKey {
    pub record: Key,
    /// The secret, shown this once.
    pub key: Option<String>,
}

pub struct Keys {
    pub(crate) db: Db,
    pub(crate) models: Arc<Models>,
    pub(crate) admin_digest: String,
}

impl Keys {
    pub async fn authenticate(&self, secret: &str) -> Result<Caller> {
        self.holder_of(&digest(secret)).await
    }

    pub(crate) async fn holder_of(&self, digest: &str) -> Result<Caller> {
        let (key, models) = keys::by_digest(&self.db, digest).await?.unzip();
        self.models.catch_up(models.unwrap_or_default()).await?;
        self.vet(key, digest)
    }

    pub(crate) fn vet(&self, key: Option<Key>, digest: &str) -> Result<Caller> {
        let refuse = |detail: &str| Err(Error::new(Code::Unauthorized, detail));
        match key {
            Some(key) if key.revoked_at.is_some() => {
                refuse("this key was revoked; ask an admin for a new one")
            }
            Some(key) if key.has_expired() => {
                refuse("this key has expired; ask an admin for a new one")
            }
            Some(key) if !key.configured || digest == self.admin_digest => {
                Ok(Caller { key, digest: digest.to_owned() })
            }
            _ => refuse("this key is not known; check it, or ask an admin for one"),
        }
    }

    pub(crate) async fn register_admin(&self) -> Result<()> {
        let key = Key { configured: true, ..record(KeyRole::Admin, None, Some("admin".into())) };
        keys::insert(&self.db, &key, &self.admin_digest).await?;
        if keys::by_digest(&self.db, &self.admin_digest)
            .await?
            .is_some_and(|(key, _)| key.revoked_at.is_some())
        {
            tracing::warn!(
                "the configured admin key was revoked; set a new SOULKEEP_ADMIN_TOKEN, or delete admin.key to get one"
            );
        }
        Ok(())
    }

    pub async fn create(&self, caller: &Caller, new: NewKey) -> Result<IssuedKey> {
        caller.require(Need::Administer)?;
        let bots = match &new.bots {
            Some(names) => Some(super::reachable_bots(&self.db, caller, names).await?),
            None => caller.require_unlimited_admin().map(|()| None)?,
        };
        if new.person.as_ref().is_some_and(|it| it.is_owner() || new.role != KeyRole::Chat) {
            return Err(Error::invalid("person is only for a chat key, and cannot be owner"));
        }
        let record = Key {
            person: new.person,
            expires_at: expiry(caller, new.expires_at)?,
            ..record(new.role, bots, new.name.map(|name| name.to_string()))
        };
        let secret = new_secret()?;
        keys::insert(&self.db, &record, &digest(&secret)).await?;
        Ok(IssuedKey { record, key: Some(secret) })
    }

    /// Gives the key a new secret. It keeps its id, and so its sessions.
    pub async fn rotate(&self, caller: &Caller, id: Uuid, rotation: Rotation) -> Result<IssuedKey> {
        caller.require(Need::Administer)?;
        let key = keys::get(&self.db, id, caller.bots()).await?;
        let key = key.ok_or_else(|| Error::not_found(Code::KeyNotFound))?;
        if key.configured || key.revoked_at.is_some() {
            let detail = "a key that is revoked, or comes from the configuration, cannot be rotated; make a new one";
            return Err(Error::invalid(detail));
        }
        if rotation.expires_at.is_none() && key.has_expired() {
            return Err(Error::invalid("this key has expired; give a new expires_at to renew it"));
        }
        let expires_at = expiry(caller, rotation.expires_at.unwrap_or(key.expires_at))?;
        if rotation.expires_at.is_none() && expires_at != key.expires_at {
            return Err(Error::forbidden(
                "that key outlasts this one, which so cannot rotate it without a shorter expires_at",
            ));
        }
        let (record, secret) = (Key { expires_at, ..key }, new_secret()?);
        keys::rotate(&self.db, &record, &digest(&secret)).await?;
        Ok(IssuedKey { record, key: Some(secret) })
    }

    pub async fn list(&self, caller: &Caller, paging: &Paging) -> Result<Page<Key>> {
        caller.require(Need::Administer)?;
        paging.page(
            keys::list(&self.db, caller.bots(), paging.position()?, paging.rows()?).await?,
            |key| key.id,
        )
    }

    /// The one key that can still make others for every bot, if only one can.
    pub async fn last_admin(&self) -> Result<Option<Uuid>> {
        let admins = keys::unlimited_admins(&self.db, &self.admin_digest).await?;
        Ok(admins.first().copied().filter(|_| admins.len() == 1))
    }

    pub async fn revoke(&self, caller: &Caller, id: Uuid) -> Result<()> {
        caller.require(Need::Administer)?;
        keys::revoke(&self.db, id, caller.bots())
            .await?
            .then_some(())
            .ok_or_else(|| Error::not_found(Code::KeyNotFound))
    }
}

/// A key that expires cannot make one that outlasts it.
fn expiry(caller: &Caller, wanted: Option<DateTime<Utc>>) -> Result<Option<DateTime<Utc>>> {
    if wanted.is_some_and(|end| end <= Utc::now() || end.year() > 9998) {
        return Err(Error::invalid("expires_at must lie in the future, and before the year 9999"));
    }
    Ok(wanted.map(|end| end.trunc_subsecs(6)).into_iter().chain(caller.key().expires_at).min())
}

fn new_secret() -> Result<String> {
    Ok(format!("sk_{}", random_token()?))
}

/// 256 random bits, safe in a URL.
pub(crate) fn random_token() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

fn record(role: KeyRole, bots: Option<Vec<BotId>>, name: Option<String>) -> Key {
    let id = Uuid::now_v7();
    let name = name.unwrap_or_else(|| format!("key-{}", &id.simple().to_string()[24..]));
    let created_at = Utc::now().trunc_subsecs(6);
    Key {
        id,
        name,
        role,
        bots,
        configured: false,
        person: None,
        created_at,
        expires_at: None,
        revoked_at: None,
    }
}
