//! What bots spend, and their daily budgets.

use chrono::{NaiveDate, Utc};
use soulkeep_core::ids::BotId;
use soulkeep_core::names::PersonId;
use soulkeep_core::settings::TimeZone;
use soulkeep_core::text::grouped;
use soulkeep_core::transcript::Usage;
use soulkeep_store::bots::Bot;
use soulkeep_store::usage::Account;
pub use soulkeep_store::usage::DayOfUsage;
use soulkeep_store::{Db, usage};

use super::Gateway;
use crate::page::{Page, Paging};
use crate::{Code, Error, Result};

impl Gateway {
    pub async fn usage(&self, bot: &Bot, paging: &Paging) -> Result<Page<DayOfUsage>> {
        let before = paging.position::<NaiveDate>()?.map(|day| day.max(NaiveDate::default()));
        paging.page(usage::list(&self.db, bot.id, before, paging.rows()?).await?, |day| day.day)
    }

    /// For a turn, which is refused before its message is stored.
    pub(crate) async fn check_budget(&self, bot: &Bot) -> Result<()> {
        Budget::of(bot).check(&self.db).await
    }
}

#[derive(Clone, Copy)]
pub(super) struct Budget {
    bot: BotId,
    tokens_a_day: Option<u32>,
    time_zone: TimeZone,
}

impl Budget {
    pub fn of(Bot { id, settings, .. }: &Bot) -> Self {
        Self { bot: *id, tokens_a_day: settings.daily_token_budget, time_zone: settings.time_zone }
    }

    pub async fn check(self, db: &Db) -> Result<()> {
        match self.tokens_a_day {
            Some(most) if usage::spent(db, self.bot, self.today()).await? >= i64::from(most) => {
                let detail = format!(
                    "this bot has used its daily budget of {} tokens; wait for midnight in its time zone, or raise daily_token_budget",
                    grouped(most as usize)
                );
                Err(Error::new(Code::BudgetExhausted, detail))
            }
            _ => Ok(()),
        }
    }

    pub fn bill(self, db: &Db, model: &str, person: Option<PersonId>, usage: Usage) -> Bill {
        let account = Account { day: self.today(), model: model.to_owned(), person };
        Bill { unpaid_in: Some(db.clone()), bot: self.bot, account, usage }
    }

    fn today(self) -> NaiveDate {
        self.time_zone.local(Utc::now()).date_naive()
    }
}

/// The cost of one call. If it is dropped unpaid, as when a turn is cancelled, it pays itself.
pub struct Bill {
    unpaid_in: Option<Db>,
    bot: BotId,
    pub account: Account,
    pub usage: Usage,
}

impl Bill {
    pub async fn pay(&mut self) -> Result<()> {
        let Some(db) = self.unpaid_in.take() else { return Ok(()) };
        Ok(usage::add(&db, self.bot, &self.account, self.usage).await?)
    }

    /// For a turn, which saves a round trip by paying in the statement that stores its step.
    pub fn mark_paid(mut self) {
        self.unpaid_in = None;
    }
}

impl Drop for Bill {
    fn drop(&mut self) {
        let (Some(db), Ok(runtime)) =
            (self.unpaid_in.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let (bot, account, usage) = (self.bot, self.account.clone(), self.usage);
        runtime.spawn(async move {
            if let Err(error) = usage::add(&db, bot, &account, usage).await {
                tracing::warn!("a model call is missing from its bot's usage: {error}");
            }
        });
    }
}
