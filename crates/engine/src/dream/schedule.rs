//! Deciding which bot dreams next, and what one Dream job takes on.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use soulkeep_core::access::Audience;
use soulkeep_core::dream;
use soulkeep_core::ids::BotId;
use soulkeep_store::bots::Bot;
use soulkeep_store::jobs::{self, Job, Work};
use soulkeep_store::summaries::{self, Among, Cursor, Uncovered};
use tokio::time::sleep;
use uuid::Uuid;

use super::Dreams;
use crate::queue::Worker;
use crate::{Error, Result, lookup};

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// The gap between the starts of two scheduled Dreams.
const STAGGER: Duration = Duration::from_millis(100);
/// One scope's backlog must not keep the others waiting.
const RUNS_PER_SCOPE: usize = 5;

/// Whether what was put off for one state of a bot may stay so in the other.
pub(crate) fn dream_alike(a: &Bot, b: &Bot) -> bool {
    (&a.settings, &a.model, a.deleted_at) == (&b.settings, &b.model, b.deleted_at)
}

impl Dreams {
    pub(crate) async fn schedule(self: Arc<Self>) -> Result<()> {
        let busy = jobs::dreaming(&self.db).await?;
        let mut pause = LOOK_EVERY;
        if busy.len() < self.max_dreams && !self.queue.draining.is_cancelled() {
            let among = Among::DueExcept(&busy);
            let (sessions, cursors) = (
                summaries::uncovered(&self.db, among).await?,
                summaries::cursors(&self.db, among).await?,
            );
            if sessions.len().max(cursors.len()) >= 200 {
                pause = STAGGER;
            }
            let (sessions, cursors) = self.keep_due(sessions, cursors).await?;
            if let Some(bot) = cursors
                .first()
                .map(|cursor| cursor.bot_id)
                .or(sessions.first().map(|session| session.bot_id))
            {
                self.start(bot).await?;
                pause = STAGGER;
            }
        }
        sleep(pause).await;
        Ok(())
    }

    async fn start(self: &Arc<Self>, bot: BotId) -> Result<()> {
        let mut tx = self.db.begin().await?;
        // All servers count under one lock.
        jobs::lock_lane(&mut tx, Uuid::nil()).await?;
        let busy = jobs::dreaming(&mut *tx).await?;
        if busy.len() >= self.max_dreams || busy.contains(&bot) {
            return Ok(());
        }
        self.queue
            .submit(self, tx, Job::new(bot, bot.uuid(), Work::Dream { requested: false }))
            .await
    }

    /// Returns those whose time has come, and puts off the rest until it will have.
    async fn keep_due(
        &self,
        sessions: Vec<Uncovered>,
        cursors: Vec<Cursor>,
    ) -> Result<(Vec<Uncovered>, Vec<Cursor>)> {
        let mut bots = HashMap::new();
        for id in sessions
            .iter()
            .map(|session| session.bot_id)
            .chain(cursors.iter().map(|cursor| cursor.bot_id))
            .collect::<Vec<_>>()
        {
            if let Entry::Vacant(new) = bots.entry(id) {
                new.insert(lookup::bot(&self.db, id).await?);
            }
        }
        let now = Utc::now();
        let when = |id: BotId, due: &dyn Fn(&Bot) -> Option<DateTime<Utc>>| {
            let bot = bots.get(&id).filter(|bot| bot.deleted_at.is_none())?;
            // A model may be configured by the next start.
            let earliest =
                self.models.check_for_dreams(bot).err().map(|_| now + TimeDelta::hours(1));
            due(bot).map(|due| earliest.map_or(due, |earliest| due.max(earliest)))
        };
        let (mut idle, mut later, mut ripe) = (Vec::new(), Vec::new(), Vec::new());
        for session in sessions {
            match when(session.bot_id, &|bot| {
                dream::summary_due(&bot.settings, &session.scope.audience(), session.active_at)
            }) {
                Some(due) if due <= now => idle.push(session),
                due => later.push((session.id, due)),
            }
        }
        if !later.is_empty() {
            summaries::put_off_sessions(&self.db, &later).await?;
        }
        for cursor in cursors {
            let due = when(cursor.bot_id, &|bot| {
                let due =
                    dream::run_due(&bot.settings, &cursor.scope.audience(), cursor.waiting_since)?;
                Some(if self.models.dreams_with_tools(bot) {
                    due
                } else {
                    due.max(now + TimeDelta::days(1))
                })
            });
            match due {
                Some(due) if due <= now => ripe.push(cursor),
                due => summaries::put_off_cursor(&self.db, &cursor, due).await?,
            }
        }
        // A change of settings since they were read found nothing put off yet, and so undid none of this.
        for (id, before) in bots {
            if !dream_alike(&before, &lookup::bot(&self.db, id).await?) {
                summaries::reconsider(&self.db, id).await?;
            }
        }
        Ok((idle, ripe))
    }

    /// Summarises the bot's idle sessions, then dreams its scopes. If `requested`, all of them.
    async fn run_dreams(&self, job: &Job, requested: bool) -> Result<()> {
        let bot = lookup::bot(&self.db, job.bot_id).await?;
        let among = match requested {
            true => Among::AllOf {
                bot: bot.id,
                anonymous: dream::covers(&bot.settings, &Audience::Anonymous),
            },
            false => Among::DueOf(bot.id),
        };
        let mut sessions = summaries::uncovered(&self.db, among).await?;
        if !requested {
            sessions = self.keep_due(sessions, Vec::new()).await?.0;
        }
        sessions.sort_by_key(|session| session.active_at);
        for session in sessions {
            self.summarise_for_history(job, &bot, session).await?;
        }
        let mut cursors = summaries::cursors(&self.db, among).await?;
        if !requested {
            cursors = self.keep_due(Vec::new(), cursors).await?.1;
        }
        for mut cursor in cursors {
            for _ in 0..RUNS_PER_SCOPE {
                if !self.dream_scope(job, &bot, &cursor).await? {
                    break;
                }
                cursor.failures = 0;
            }
        }
        self.queue.close(job).await
    }
}

impl Worker for Dreams {
    type Known = ();

    async fn work(self: &Arc<Self>, job: &Job, _: Option<()>) -> Result<()> {
        self.run_dreams(job, job.work == Work::Dream { requested: true }).await
    }

    async fn fail(&self, job: &Job, error: &Error) -> Result<()> {
        tracing::warn!("a Dream was given up: {error}");
        self.queue.close(job).await
    }
}
