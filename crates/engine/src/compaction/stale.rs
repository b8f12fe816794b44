//! Compacting all of a bot's stale sessions. The request sees to the newest, and a job to the rest.

use std::sync::Arc;
use std::time::Duration;

use soulkeep_core::ids::{BotId, SessionId};
use soulkeep_store::bots::Bot;
use soulkeep_store::jobs::{self, Job, Work};
use soulkeep_store::{Tx, sessions};

use super::Compaction;
use crate::{Result, lookup};

/// How many sessions a request examines, and then each step of the job.
const AT_ONCE: i64 = 1_000;
const AT_A_STEP: i64 = 200;
/// The job waits while this many of the bot's compactions do, so that the queue stays short.
const MOST_WAITING: i64 = 200;
const WAIT: Duration = Duration::from_secs(1);

pub struct StaleSessions {
    pub queued: Vec<SessionId>,
    /// Older sessions are left, and are seen to in the background.
    pub continues: bool,
}

/// The stale ones among some sessions, and the oldest of them all if there may be older ones.
struct Examined {
    stale: Vec<SessionId>,
    oldest: Option<SessionId>,
}

impl Compaction {
    pub async fn request_for_stale(self: &Arc<Self>, bot: &Bot) -> Result<StaleSessions> {
        let examined = self.examine(bot, None, AT_ONCE).await?;
        let mut tx = self.db.begin().await?;
        let queued = self.queue_examined(&mut tx, bot.id, &examined).await?;
        tx.commit().await?;
        Ok(StaleSessions { queued, continues: examined.oldest.is_some() })
    }

    pub(super) async fn go_on_with_stale(&self, job: &Job, before: SessionId) -> Result<()> {
        while jobs::count_compactions(&self.db, job.bot_id).await? >= MOST_WAITING {
            if self.queue.draining.run_until_cancelled(tokio::time::sleep(WAIT)).await.is_none() {
                return self.queue.postpone(job, Duration::ZERO).await;
            }
        }
        let bot = lookup::bot(&self.db, job.bot_id).await?;
        let examined = self.examine(&bot, Some(before), AT_A_STEP).await?;
        let mut tx = self.queue.hold_alone(job).await?;
        self.queue_examined(&mut tx, bot.id, &examined).await?;
        self.queue.close_with(tx, job).await
    }

    async fn examine(&self, bot: &Bot, before: Option<SessionId>, count: i64) -> Result<Examined> {
        let mut sessions = sessions::list(&self.db, bot.id, None, before, count + 1).await?;
        let has_older = !sessions.split_off(sessions.len().min(count as usize)).is_empty();
        let oldest = sessions.last().map(|session| session.id).filter(|_| has_older);
        let mut stale = Vec::new();
        for some in sessions.chunks(AT_A_STEP as usize) {
            let views = self.snapshots.views(bot, some.to_vec()).await?;
            stale.extend(views.iter().filter(|it| !it.stale.is_empty()).map(|it| it.session.id));
        }
        Ok(Examined { stale, oldest })
    }

    /// Names the sessions that had room for a compaction, newest first.
    async fn queue_examined(
        &self,
        tx: &mut Tx,
        bot: BotId,
        examined: &Examined,
    ) -> Result<Vec<SessionId>> {
        if let Some(before) = examined.oldest {
            let rest = Job::new(bot, uuid::Uuid::now_v7(), Work::CompactStale { before });
            self.queue.enqueue_for(tx, &mut { rest }, None).await?;
        }
        let (work, room) =
            (Work::Compact { summary: None, in_background: true }, self.queue.max_waiting);
        let mut queued = jobs::enqueue_in_all(tx, bot, &examined.stale, &work, room).await?;
        queued.sort_unstable_by(|a, b| b.cmp(a));
        Ok(queued)
    }
}
