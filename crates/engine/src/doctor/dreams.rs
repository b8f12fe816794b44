//! What doctor says of a bot's Dreams, which otherwise fail where nobody is looking.

use chrono::{TimeDelta, Utc};
use soulkeep_core::warning::Warning;
use soulkeep_store::bots::Bot;
use soulkeep_store::summaries;

use super::Doctor;
use crate::Result;

/// A shorter wait is only the queue at work.
const LONG_OVERDUE: TimeDelta = TimeDelta::hours(1);

impl Doctor {
    pub(super) async fn examine_dreams(&self, bot: &Bot) -> Result<Vec<Warning>> {
        if !self.models.dreams_with_tools(bot) {
            return Ok(Vec::new());
        }
        let (failing, overdue) = (self.failing_dreams(bot).await?, self.overdue_dreams(bot).await?);
        Ok(failing.into_iter().chain(overdue).collect())
    }

    async fn overdue_dreams(&self, bot: &Bot) -> Result<Option<Warning>> {
        let backlog = self.dreams.backlog(Some(bot.id)).await?;
        let wait = backlog.oldest.map(|due| Utc::now() - due).filter(|wait| *wait > LONG_OVERDUE);
        Ok(wait.map(|wait| {
            let detail = format!(
                "People or groups whose Dream is due: {}. One has waited for {} minutes. Raise max_dreams, or run a Dream now.",
                backlog.scopes,
                wait.num_minutes()
            );
            Warning::new("dream_backlog", detail)
        }))
    }

    async fn failing_dreams(&self, bot: &Bot) -> Result<Option<Warning>> {
        if let (Some(_), Err(error)) =
            (&bot.settings.dream_model, self.models.check_for_dreams(bot))
        {
            let detail =
                format!("No Dream can run. Change the setting dream_model: {}", error.detail);
            return Ok(Some(Warning::new("dreams_failing", detail)));
        }
        let failures = summaries::failing(&self.db, bot.id).await?;
        Ok(failures.first().map(|last| {
            let detail = format!(
                "People or groups whose last Dream failed: {}. Remove the cause, then run a Dream. The latest gave: {}",
                failures.len(),
                last.detail
            );
            Warning::new("dreams_failing", detail)
        }))
    }
}
