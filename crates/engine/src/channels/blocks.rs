//! Blocking any account or chat, whether or not it has ever asked to be paired.

use chrono::{SubsecRound, Utc};
use serde::Deserialize;
use soulkeep_channels::PLATFORMS;
use soulkeep_core::ids::SessionId;
use soulkeep_core::names::Label;
use soulkeep_store::Db;
use soulkeep_store::bots::Bot;
use soulkeep_store::channels::blocks::{self, Block};
use soulkeep_store::channels::chats;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::page::{Page, Paging};
use crate::{Code, Error, Result};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBlock {
    pub platform: String,
    /// The platform's id of a sender.
    pub account: Option<Label>,
    /// The platform's id of a group or another chat.
    pub chat: Option<Label>,
}

pub struct Blocks {
    pub(crate) db: Db,
}

impl Blocks {
    /// Blocking twice gives the same block.
    pub async fn create(&self, bot: &Bot, new: NewBlock) -> Result<Block> {
        let NewBlock { platform, account, chat } = new;
        if !PLATFORMS.contains(&platform.as_str()) {
            return Err(Error::invalid(format!(
                "platform must be one of {}",
                PLATFORMS.join(", ")
            )));
        }
        let (is_chat, subject) = match (account, chat) {
            (Some(account), None) => (false, account.to_string()),
            (None, Some(chat)) => (true, chat.to_string()),
            _ => return Err(Error::invalid("account or chat must be given, and not both")),
        };
        let (id, created_at) = (Uuid::now_v7(), Utc::now().trunc_subsecs(6));
        let block = Block { id, platform, is_chat, subject, created_at };
        Ok(blocks::insert(&self.db, bot.id, &block).await?.pop().unwrap_or(block))
    }

    pub async fn list(&self, bot: &Bot, paging: &Paging) -> Result<Page<Block>> {
        let blocks = blocks::list(&self.db, bot.id, paging.position()?, paging.rows()?).await?;
        paging.page(blocks, |block| block.id)
    }

    pub async fn delete(&self, bot: &Bot, id: Uuid) -> Result<()> {
        let was_there = blocks::delete(&self.db, bot.id, id).await?;
        was_there.then_some(()).ok_or_else(|| Error::not_found(Code::BlockNotFound))
    }

    /// The platform's id of the chat that is in this session now.
    pub async fn chat_in(&self, session: SessionId) -> Result<Option<String>> {
        Ok(chats::in_session(&self.db, session).await?)
    }
}
