//! Rows that work cannot go on without, so that their absence is an error.

use soulkeep_core::ids::{BotId, SessionId, TurnId};
use soulkeep_store::bots::{self, Bot};
use soulkeep_store::channels::{self, Channel};
use soulkeep_store::epochs::{self, Epoch};
use soulkeep_store::sessions::{self, Session};
use soulkeep_store::turns::{self, Turn};
use soulkeep_store::{Db, Executor, Tx};
use uuid::Uuid;

use crate::{Code, Error, Result};

pub async fn bot(db: impl Executor<'_>, id: BotId) -> Result<Bot> {
    bots::get(db, id).await?.ok_or_else(|| Error::not_found(Code::BotNotFound))
}

pub async fn channel(db: &Db, id: Uuid) -> Result<Channel> {
    channels::get(db, id).await?.ok_or_else(|| Error::not_found(Code::ChannelNotFound))
}

pub async fn epoch(db: &Db, session: &Session, number: i32) -> Result<Epoch> {
    epochs::get(db, session.id, number).await?.ok_or_else(|| Error::not_found(Code::EpochNotFound))
}

pub async fn turn(db: impl Executor<'_>, id: TurnId) -> Result<Turn> {
    turns::get(db, id).await?.ok_or_else(|| Error::not_found(Code::TurnNotFound))
}

/// Begins a transaction in which nothing else happens to the session.
pub async fn lock_session(db: &Db, id: SessionId) -> Result<(Tx, Session)> {
    let mut tx = db.begin().await?;
    let session = sessions::lock(&mut tx, id).await?;
    Ok((tx, session.ok_or_else(|| Error::not_found(Code::SessionNotFound))?))
}
