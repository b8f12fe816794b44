//! A paced walk over all clones, which finds the edits that nobody was watching for.

use std::time::Duration;

use soulkeep_core::path::MemoryPath;
use soulkeep_memory::{Glance, saved_since_sync};
use soulkeep_store::bots::{self, Bot};
use tokio::time::{Instant, sleep, sleep_until};
use uuid::Uuid;

use super::blocking;
use crate::{Engine, Kind, Result};

const BOTS_A_SECOND: i64 = 50;
/// After each root that needed a sync, which costs far more than a glance.
const AFTER_A_SYNC: Duration = Duration::from_millis(200);
const SHORTEST_ROUND: Duration = Duration::from_secs(5);

impl Engine {
    pub(crate) async fn sweep(self) -> Result<()> {
        let mut purges_seen = 0;
        loop {
            let began = Instant::now();
            for (position, bot, folder) in bots::purged(&self.db, purges_seen).await? {
                if let Err(error) = self.roots.erase(bot, &folder).await {
                    tracing::warn!("a purged bot's clone is still on disk: {error}");
                }
                purges_seen = position;
            }
            let mut after = Uuid::nil();
            while let [page @ .., last] = &bots::clones(&self.db, after, BOTS_A_SECOND).await?[..] {
                after = last.0;
                for (bot, folder, version) in page.iter().chain([last]) {
                    if !self.roots.recent.is_in_a_burst(folder)
                        && self.settle(*bot, folder, Some(*version)).await
                    {
                        sleep(AFTER_A_SYNC).await;
                    }
                }
                sleep(Duration::from_secs(1)).await;
            }
            sleep_until(began + SHORTEST_ROUND).await;
        }
    }

    /// Commits a save of one of `paths` that neither the watcher nor the sweep has reached yet.
    pub(crate) async fn pick_up(&self, bot: &Bot, paths: Vec<MemoryPath>) -> Result<()> {
        let dir = self.roots.dir(&bot.folder);
        if blocking(move || saved_since_sync(&dir, &paths)).await? {
            Box::pin(self.settle(bot.id, &bot.folder, None)).await;
        }
        Ok(())
    }

    /// Syncs a root, and says whether it did. Given the origin's `version`, it passes over a root
    /// that is absent or looks as it did after its last sync.
    pub(super) async fn settle(&self, bot: Uuid, folder: &str, version: Option<i64>) -> bool {
        let dir = self.roots.dir(folder);
        let attempt = async {
            let look = move || {
                let glance = Glance::at(&dir);
                let wanted =
                    version.is_none_or(|version| dir.exists() && !glance.is_settled(&dir, version));
                wanted.then_some((glance, dir))
            };
            let Some((glance, dir)) = blocking(look).await? else { return Ok(false) };
            let bot = self.bot_by_id(bot).await?;
            let desk = self.sync(&bot).await?;
            if desk.found_hand_edits {
                self.roots.recent.touch(&bot);
            }
            // What a warning is about may clear up without a trace in the glance.
            if let (true, version) = (desk.warnings.is_empty(), desk.version()) {
                blocking(move || glance.settle(&dir, version)).await?;
            }
            Ok(true)
        };
        attempt.await.unwrap_or_else(|error: crate::Error| {
            if error.kind != Kind::NotFound {
                tracing::warn!("cannot pick up edits in {folder}: {error}");
            }
            true
        })
    }
}
