//! Requests to talk, as an admin approves and blocks them.

use serde::Deserialize;
use soulkeep_core::names::{Label, PersonId, Slug};
use soulkeep_store::bots::Bot;
use soulkeep_store::channels::pairings::{self, Pairing, PairingKind, PairingStatus};
use soulkeep_store::people::{self, Account};
use soulkeep_store::{Db, channels};
use utoipa::ToSchema;

use super::access::stranger;
use crate::page::{Page, Paging};
use crate::{Code, Error, Result};

/// Without the letters and digits that look alike.
const CODE_ALPHABET: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// The person whose account this is, such as `owner`. Without it, a new person.
    pub person: Option<PersonId>,
}

pub struct Pairings {
    pub(crate) db: Db,
}

impl Pairings {
    pub async fn list(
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

    pub async fn approve(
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
                people::meet_as(&mut tx, bot.id, &person, pairing.name.as_deref()).await?;
                people::link(&mut tx, bot.id, &person, &account(&platform, &pairing)?).await?;
            }
        }
        tx.commit().await?;
        Ok(pairing)
    }

    /// Makes its holder a stranger again, whether they were waiting, approved or blocked.
    pub async fn withdraw(&self, bot: &Bot, code: &str) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let pairing =
            pairings::delete(&mut tx, bot.id, &typed(code)).await?.ok_or_else(no_pairing)?;
        let channel = channels::get(&mut *tx, pairing.channel_id).await?.ok_or_else(no_pairing)?;
        // A person's approval is the link of their account, which a block leaves in place.
        if pairing.kind == PairingKind::Person
            && pairing.status != PairingStatus::Pending
            && let Some(person) =
                people::linked(&mut *tx, bot.id, &channel.platform, &pairing.subject).await?
        {
            people::unlink(&mut *tx, bot.id, &person, &account(&channel.platform, &pairing)?)
                .await?;
        }
        Ok(tx.commit().await?)
    }

    /// The bot stops hearing that account or group on this channel, until it is approved again.
    pub async fn block(&self, bot: &Bot, code: &str) -> Result<Pairing> {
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

fn account(platform: &str, pairing: &Pairing) -> Result<Account> {
    Ok(Account { platform: Slug::parse(platform)?, account: Label::parse(&pairing.subject)? })
}

fn typed(code: &str) -> String {
    code.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_uppercase()).collect()
}

fn no_pairing() -> Error {
    Error::not_found(Code::PairingNotFound)
}
