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
pub struct Caller(pub(super) Key);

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
