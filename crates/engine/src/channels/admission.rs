//! Who may talk: pairing, blocking and the rate limit. None of it calls a model.

use serde::Deserialize;
use soulkeep_channels::Incoming;
use soulkeep_core::names::{Label, PersonId, Slug};
use soulkeep_core::text::{digest, excerpt};
use soulkeep_store::bots::Bot;
use soulkeep_store::channels::pairings::{self, Pairing, PairingKind, PairingStatus};
use soulkeep_store::channels::{self, Access, Channel, chats};
use soulkeep_store::people::{self, Account};
use utoipa::ToSchema;

use crate::page::{Page, Paging};
use crate::{Engine, Error, Result};

/// Without the letters and digits that look alike.
const CODE_ALPHABET: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";
/// How often in a minute one stranger is told their code.
const REMINDERS: i32 = 3;

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// The person whose account this is, such as `owner`. Without it, a new person.
    pub person: Option<PersonId>,
}

pub(super) enum Admission {
    Talk(PersonId),
    Pair(PairingKind),
    TooFast,
    Ignore,
}

impl Engine {
    /// Whether the chat and the sender are let in, before anything is looked up for them.
    pub(super) async fn admit_sender(
        &self,
        channel: &Channel,
        message: &Incoming,
    ) -> Result<Admission> {
        let Incoming { chat, sender, .. } = message;
        let group = match chat.is_group {
            true => pairings::status(&self.db, channel.id, PairingKind::Group, &chat.id).await?,
            false => None,
        };
        let own = pairings::status(&self.db, channel.id, PairingKind::Person, &sender.id).await?;
        if [group, own].contains(&Some(PairingStatus::Blocked)) {
            return Ok(Admission::Ignore);
        }
        let linked =
            people::linked(&self.db, channel.bot_id, &channel.platform, &sender.id).await?;
        let approved =
            if chat.is_group { group == Some(PairingStatus::Approved) } else { linked.is_some() };
        if channel.access == Access::Paired && !approved {
            let tell = message.addressed
                && chats::count(&self.db, channel.id, &sender.id).await? <= REMINDERS;
            let kind = if chat.is_group { PairingKind::Group } else { PairingKind::Person };
            return Ok(if tell { Admission::Pair(kind) } else { Admission::Ignore });
        }
        Ok(Admission::Talk(linked.map_or_else(|| stranger(&channel.platform, &sender.id), Ok)?))
    }

    /// For a message that the bot is about to answer. The first one too many is told so.
    pub(super) async fn admit_rate(
        &self,
        channel: &Channel,
        sender: &str,
        person: PersonId,
    ) -> Result<Admission> {
        if channel.access == Access::Paired || person != stranger(&channel.platform, sender)? {
            return Ok(Admission::Talk(person));
        }
        Ok(match chats::count(&self.db, channel.id, sender).await? - channel.rate_per_minute {
            ..=0 => Admission::Talk(person),
            1 => Admission::TooFast,
            _ => Admission::Ignore,
        })
    }

    pub async fn list_pairings(
        &self,
        bot: &Bot,
        status: Option<PairingStatus>,
        paging: &Paging,
    ) -> Result<Page<Pairing>> {
        paging.page(
            pairings::list(&self.db, bot.id, status, paging.position()?, paging.rows()?).await?,
            |pairing| pairing.id,
        )
    }

    pub async fn approve_pairing(
        &self,
        bot: &Bot,
        code: &str,
        Approval { person }: Approval,
    ) -> Result<Pairing> {
        let mut tx = self.db.begin().await?;
        let pairing = pairings::decide(&mut tx, bot.id, &typed(code), PairingStatus::Approved)
            .await?
            .ok_or_else(no_pairing)?;
        match (pairing.kind, person) {
            (PairingKind::Group, Some(_)) => {
                return Err(Error::invalid(
                    "this code is a group's, which cannot be linked to a person",
                ));
            }
            (PairingKind::Group, None) => {}
            (PairingKind::Person, person) => {
                let platform = channels::get(&mut *tx, pairing.channel_id)
                    .await?
                    .ok_or_else(no_pairing)?
                    .platform;
                let known = people::linked(&mut *tx, bot.id, &platform, &pairing.subject).await?;
                let person =
                    person.or(known).map_or_else(|| stranger(&platform, &pairing.subject), Ok)?;
                let account = Account {
                    platform: Slug::parse(&platform)?,
                    account: Label::parse(&pairing.subject)?,
                };
                people::meet_as(&mut tx, bot.id, &person, pairing.name.as_deref()).await?;
                people::link(&mut tx, bot.id, &person, &account).await?;
            }
        }
        tx.commit().await?;
        Ok(pairing)
    }

    /// The bot stops hearing that account or group on this channel, until it is approved again.
    pub async fn block_pairing(&self, bot: &Bot, code: &str) -> Result<Pairing> {
        let mut tx = self.db.begin().await?;
        let pairing = pairings::decide(&mut tx, bot.id, &typed(code), PairingStatus::Blocked)
            .await?
            .ok_or_else(no_pairing)?;
        tx.commit().await?;
        Ok(pairing)
    }
}

pub(super) fn new_code() -> Result<String> {
    let mut bytes = [0; 8];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    Ok(bytes.iter().map(|byte| char::from(CODE_ALPHABET[usize::from(byte % 32)])).collect())
}

/// A name that someone chose on a platform, as one short line.
pub(super) fn display_name(name: Option<&str>) -> Option<String> {
    Some(excerpt(&name?.replace(char::is_control, " "), 100)).filter(|name| !name.is_empty())
}

/// The person that an account is until an admin links it. Stored memory depends on this mapping.
fn stranger(platform: &str, account: &str) -> Result<PersonId> {
    Ok(PersonId::parse(&format!("{platform}:{account}"))
        .or_else(|_| PersonId::parse(&format!("{platform}#{}", digest(account))))?)
}

fn typed(code: &str) -> String {
    code.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_uppercase()).collect()
}

fn no_pairing() -> Error {
    Error::not_found("pairing")
}
