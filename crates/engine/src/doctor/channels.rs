//! What doctor has to say of a bot's channels.

use soulkeep_core::settings::EditPolicy;
use soulkeep_core::warning::Warning;
use soulkeep_store::bots::Bot;
use soulkeep_store::channels::deliveries::{self, DeliveryStatus};
use soulkeep_store::channels::pairings::{self, PairingStatus};
use soulkeep_store::channels::{self, Access};

use super::Doctor;
use crate::{Code, Result};

const EXAMINED: i64 = 100;

impl Doctor {
    pub(super) async fn examine_channels(&self, bot: &Bot) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        let settings = &bot.settings;
        for channel in channels::list(&self.db, Some(bot.id), None, EXAMINED).await? {
            let name = format!("The {} channel {}", channel.platform, channel.id);
            if let Some(error) = &channel.error {
                warnings.push(Warning::new(
                    "channel_down",
                    format!("{name} cannot reach its platform: {error}. Check its config."),
                ));
            }
            for (policy, setting, what) in [
                (settings.soul_edits, "soul_edits", "its Soul and skills"),
                (settings.shared_edits, "shared_edits", "shared files"),
            ] {
                if channel.access == Access::Open && policy == EditPolicy::Allow {
                    let detail = format!(
                        "{name} is open, so any stranger can have the bot edit {what} unreviewed. Set {setting} to propose or deny."
                    );
                    warnings.push(Warning::new("open_channel_edits", detail));
                }
            }
        }
        if !deliveries::list(&self.db, bot.id, Some(DeliveryStatus::Failed), None, 1)
            .await?
            .is_empty()
        {
            let detail = format!(
                "Some replies were not delivered. GET /v1/bots/{}/deliveries?status=failed says why; retry them there.",
                bot.slug
            );
            warnings.push(Warning::new("deliveries_failed", detail));
        }
        if !pairings::list(&self.db, bot.id, Some(PairingStatus::Pending), None, 1)
            .await?
            .is_empty()
        {
            warnings.push(Warning::new(
                "pairings_waiting",
                "People or groups are waiting to be paired. Approve or block them.".to_owned(),
            ));
        }
        match self.gateway.check_budget(bot).await {
            Err(error) if error.code == Code::BudgetExhausted => {
                warnings.push(Warning::new("budget_exhausted", error.detail))
            }
            checked => checked?,
        }
        Ok(warnings)
    }
}
