//! Finding the bots that a caller names and may reach.

use soulkeep_core::ids::BotId;
use soulkeep_core::names::Slug;
use soulkeep_store::Db;
use soulkeep_store::bots::{self, Bot};

use super::{Caller, Need};
use crate::{Code, Error, Kind, Result};

/// The bot with this slug or id, if `caller` may do `need` with it.
pub async fn find_bot(db: &Db, caller: &Caller, name: &str, need: Need) -> Result<Bot> {
    let bot = find_bot_even_if_deleted(db, caller, name, need).await?;
    if bot.deleted_at.is_some() {
        let detail = format!(
            "this bot was deleted; an admin can bring it back with POST /v1/bots/{}/undelete",
            bot.slug
        );
        return Err(Error::new(Code::BotNotFound, detail));
    }
    Ok(bot)
}

pub async fn find_bot_even_if_deleted(
    db: &Db,
    caller: &Caller,
    name: &str,
    need: Need,
) -> Result<Bot> {
    let bot = match (name.parse::<BotId>(), Slug::parse(name)) {
        (Ok(id), _) => bots::get(db, id).await?,
        (_, Ok(slug)) => bots::by_slug(db, &slug).await?,
        _ => None,
    };
    let bot = bot.filter(|bot| caller.reaches(bot.id));
    let bot = bot.ok_or_else(|| Error::not_found(Code::BotNotFound))?;
    caller.require(need).map(|()| bot)
}

/// The bots that `caller` reaches, or of those the one `named`. An id may be a purged bot's.
pub async fn narrowed(db: &Db, caller: &Caller, named: Option<&str>) -> Result<Option<Vec<BotId>>> {
    let Some(name) = named else { return Ok(caller.bots().map(<[BotId]>::to_vec)) };
    Ok(Some(vec![match name.parse() {
        Ok(id) if caller.reaches(id) => id,
        _ => find_bot_even_if_deleted(db, caller, name, Need::Follow).await?.id,
    }]))
}

pub async fn reachable_bots(db: &Db, caller: &Caller, names: &[String]) -> Result<Vec<BotId>> {
    if !(1..=1000).contains(&names.len()) {
        return Err(Error::invalid("bots must name 1 to 1000 bots; leave it out to mean all"));
    }
    let mut ids = Vec::new();
    for name in names {
        ids.push(match find_bot(db, caller, name, Need::Administer).await {
            Ok(bot) => bot.id,
            Err(error) if error.kind() != Kind::NotFound => return Err(error),
            Err(_) if caller.bots().is_some() => {
                return Err(Error::forbidden(format!(
                    "this key does not reach {name:?}, so it cannot make anything for it"
                )));
            }
            Err(_) => return Err(Error::invalid(format!("bots: there is no bot {name:?}"))),
        });
    }
    Ok(ids)
}
