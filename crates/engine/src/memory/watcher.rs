//! Commits hand edits soon after they are saved, for the bots that were used last. It is only a
//! speed-up: every use of a bot, and the sweep, find the same edits.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Deserialize;
use soulkeep_core::ids::BotId;
use soulkeep_memory::{RootStat, RootWatcher, Watches};
use soulkeep_store::bots::Bot;
use tokio::sync::Notify;

use super::{Memory, blocking};
use crate::Result;

/// A burst of saves ends after this much quiet, or is cut off so that no save waits two seconds.
const QUIET: Duration = Duration::from_millis(600);
const LONGEST_BURST: Duration = Duration::from_millis(1400);
const POLL: Duration = Duration::from_millis(200);
/// A large root is polled less often, so that it takes well under a hundredth of a core.
const POLL_FOR_EACH_ENTRY: Duration = Duration::from_millis(1);
const IDLE: Duration = Duration::from_secs(1800);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WatchMode {
    /// File-system events, and polling for a root that cannot be watched.
    #[default]
    Events,
    /// For a mount that sends no events.
    Poll,
    Off,
}

/// The recently used bots, by folder.
pub struct Recent {
    mode: WatchMode,
    capacity: usize,
    bots: Mutex<HashMap<String, Activity>>,
    wake: Notify,
}

struct Activity {
    bot: BotId,
    used: Instant,
    /// When the first and the last unsynced change were noticed.
    burst: Option<(Instant, Instant)>,
}

/// What the watching task knows of one root.
#[derive(Default)]
struct Followed {
    watches: Watches,
    /// The last fingerprint, for a root that is polled.
    polled: Option<u64>,
    rests_until: Option<Instant>,
}

struct Watching {
    events: Option<RootWatcher>,
    followed: HashMap<String, Followed>,
}

impl Recent {
    pub fn new(mode: WatchMode, capacity: usize) -> Arc<Self> {
        Arc::new(Self { mode, capacity, bots: Mutex::default(), wake: Notify::new() })
    }

    pub fn touch(&self, bot: &Bot) {
        let (mut bots, used) = (self.bots(), Instant::now());
        if let Some(activity) = bots.get_mut(&bot.folder) {
            activity.used = used;
        } else if self.mode != WatchMode::Off {
            let oldest = bots
                .iter()
                .min_by_key(|(_, activity)| activity.used)
                .map(|(folder, _)| folder.clone());
            oldest.filter(|_| bots.len() >= self.capacity).and_then(|folder| bots.remove(&folder));
            // Its folder may have changed while nobody watched.
            bots.insert(
                bot.folder.clone(),
                Activity { bot: bot.id, used, burst: Some((used, used)) },
            );
            self.wake.notify_one();
        }
    }

    pub fn forget(&self, folder: &str) {
        self.bots().remove(folder);
    }

    pub fn is_in_a_burst(&self, folder: &str) -> bool {
        self.bots().get(folder).is_some_and(|activity| activity.burst.is_some())
    }

    fn changed(&self, folder: &str) {
        if let Some(activity) = self.bots().get_mut(folder) {
            let now = Instant::now();
            if activity.burst.is_none() {
                self.wake.notify_one();
            }
            activity.burst = Some((activity.burst.map_or(now, |(first, _)| first), now));
        }
    }

    /// Takes the bursts that are over, and says whether others are still going on.
    fn take_due(&self) -> (Vec<(String, BotId)>, bool) {
        let mut bots = self.bots();
        bots.retain(|_, activity| activity.burst.is_some() || activity.used.elapsed() < IDLE);
        let over = |(first, last): &mut (Instant, Instant)| {
            last.elapsed() >= QUIET || first.elapsed() >= LONGEST_BURST
        };
        let due = bots.iter_mut().filter_map(|(folder, activity)| {
            activity.burst.take_if(over).map(|_| (folder.clone(), activity.bot))
        });
        (due.collect(), bots.values().any(|activity| activity.burst.is_some()))
    }

    fn bots(&self) -> MutexGuard<'_, HashMap<String, Activity>> {
        self.bots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watching {
    fn new(memory: &Memory) -> Self {
        let recent = Arc::clone(&memory.recent);
        let changed = move |folder: &std::ffi::OsStr| recent.changed(&folder.to_string_lossy());
        let events = (memory.recent.mode == WatchMode::Events)
            .then(|| RootWatcher::new(&memory.roots.dir(""), changed));
        let events = events.and_then(|watcher| {
            watcher
                .inspect_err(|error| tracing::warn!("polling, as files cannot be watched: {error}"))
                .ok()
        });
        Self { events, followed: HashMap::new() }
    }

    /// Follows the recent roots and no others. Those in `due` may have new folders.
    fn refresh(&mut self, memory: &Memory, due: &[(String, BotId)], poll: bool) {
        let recent: Vec<String> = memory.recent.bots().keys().cloned().collect();
        for (_, gone) in self.followed.extract_if(|folder, _| !recent.contains(folder)) {
            self.events
                .as_mut()
                .into_iter()
                .zip([gone.watches])
                .for_each(|(events, watches)| events.forget(watches));
        }
        for folder in recent {
            let looked_at = |known: &Followed| {
                let has_rested = known.rests_until.is_none_or(|until| until <= Instant::now());
                (poll && has_rested && known.polled.is_some())
                    || due.iter().any(|(due, _)| *due == folder)
            };
            if !self.followed.get(&folder).is_none_or(looked_at) {
                continue;
            }
            let stat = RootStat::at(&memory.roots.dir(&folder));
            let followed = self.followed.entry(folder.clone()).or_default();
            if followed.polled.is_some_and(|before| before != stat.fingerprint) {
                memory.recent.changed(&folder);
            }
            let watched = self
                .events
                .as_mut()
                .is_some_and(|events| events.follow(&mut followed.watches, &stat));
            followed.rests_until = Some(Instant::now() + POLL_FOR_EACH_ENTRY * stat.entries as u32);
            followed.polled = (!watched).then_some(stat.fingerprint);
        }
    }
}

impl Memory {
    pub(crate) async fn watch_recent_bots(self: Arc<Self>) -> Result<()> {
        let (recent, memory) = (&self.recent, self.clone());
        let mut watching = blocking(move || Watching::new(&memory)).await?;
        let mut polled_at = Instant::now();
        loop {
            let (due, bursting) = recent.take_due();
            let poll = polled_at.elapsed() >= POLL;
            if poll {
                polled_at = Instant::now();
            }
            let (memory, folders) = (self.clone(), due.clone());
            watching = blocking(move || {
                watching.refresh(&memory, &folders, poll);
                watching
            })
            .await?;
            for (folder, bot) in due {
                self.settle(bot, &folder).await;
            }
            let pause = match watching.followed.values().any(|followed| followed.polled.is_some()) {
                _ if bursting => POLL / 4,
                true => POLL,
                false => Duration::from_secs(60),
            };
            tokio::time::timeout(pause, recent.wake.notified()).await.ok();
        }
    }
}
