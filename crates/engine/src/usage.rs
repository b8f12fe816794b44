//! What bots spend, and their daily budgets.

use chrono::{NaiveDate, Utc};
use soulkeep_core::text::grouped;
use soulkeep_core::transcript::Usage;
use soulkeep_store::bots::Bot;
use soulkeep_store::usage;
pub use soulkeep_store::usage::DayOfUsage;

use crate::page::{Page, Paging};
use crate::{Engine, Error, Kind, Result};

pub const OUT_OF_BUDGET: &str = "budget_exhausted";

impl Engine {
    pub async fn list_usage(&self, bot: &Bot, paging: &Paging) -> Result<Page<DayOfUsage>> {
        let before = paging.position::<NaiveDate>()?.map(|day| day.max(NaiveDate::default()));
        paging.page(usage::list(&self.db, bot.id, before, paging.rows()?).await?, |day| day.day)
    }

    /// Work that has begun is finished, so a day can end somewhat over its budget.
    pub(crate) async fn check_budget(&self, bot: &Bot) -> Result<()> {
        match bot.settings.daily_token_budget {
            Some(budget)
                if usage::spent(&self.db, bot.id, today(bot)).await? >= i64::from(budget) =>
            {
                let detail = format!(
                    "this bot has used its daily budget of {} tokens; wait for midnight in its time zone, or raise daily_token_budget",
                    grouped(budget as usize)
                );
                Err(Error::new(Kind::Busy, OUT_OF_BUDGET, detail))
            }
            _ => Ok(()),
        }
    }

    /// Adds a model call that is no step of a turn to the bot's day.
    pub(crate) async fn charge(&self, bot: &Bot, spent: Usage) -> Result<()> {
        self.metrics.spent(spent);
        Ok(usage::add(&self.db, bot.id, today(bot), spent).await?)
    }
}

pub(crate) fn today(bot: &Bot) -> NaiveDate {
    bot.settings.time_zone.local(Utc::now()).date_naive()
}
