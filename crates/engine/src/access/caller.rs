//! Who makes a request, and what their key allows.

use soulkeep_core::history::{ActorKind, Cause};
use soulkeep_core::ids::BotId;
use soulkeep_core::names::PersonId;
use soulkeep_store::keys::{Key, KeyRole};
use uuid::Uuid;

use crate::conversation::Conversation;
use crate::{Code, Error, Result};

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
pub struct Caller {
    pub(super) key: Key,
    /// Of the secret, so that a long request can be checked again.
    pub(crate) digest: String,
}

impl Caller {
    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn require(&self, need: Need) -> Result<()> {
        match (self.key.role, need) {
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
            return Err(Error::not_found(Code::SessionNotFound));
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
        self.key.bots.as_deref()
    }

    pub(crate) fn reaches(&self, bot: BotId) -> bool {
        self.bots().is_none_or(|bots| bots.contains(&bot))
    }

    /// The key whose sessions are all that this caller may see, if it is so confined.
    pub(crate) fn confined_to(&self) -> Option<Uuid> {
        (self.key.role == KeyRole::Chat).then_some(self.key.id)
    }

    /// Who speaks, if the request has `named` them: a key that is bound to a person needs no name.
    pub(crate) fn speaker(&self, named: Option<PersonId>) -> Result<Option<PersonId>> {
        self.check_name(named.as_ref())?;
        match (&self.key.person, named) {
            (Some(own), Some(named)) if *own != named => {
                Err(Error::forbidden(format!("this key speaks only for {own}")))
            }
            (own, named) => Ok(named.or_else(|| own.clone())),
        }
    }

    pub(crate) fn check_name(&self, name: Option<&PersonId>) -> Result<()> {
        if name.is_some_and(PersonId::is_owner) && self.key.role != KeyRole::Admin {
            return Err(Error::forbidden(
                "only an admin key may speak as owner; name another person",
            ));
        }
        Ok(())
    }

    pub(crate) fn cause(&self) -> Cause {
        Cause::by(ActorKind::Api, &self.key.name)
    }
}
