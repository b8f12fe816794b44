//! A pinned file's size against its limit, over time.

use chrono::{DateTime, Utc};
use soulkeep_core::history::ObjectId;
use soulkeep_core::layout::Pinned;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::pinned::readable;
use soulkeep_store::bots::{self, Bot};
use soulkeep_store::commits::{self, Lineage};

use super::{History, blocking};
use crate::Result;

/// The most versions, and the most changes of limits, that are read.
const STEPS: i64 = 100;
/// How many versions are in memory at once.
const BATCH: usize = 25;

/// How things stood after the file or its limit changed.
#[derive(Debug, Clone, Copy)]
pub struct SizeStep {
    pub time: DateTime<Utc>,
    pub chars: usize,
    pub limit: usize,
    /// `None` where it was the limit that changed.
    pub commit: Option<ObjectId>,
}

impl History {
    /// Oldest first. Empty for a file that is not pinned.
    pub async fn sizes(&self, bot: &Bot, path: &MemoryPath) -> Result<Vec<SizeStep>> {
        let Some(kind) = Pinned::at(path) else { return Ok(Vec::new()) };
        let versions = self.version_sizes(bot, path).await?;
        let mut changes = bots::limit_changes(&self.db, bot.id, None, STEPS).await?;
        // Before the oldest change that was read, the limit is not known.
        let known_since = changes.get(STEPS as usize - 1).map(|change| change.time);
        changes.retain(|change| change.before.of(kind) != change.after.of(kind));
        let mut limit = changes.last().map_or(bot.limits, |oldest| oldest.before).of(kind).get();

        let mut steps: Vec<SizeStep> = Vec::new();
        for version in versions.into_iter().map(Some).chain([None]) {
            // A commit's time is in whole seconds, so within one second the commit goes first.
            while let Some(change) =
                changes.pop_if(|change| version.is_none_or(|(time, ..)| change.time <= time))
            {
                limit = change.after.of(kind).get();
                let step = steps.last().map(|last| SizeStep {
                    time: change.time,
                    limit,
                    commit: None,
                    ..*last
                });
                steps.extend(step);
            }
            steps.extend(version.map(|(time, id, chars)| SizeStep {
                time,
                chars,
                limit,
                commit: Some(id),
            }));
        }
        steps.retain(|step| known_since.is_none_or(|since| step.time >= since));
        Ok(steps)
    }

    /// The time, commit and characters of a file's last versions, oldest first.
    async fn version_sizes(
        &self,
        bot: &Bot,
        path: &MemoryPath,
    ) -> Result<Vec<(DateTime<Utc>, ObjectId, usize)>> {
        let lineage = Lineage::of(&self.db, bot.id, path).await?;
        let mut sizes = Vec::new();
        for batch in lineage.versions(&self.db, None, i64::MAX, STEPS).await?.chunks(BATCH) {
            let seqs: Vec<_> = batch.iter().map(|version| version.seq).collect();
            let commits = commits::at(&self.db, bot.id, &seqs).await?;
            let blobs: Vec<_> = batch.iter().map(|version| version.blob).collect();
            let contents =
                self.memory.blobs(bot.id, blobs.iter().flatten().copied().collect()).await?;
            let path = path.clone();
            let count = move |blob: Option<ObjectId>| {
                let bytes = blob.and_then(|blob| contents.get(&blob));
                bytes.map_or(0, |bytes| readable(&path, bytes).0.chars().count())
            };
            let counts: Vec<_> = blocking(move || blobs.into_iter().map(count).collect()).await?;
            sizes.extend(
                commits.iter().zip(counts).map(|(commit, chars)| (commit.time, commit.id, chars)),
            );
        }
        sizes.reverse();
        Ok(sizes)
    }
}
