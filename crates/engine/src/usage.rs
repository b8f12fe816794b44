//! Tokens summed over bots, models, people and days.

use chrono::{Datelike, NaiveDate};
use serde::Deserialize;
use soulkeep_core::names::PersonId;
use soulkeep_store::Db;
pub use soulkeep_store::usage::UsageSum;
use soulkeep_store::usage::{self, Summing};
use utoipa::IntoParams;

use crate::access::{self, Caller, Need};
use crate::page::{Page, Paging};
use crate::{Error, Result};

const KEYS: [&str; 4] = ["bot", "model", "person", "day"];

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UsageFilter {
    /// The first day, in each bot's time zone.
    pub from: Option<NaiveDate>,
    /// The last day.
    pub to: Option<NaiveDate>,
    /// Any of `bot`, `model`, `person` and `day`, with commas between them. Without it, one total.
    pub group_by: Option<String>,
    /// Only this bot's: a slug or an id.
    pub bot: Option<String>,
    /// Only this person's.
    #[param(value_type = Option<String>)]
    pub person: Option<PersonId>,
}

pub struct UsageReports {
    pub(crate) db: Db,
}

impl UsageReports {
    pub async fn sum(
        &self,
        caller: &Caller,
        filter: &UsageFilter,
        paging: &Paging,
    ) -> Result<Page<UsageSum>> {
        caller.require(Need::Inspect)?;
        let UsageFilter { from, to, group_by, bot, person } = filter;
        let keys = group_by.iter().flat_map(|keys| keys.split(',')).map(str::trim);
        let keys = Vec::from_iter(keys.filter(|key| !key.is_empty()));
        if !keys.iter().all(|key| KEYS.contains(key)) {
            return Err(Error::invalid(format!(
                "group_by takes {}, with commas between them",
                KEYS.join(", ")
            )));
        }
        let is_odd = [from, to].into_iter().flatten().any(|day| !(1..=9999).contains(&day.year()));
        if is_odd || from.zip(*to).is_some_and(|(from, to)| from > to) {
            return Err(Error::invalid(
                "from must not be after to, and both lie in the years 1 to 9999",
            ));
        }
        let bots = access::narrowed(&self.db, caller, bot.as_deref()).await?;
        let [by_bot, by_model, by_person, by_day] = KEYS.map(|key| keys.contains(&key));
        let summing = Summing {
            bots: bots.as_deref(),
            person: person.as_ref(),
            from: *from,
            to: *to,
            by_bot,
            by_model,
            by_person,
            by_day,
        };
        let skip = paging.position::<u32>()?.map_or(0, i64::from);
        let next = skip + paging.size()? as i64;
        paging.page(usage::sum(&self.db, &summing, skip, paging.rows()?).await?, |_| next)
    }
}
