//! The folders of bots with many people. Updating one costs time for each of its files, so it
//! happens off the request's path, for many commits at once.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use soulkeep_core::ids::BotId;
use soulkeep_store::bots::Bot;
use tokio::sync::{Notify, Semaphore};
use tokio::time::timeout;

use super::{Memory, retrying};
use crate::Kind;

/// Before the first update, for the writes that belong with the first.
const GATHER: Duration = Duration::from_millis(500);
/// After an update, a folder rests this many times as long as that took.
const REST: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(60);
const MOST_EXCUSED: usize = 10_000;

pub struct Lagging {
    bots: Mutex<HashMap<BotId, State>>,
    /// One folder at a time, which bounds the memory and the processor time that they take.
    turn: Semaphore,
}

#[derive(Default)]
struct State {
    has_task: bool,
    is_behind: bool,
    /// The folder was missing, and is being made.
    is_building: bool,
    /// Ends a rest, since nobody looks for hand edits until a missing folder is made.
    wake: Arc<Notify>,
    /// The fingerprints of differences that outlasted a sync, such as a file that is skipped.
    excused: HashSet<u64>,
}

impl Lagging {
    pub fn new() -> Self {
        Self { bots: Mutex::default(), turn: Semaphore::new(1) }
    }

    pub fn is_building(&self, bot: BotId) -> bool {
        self.bots().get(&bot).is_some_and(|state| state.is_building)
    }

    pub fn is_excused(&self, bot: BotId, difference: u64) -> bool {
        self.bots().get(&bot).is_some_and(|state| state.excused.contains(&difference))
    }

    pub fn excuse(&self, bot: BotId, differences: impl Iterator<Item = u64>) {
        self.change(bot, |state| {
            state.excused.extend(differences.take(MOST_EXCUSED.saturating_sub(state.excused.len())))
        });
    }

    /// The cause of a difference may have gone without a trace, as when a limit has room again.
    pub fn forget_excuses(&self, bot: BotId) {
        self.change(bot, |state| state.excused.clear());
    }

    fn change<T>(&self, bot: BotId, change: impl FnOnce(&mut State) -> T) -> T {
        let mut bots = self.bots();
        let state = bots.entry(bot).or_default();
        let result = change(state);
        if !state.has_task && state.excused.is_empty() {
            bots.remove(&bot);
        }
        result
    }

    fn bots(&self) -> MutexGuard<'_, HashMap<BotId, State>> {
        self.bots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Memory {
    pub(super) fn catch_up_later(self: &Arc<Self>, bot: &Bot) {
        self.schedule(bot, false);
    }

    pub(super) fn build_later(self: &Arc<Self>, bot: &Bot) {
        self.schedule(bot, true);
    }

    fn schedule(self: &Arc<Self>, bot: &Bot, is_missing: bool) {
        let (had_task, wake) = self.lagging.change(bot.id, |state| {
            state.is_behind = true;
            state.is_building |= is_missing;
            (std::mem::replace(&mut state.has_task, true), Arc::clone(&state.wake))
        });
        if is_missing {
            wake.notify_one();
        }
        if !had_task {
            tokio::spawn(Arc::clone(self).follow(bot.clone(), wake));
        }
    }

    /// Ends once the folder has rested with nothing new to show.
    async fn follow(self: Arc<Self>, bot: Bot, wake: Arc<Notify>) {
        let is_behind = |state: &mut State| {
            state.has_task = std::mem::take(&mut state.is_behind);
            state.has_task
        };
        let mut rest = GATHER;
        loop {
            timeout(rest, wake.notified()).await.ok();
            if !self.lagging.change(bot.id, is_behind) {
                return;
            }
            let turn = self.lagging.turn.acquire().await;
            let began = Instant::now();
            self.catch_up(&bot).await;
            drop(turn);
            rest = match self.lagging.change(bot.id, |state| std::mem::take(&mut state.is_building))
            {
                true => GATHER,
                false => (began.elapsed() * REST).clamp(GATHER, LONGEST_REST),
            };
        }
    }

    /// If it fails, the bot's next use or the sweep tries again.
    pub(super) async fn catch_up(&self, bot: &Bot) {
        let attempt = || async { self.roots.open(bot).await.catch_up(&self.db).await };
        if let Err(error) = retrying(attempt).await
            && error.kind() != Kind::NotFound
        {
            tracing::warn!("the folder {} is behind its origin: {error}", bot.folder);
        }
    }
}
