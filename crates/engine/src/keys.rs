//! API keys, and what each may reach.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chrono::{SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::history::{ActorKind, Cause};
use soulkeep_core::ids::{BotId, SessionId};
use soulkeep_core::names::{Label, PersonId};
use soulkeep_core::text::digest;
use soulkeep_store::keys;
pub use soulkeep_store::keys::{Key, KeyRole};
use soulkeep_store::sessions::FoundSession;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::page::{Page, Paging};
use crate::sessions::Conversation;
use crate::{Engine, Error, Kind, Result};

/// What a request is about to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Change a bot, or anything else that belongs to no session.
    Administer,
    /// See a bot and all that it holds.
    Inspect,
    /// Make a session, or act in one.
    Talk,
    /// See a session.
    Follow,
}

/// A key that has been presented and is good.
#[derive(Debug, Clone)]
pub struct Caller(Key);

impl Caller {
    pub fn key(&self) -> &Key {
        &self.0
    }

    pub fn require(&self, need: Need) -> Result<()> {
        match (self.0.role, need) {
            (KeyRole::Admin, _)
            | (_, Need::Follow)
            | (KeyRole::Read, Need::Inspect)
            | (KeyRole::Chat, Need::Talk) => Ok(()),
            (KeyRole::Read, _) => {
                Err(Error::forbidden("a read key changes nothing; use an admin key"))
            }
            (KeyRole::Chat, _) => Err(Error::forbidden(
                "a chat key reaches only the sessions that it made; use an admin key",
            )),
        }
    }

    /// The conversation, if this caller may do `need` with it.
    pub fn enter(&self, conversation: Conversation, need: Need) -> Result<Conversation> {
        let Conversation { bot, session } = &conversation;
        let is_own = self.confined_to().is_none_or(|key| session.key_id == Some(key));
        if !self.reaches(bot.id) || !is_own || bot.deleted_at.is_some() {
            return Err(Error::not_found("session"));
        }
        self.require(need).map(|()| conversation)
    }

    /// For what belongs to no one bot.
    pub fn require_unlimited_admin(&self) -> Result<()> {
        self.require(Need::Administer)?;
        match self.bots() {
            Some(_) => {
                Err(Error::forbidden("this key is limited to some bots; use one that is not"))
            }
            None => Ok(()),
        }
    }

    pub fn bots(&self) -> Option<&[BotId]> {
        self.0.bots.as_deref()
    }

    pub(crate) fn reaches(&self, bot: BotId) -> bool {
        self.bots().is_none_or(|bots| bots.contains(&bot))
    }

    /// The key whose sessions are all that this caller may see, if it is so confined.
    pub(crate) fn confined_to(&self) -> Option<Uuid> {
        (self.0.role == KeyRole::Chat).then_some(self.0.id)
    }

    pub(crate) fn check_speaker(&self, person: Option<&PersonId>) -> Result<()> {
        if person.is_some_and(PersonId::is_owner) && self.0.role != KeyRole::Admin {
            return Err(Error::forbidden(
                "only an admin key may speak as owner; name another person",
            ));
        }
        Ok(())
    }

    pub(crate) fn cause(&self) -> Cause {
        Cause::by(ActorKind::Api, &self.0.name)
    }
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub role: KeyRole,
    /// Slugs or ids. Without them, the key reaches every bot.
    pub bots: Option<Vec<String>>,
    /// Shown as the author of the key's commits.
    pub name: Option<Label>,
}

#[derive(Serialize, ToSchema)]
pub struct IssuedKey {
    #[serde(flatten)]
    pub record: Key,
    /// The secret, shown this once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl Engine {
    pub async fn authenticate(&self, secret: &str) -> Result<Caller> {
        self.holder_of(&digest(secret)).await
    }

    /// For a request to a session, which is read along with the key. Whether the caller may see it
    /// is still for [`Caller::enter`] to say.
    pub async fn authenticate_in(
        &self,
        secret: &str,
        session: SessionId,
    ) -> Result<(Caller, Option<Conversation>)> {
        let digest = digest(secret);
        match self.statements.visit.submit((session, Some(digest.clone()))).await?? {
            Some(FoundSession { session, bot, key }) => {
                Ok((self.vet(key, &digest)?, Some(Conversation { bot, session })))
            }
            None => Ok((self.holder_of(&digest).await?, None)),
        }
    }

    pub(crate) async fn holder_of(&self, digest: &str) -> Result<Caller> {
        self.vet(keys::by_digest(&self.db, digest).await?, digest)
    }

    fn vet(&self, key: Option<Key>, digest: &str) -> Result<Caller> {
        let refuse = |detail: &str| Err(Error::new(Kind::Unauthorized, "unauthorized", detail));
        match key {
            Some(key) if key.revoked_at.is_some() => {
                refuse("this key was revoked; ask an admin for a new one")
            }
            Some(key) if !key.configured || digest == self.admin_digest => Ok(Caller(key)),
            _ => refuse("this key is not known; check it, or ask an admin for one"),
        }
    }

    pub(crate) async fn register_admin_key(&self) -> Result<()> {
        let key = Key { configured: true, ..record(KeyRole::Admin, None, Some("admin".into())) };
        keys::insert(&self.db, &key, &self.admin_digest).await?;
        if keys::by_digest(&self.db, &self.admin_digest)
            .await?
            .is_some_and(|key| key.revoked_at.is_some())
        {
            tracing::warn!(
                "the configured admin key was revoked; set a new SOULKEEP_ADMIN_TOKEN, or delete admin.key to get one"
            );
        }
        Ok(())
    }

    pub async fn create_key(&self, caller: &Caller, new: NewKey) -> Result<IssuedKey> {
        caller.require(Need::Administer)?;
        let bots = match &new.bots {
            Some(names) => Some(self.reachable_bots(caller, names).await?),
            None => caller.require_unlimited_admin().map(|()| None)?,
        };
        let secret = format!("sk_{}", random_token()?);
        let record = record(new.role, bots, new.name.map(|name| name.to_string()));
        keys::insert(&self.db, &record, &digest(&secret)).await?;
        Ok(IssuedKey { record, key: Some(secret) })
    }

    pub(crate) async fn reachable_bots(
        &self,
        caller: &Caller,
        names: &[String],
    ) -> Result<Vec<BotId>> {
        if !(1..=1000).contains(&names.len()) {
            return Err(Error::invalid("bots must name 1 to 1000 bots; leave it out to mean all"));
        }
        let mut ids = Vec::new();
        for name in names {
            ids.push(match self.bot(caller, name, Need::Administer).await {
                Ok(bot) => bot.id,
                Err(error) if error.kind != Kind::NotFound => return Err(error),
                Err(_) if caller.bots().is_some() => {
                    return Err(Error::forbidden(format!(
                        "this key does not reach {name:?}, so it cannot make one that does"
                    )));
                }
                Err(_) => return Err(Error::invalid(format!("bots: there is no bot {name:?}"))),
            });
        }
        Ok(ids)
    }

    pub async fn list_keys(&self, caller: &Caller, paging: &Paging) -> Result<Page<Key>> {
        caller.require(Need::Administer)?;
        paging.page(
            keys::list(&self.db, caller.bots(), paging.position()?, paging.rows()?).await?,
            |key| key.id,
        )
    }

    pub async fn revoke_key(&self, caller: &Caller, id: Uuid) -> Result<()> {
        caller.require(Need::Administer)?;
        keys::revoke(&self.db, id, caller.bots())
            .await?
            .then_some(())
            .ok_or_else(|| Error::not_found("key"))
    }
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
    Key { id, name, role, bots, configured: false, created_at, revoked_at: None }
}
