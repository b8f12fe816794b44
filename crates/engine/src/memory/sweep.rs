//! A paced walk over all clones, which finds the edits that nobody was watching for.

use std::sync::Arc;
use std::time::Duration;

use soulkeep_core::ids::BotId;
use soulkeep_core::path::MemoryPath;
use soulkeep_memory::{RootStat, saved_since_sync};
use soulkeep_store::bots::{self, Bot};
use tokio::time::{Instant, sleep, sleep_until};

use super::{Memory, blocking};
use crate::{Error, Kind, Result, lookup};

/// Waking up costs more than a stat, so the roots are looked at a page at a time.
const PAGE: i64 = 125;
const FOR_EACH_BOT: Duration = Duration::from_millis(40);
/// After each root that needed a sync, which costs far more than a stat.
const AFTER_A_SYNC: Duration = Duration::from_millis(200);
const SHORTEST_ROUND: Duration = Duration::from_secs(5);

impl Memory {
    pub(crate) async fn sweep(self: Arc<Self>) -> Result<()> {
        let mut purges_seen = 0;
        loop {
            let began = Instant::now();
            for (position, bot, folder) in bots::purged(&self.db, purges_seen).await? {
                if let Err(error) = self.erase(bot, &folder).await {
                    tracing::warn!("a purged bot's clone is still on disk: {error}");
                }
                purges_seen = position;
            }
            let mut after = BotId::MIN;
            while let page = bots::clones(&self.db, after, PAGE).await?
                && let Some((last, ..)) = page.last()
            {
                after = *last;
                let pause = FOR_EACH_BOT * page.len() as u32;
                for (bot, folder) in self.unsettled(page).await? {
                    if !self.recent.is_in_a_burst(&folder) {
                        self.settle(bot, &folder).await;
                        sleep(AFTER_A_SYNC).await;
                    }
                }
                sleep(pause).await;
            }
            sleep_until(began + SHORTEST_ROUND).await;
        }
    }

    /// Commits a save of one of `paths` that neither the watcher nor the sweep has reached yet.
    /// Says whether there was one.
    pub(crate) async fn pick_up(
        self: &Arc<Self>,
        bot: &Bot,
        paths: Vec<MemoryPath>,
    ) -> Result<bool> {
        let dir = self.path(bot);
        let was_saved = blocking(move || saved_since_sync(&dir, &paths)).await?;
        if was_saved {
            Box::pin(self.settle(bot.id, &bot.folder)).await;
        }
        Ok(was_saved)
    }

    /// Those of the `clones` that are here, and do not look as they did after their last sync.
    async fn unsettled(
        self: &Arc<Self>,
        clones: Vec<(BotId, String, i64)>,
    ) -> Result<Vec<(BotId, String)>> {
        let memory = self.clone();
        let unsettled = move |(bot, folder, version): (BotId, String, i64)| {
            let dir = memory.roots.dir(&folder);
            (!RootStat::at(&dir).is_settled(&dir, version) && dir.exists()).then_some((bot, folder))
        };
        blocking(move || clones.into_iter().filter_map(unsettled).collect()).await
    }

    /// Syncs a root and notes how it looks, so that the sweep can pass over it.
    pub(crate) async fn settle(self: &Arc<Self>, bot: BotId, folder: &str) {
        let dir = self.roots.dir(folder);
        let attempt = async {
            let (stat, dir) = blocking(move || (RootStat::at(&dir), dir)).await?;
            let bot = lookup::bot(&self.db, bot).await?;
            let locked = self.sync(&bot).await?;
            if locked.found_hand_edits {
                self.recent.touch(&bot);
            }
            // What a warning is about may clear up without a trace in the stat.
            if let (true, version) = (locked.warnings.is_empty(), locked.version()) {
                blocking(move || stat.settle(&dir, version)).await?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = attempt.await
            && error.kind() != Kind::NotFound
        {
            tracing::warn!("cannot pick up edits in {folder}: {error}");
        }
    }
}
