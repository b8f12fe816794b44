//! What doctor says of a bot's Dreams, which otherwise fail where nobody is looking.

use soulkeep_core::warning::Warning;
use soulkeep_store::bots::Bot;
use soulkeep_store::summaries;

use crate::{Engine, Result};

impl Engine {
    pub(crate) async fn examine_dreams(&self, bot: &Bot) -> Result<Option<Warning>> {
        if let (Some(_), Err(error)) = (&bot.settings.dream_model, self.models.for_dreams(bot)) {
            let detail =
                format!("No Dream can run. Change the setting dream_model: {}", error.detail);
            return Ok(Some(Warning::new("dreams_failing", detail)));
        }
        let failures = summaries::failing(&self.db, bot.id).await?;
        Ok(failures.first().map(|last| {
            let detail = format!(
                "People or groups whose last Dream failed: {}. Remove the cause, then POST /v1/bots/{}/dreams. The latest gave: {}",
                failures.len(),
                bot.slug,
                last.detail
            );
            Warning::new("dreams_failing", detail)
        }))
    }
}
