//! The Dreams that are due and not done.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use soulkeep_core::dream;
use soulkeep_core::ids::BotId;
use soulkeep_store::summaries::{self, Awaiting};
use soulkeep_store::{StoreError, bots};

use super::Dreams;

/// How many sessions, and how many cursors, are counted at most.
const MOST: i64 = 10_000;

pub struct DreamBacklog {
    /// How many people and groups wait.
    pub scopes: usize,
    /// When the one that has waited longest became due.
    pub oldest: Option<DateTime<Utc>>,
}

impl Dreams {
    /// Of one bot, or of all.
    pub(crate) async fn backlog(&self, bot: Option<BotId>) -> Result<DreamBacklog, StoreError> {
        // These include what the scheduler has yet to look at and put off.
        let candidates = summaries::awaiting(&self.db, bot, MOST).await?;
        let ids = Vec::from_iter(HashSet::<_>::from_iter(candidates.iter().map(|it| it.bot_id)));
        let bots = bots::list(&self.db, Some(&ids), false, None, i64::MAX).await?;
        let bots: HashMap<_, _> = bots.into_iter().map(|bot| (bot.id, bot.settings)).collect();
        let due = |Awaiting { bot_id, scope, is_session, since, not_before }: &Awaiting| {
            let rule = if *is_session { dream::summary_due } else { dream::run_due };
            Some(rule(bots.get(bot_id)?, &scope.audience(), *since)?.max(*not_before))
        };
        let (now, mut scopes, mut oldest) = (Utc::now(), HashSet::new(), None);
        for candidate in &candidates {
            if let Some(due) = due(candidate).filter(|due| *due <= now) {
                scopes.insert((candidate.bot_id, candidate.scope.to_string()));
                oldest = Some(due.min(oldest.unwrap_or(due)));
            }
        }
        Ok(DreamBacklog { scopes: scopes.len(), oldest })
    }
}
