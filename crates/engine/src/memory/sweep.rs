//! A paced walk over all clones, which finds the edits that nobody was watching for.

use std::collections::BTreeSet;
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::Duration;

use soulkeep_core::ids::BotId;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::selection::Selection;
use soulkeep_memory::{RootStat, people, saved_since_scan};
use soulkeep_store::bots::{self, Bot};
use tokio::time::{Instant, sleep, sleep_until};

use super::{Look, Memory, blocking, retrying};
use crate::{Error, Kind, Result, lookup};

/// Waking up costs more than a stat, so the roots are looked at a page at a time.
const PAGE: i64 = 125;
const FOR_EACH_BOT: Duration = Duration::from_millis(40);
/// After each root that needed a sync, which costs far more than a stat.
const AFTER_A_SYNC: Duration = Duration::from_millis(200);
const SHORTEST_ROUND: Duration = Duration::from_secs(5);
const PEOPLE_AT_A_TIME: usize = 200;
/// After looking at some people's folders, it rests this many times as long as that took.
const REST: u32 = 400;
const LONGEST_REST: Duration = Duration::from_secs(10);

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
    /// Says whether there may have been one.
    pub(crate) async fn pick_up(
        self: &Arc<Self>,
        bot: &Bot,
        paths: Vec<MemoryPath>,
    ) -> Result<bool> {
        let (dir, selection) = (self.path(bot), Selection::of_paths(&paths));
        let was_saved = blocking(move || saved_since_scan(&dir, &paths)).await?;
        Ok(was_saved && Box::pin(self.view(bot, selection, Look::Selected)).await.is_ok())
    }

    /// Goes through the folders of the bots with many people, which no watcher covers.
    pub(crate) async fn sweep_people(self: Arc<Self>) -> Result<()> {
        sleep(SHORTEST_ROUND).await;
        let crowded = std::mem::take(&mut *self.crowded());
        for bot in crowded {
            if let Err(error) = self.sweep_people_of(bot).await
                && error.kind() != Kind::NotFound
            {
                tracing::warn!("cannot look for edits in people's folders: {error}");
            }
        }
        Ok(())
    }

    async fn sweep_people_of(self: &Arc<Self>, bot: BotId) -> Result<()> {
        let rest = |began: Instant| sleep((began.elapsed() * REST).min(LONGEST_REST));
        let (bot, began) = (lookup::bot(&self.db, bot).await?, Instant::now());
        let dir = self.path(&bot);
        let (people, has_hidden) = blocking(move || people(&dir)).await?;
        self.look_again(&bot);
        if has_hidden {
            retrying(|| self.sync(&bot)).await?;
        }
        rest(began).await;
        for some in people.chunks(PEOPLE_AT_A_TIME) {
            let (selection, began) =
                (Selection::Only(some.iter().cloned().collect()), Instant::now());
            if !self.pick_up_edits(&bot, &selection, Look::Selected).await?.has_many_people {
                break;
            }
            rest(began).await;
        }
        Ok(())
    }

    fn crowded(&self) -> MutexGuard<'_, BTreeSet<BotId>> {
        self.crowded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Those of the `clones` that are here, and do not look as they did after their last sync.
    async fn unsettled(
        self: &Arc<Self>,
        clones: Vec<(BotId, String, i64)>,
    ) -> Result<Vec<(BotId, String)>> {
        let memory = self.clone();
        let unsettled = move |(bot, folder, version): (BotId, String, i64)| {
            let dir = memory.roots.dir(&folder);
            let stat = RootStat::at(&dir);
            if stat.has_many_people {
                memory.crowded().insert(bot);
            }
            (!stat.is_settled(&dir, version) && dir.exists()).then_some((bot, folder))
        };
        blocking(move || clones.into_iter().filter_map(unsettled).collect()).await
    }

    /// Syncs a root and notes how it looks, so that the sweep can pass over it.
    pub(crate) async fn settle(self: &Arc<Self>, bot: BotId, folder: &str) {
        let dir = self.roots.dir(folder);
        let attempt = async {
            let (stat, dir) = blocking(move || (RootStat::at(&dir), dir)).await?;
            let bot = lookup::bot(&self.db, bot).await?;
            let view = self.view(&bot, Selection::NOBODY, Look::Whole).await?;
            if view.disk.had_edits {
                self.recent.touch(&bot);
            }
            // What a warning is about may clear up without a trace in the stat.
            let is_current = view.disk.tip.is_none_or(|tip| tip == view.head());
            if let (true, version) =
                (is_current && view.disk.warnings.is_empty(), view.origin.version)
            {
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
