//! The feed of events, a page at a time or as a stream.

use std::sync::Arc;
use std::time::Duration;

use soulkeep_core::ids::BotId;
use soulkeep_store::Db;
use soulkeep_store::events::{self, Extent};
pub use soulkeep_store::events::{Event, Subject};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use crate::access::{self, Caller, Keys};
use crate::page::Paging;
use crate::queue::Queue;
use crate::slots::{Slot, Slots};
use crate::{Code, Error, Result};

/// The cursor that leaves out all that has happened so far.
const LATEST: &str = "latest";
/// For one page, however few of them the key may see.
const EXAMINED: i64 = 50_000;
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// On one server, and as many again for keys that hold few.
const STREAMS: usize = 512;

pub struct Feed {
    db: Db,
    keys: Arc<Keys>,
    queue: Arc<Queue>,
    /// The last look, which all streams share.
    seen: Mutex<Option<(Instant, Extent)>>,
    streams: Arc<Slots<Uuid, ()>>,
}

pub struct FeedPage {
    pub events: Vec<Event>,
    /// Where the next page begins, even if this one is empty.
    pub cursor: i64,
    pub has_more: bool,
}

/// A place in the feed, and what one key may see of it.
struct Reader {
    caller: Caller,
    bots: Option<Vec<BotId>>,
    after: i64,
    limit: usize,
}

pub struct FeedStream {
    feed: Arc<Feed>,
    reader: Reader,
    _slot: Slot<Uuid, ()>,
}

impl Feed {
    pub(crate) fn new(db: Db, keys: Arc<Keys>, queue: Arc<Queue>) -> Self {
        Self { db, keys, queue, seen: Mutex::default(), streams: Slots::new(STREAMS, STREAMS) }
    }

    /// It has every event that was committed before this call, unless `has_more`.
    pub async fn page(
        &self,
        caller: &Caller,
        bot: Option<&str>,
        paging: &Paging,
    ) -> Result<FeedPage> {
        let (mut reader, extent) = self.reader(caller, bot, paging).await?;
        let events = reader.next(&self.db, extent).await?;
        Ok(FeedPage { events, cursor: reader.after, has_more: reader.after < extent.last })
    }

    /// Newest first, from among the server's last thousand.
    pub async fn recent(&self, caller: &Caller) -> Result<Vec<Event>> {
        let paging = Paging { limit: Some(1_000), cursor: None };
        let (mut reader, extent) = self.reader(caller, None, &paging).await?;
        reader.after = reader.after.max(extent.last - reader.limit as i64);
        Ok(reader.next(&self.db, extent).await?.into_iter().rev().collect())
    }

    pub async fn stream(
        self: &Arc<Self>,
        caller: &Caller,
        bot: Option<&str>,
        paging: &Paging,
    ) -> Result<FeedStream> {
        let slot =
            self.streams.take(caller.key().id, ()).ok_or_else(|| self.queue.over_capacity())?;
        let (reader, _) = self.reader(caller, bot, paging).await?;
        Ok(FeedStream { feed: self.clone(), reader, _slot: slot })
    }

    async fn reader(
        &self,
        caller: &Caller,
        bot: Option<&str>,
        paging: &Paging,
    ) -> Result<(Reader, Extent)> {
        let bots = access::narrowed(&self.db, caller, bot).await?;
        let extent = events::advance(&self.db).await?;
        let after = match paging.cursor.as_deref() {
            Some(LATEST) => extent.last,
            _ => paging.position()?.unwrap_or(extent.pruned),
        };
        if !(0..=extent.last).contains(&after) {
            return Err(Error::invalid("cursor is not one that this feed gave"));
        }
        Ok((Reader { caller: caller.clone(), bots, after, limit: paging.size()? }, extent))
    }

    async fn extent(&self) -> Result<Extent> {
        let mut seen = self.seen.lock().await;
        match *seen {
            Some((time, extent)) if time.elapsed() < LOOK_EVERY => Ok(extent),
            _ => Ok(seen.insert((Instant::now(), events::advance(&self.db).await?)).1),
        }
    }
}

impl Reader {
    async fn next(&mut self, db: &Db, extent: Extent) -> Result<Vec<Event>> {
        if self.after < extent.pruned {
            let detail = "events after this cursor are over 7 days old, and gone; read what you need anew, and go on without a cursor";
            return Err(Error::new(Code::CursorExpired, detail));
        }
        let (end, key) = (extent.last.min(self.after + EXAMINED), self.caller.confined_to());
        let events =
            events::list(db, self.after + 1..=end, self.bots.as_deref(), key, self.limit as i64)
                .await?;
        self.after = events.get(self.limit - 1).map_or(end, |last| last.position);
        Ok(events)
    }
}

impl FeedStream {
    /// Where it stands.
    pub fn cursor(&self) -> i64 {
        self.reader.after
    }

    /// Waits for the next events. Fails once the key is no longer good, or the server is stopping.
    pub async fn next(&mut self) -> Result<Vec<Event>> {
        let Self { feed, reader, .. } = self;
        while !feed.queue.draining.is_cancelled() {
            let extent = feed.extent().await?;
            if extent.last <= reader.after {
                sleep(LOOK_EVERY).await;
                continue;
            }
            let events = reader.next(&feed.db, extent).await?;
            if !events.is_empty() {
                return feed.keys.holder_of(&reader.caller.digest).await.map(|_| events);
            }
        }
        Err(Error::stopping())
    }
}
