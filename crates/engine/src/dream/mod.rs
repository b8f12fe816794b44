//! Dream: consolidating what was said into memory, one scope at a time.

mod backlog;
mod run;
mod schedule;
mod summarise;
mod task;
mod working_copy;

use std::sync::Arc;

pub(crate) use schedule::dream_alike;
use soulkeep_core::history::{Cause, ObjectId};
use soulkeep_core::ids::BotId;
use soulkeep_core::selection::Selection;
use soulkeep_store::Db;
use soulkeep_store::Tx;
use soulkeep_store::bots::Bot;
use soulkeep_store::dreams;
pub use soulkeep_store::dreams::{Dream, DreamStatus};
use soulkeep_store::jobs::{self, Job, Work};
use soulkeep_store::proposals::{self, ProposalStatus};
use uuid::Uuid;

use crate::access::Caller;
use crate::gateway::Gateway;
use crate::gateway::Models;
use crate::mcp::McpServers;
use crate::memory::Look;
use crate::memory::{Diff, History, LockedMemory, Memory, Staged, retrying};
use crate::metrics::Metrics;
use crate::page::{Page, Paging};
use crate::queue::Queue;
use crate::search::Search;
use crate::sessions::Snapshots;
use crate::tools::Tools;
use crate::{Code, Error, Result};

#[derive(Debug)]
pub struct Dreamt {
    /// `failed` if any run failed.
    pub status: DreamStatus,
    pub commits: Vec<ObjectId>,
    /// One for each person or group that had something new.
    pub runs: Vec<Dream>,
}

#[derive(Debug)]
pub struct DreamDetail {
    pub run: Dream,
    pub diff: Diff,
}

#[derive(Debug)]
pub struct DreamUndone {
    pub run: Dream,
    /// The commit that took its changes back, if any were left to take back.
    pub commit: Option<ObjectId>,
    /// How many of its proposals were still waiting. Those that were accepted stay.
    pub rejected_proposals: i64,
}

/// The undoing of a run, with the bot locked. It is stored in its caller's transaction.
pub(crate) struct Undo {
    locked: LockedMemory,
    staged: Staged,
    bot: BotId,
    run: Dream,
    by: String,
}

pub struct Dreams {
    pub(crate) db: Db,
    pub(crate) queue: Arc<Queue>,
    pub(crate) gateway: Arc<Gateway>,
    pub(crate) models: Arc<Models>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) memory: Arc<Memory>,
    pub(crate) history: Arc<History>,
    pub(crate) snapshots: Arc<Snapshots>,
    pub(crate) mcp_servers: Arc<McpServers>,
    pub(crate) tools: Arc<Tools>,
    pub(crate) search: Arc<Search>,
    pub(crate) max_dreams: usize,
}

impl Dreams {
    /// Dreams everything that is new, whether or not it is due, and returns when that is over.
    pub async fn request(self: &Arc<Self>, bot: &Bot) -> Result<Dreamt> {
        self.request_once(bot, Uuid::now_v7()).await
    }

    /// A repeat of `id` gives the runs of the first request, and waits for them if need be.
    pub(crate) async fn request_once(self: &Arc<Self>, bot: &Bot, id: Uuid) -> Result<Dreamt> {
        self.models.check_for_dreams(bot)?;
        let job = Job { id, ..Job::new(bot.id, bot.id.uuid(), Work::Dream { requested: true }) };
        let mut watch = self.queue.watch(job.id, job.lane, None);
        let is_queued = jobs::is_under_way(&self.db, id).await?;
        let is_over = !is_queued && !dreams::of_job(&self.db, &job).await?.is_empty();
        if !is_queued && !is_over {
            self.queue.submit(self, self.db.begin().await?, job.clone()).await?;
        }
        if !is_over {
            watch.next().await?;
        }
        let runs = dreams::of_job(&self.db, &job).await?;
        let failed = runs.iter().any(|run| run.status == DreamStatus::Failed);
        Ok(Dreamt {
            status: if failed { DreamStatus::Failed } else { DreamStatus::Done },
            commits: runs.iter().filter_map(|run| run.commit).collect(),
            runs,
        })
    }

    pub async fn list(&self, bot: &Bot, paging: &Paging) -> Result<Page<Dream>> {
        paging.page(
            dreams::list(&self.db, bot.id, paging.position()?, paging.rows()?).await?,
            |run| run.id,
        )
    }

    pub async fn detail(&self, bot: &Bot, id: Uuid) -> Result<DreamDetail> {
        let run = self.get(bot, id).await?;
        let diff = match run.commit {
            Some(commit) => self.history.commit(bot, &commit.into()).await?.diff,
            None => Diff::default(),
        };
        Ok(DreamDetail { run, diff })
    }

    /// Takes back a run's changes and proposals, and keeps later edits. Its cursor stays where it
    /// is, or the next run would make the same changes again.
    pub async fn undo(&self, caller: &Caller, bot: &Bot, id: Uuid) -> Result<DreamUndone> {
        let run = self.get(bot, id).await?;
        retrying(|| async {
            let undo = self.stage_undo(bot, &run, caller.cause()).await?;
            let mut tx = self.db.begin().await?;
            undo.store(&mut tx).await?;
            tx.commit().await?;
            Ok(undo.publish().await)
        })
        .await
    }

    pub(crate) async fn stage_undo(&self, bot: &Bot, run: &Dream, cause: Cause) -> Result<Undo> {
        if run.status != DreamStatus::Done {
            return Err(not_done());
        }
        let mut locked = self.memory.lock(bot, Selection::NOBODY, Look::Whole).await?;
        let (changes, message) = match run.commit {
            Some(commit) => locked.reversal(&commit.into()).await?,
            None => Default::default(),
        };
        let by = cause.actor.name.clone();
        let staged = locked.stage(changes, cause, message, None).await?;
        Ok(Undo { locked, staged, bot: bot.id, run: run.clone(), by })
    }

    async fn get(&self, bot: &Bot, id: Uuid) -> Result<Dream> {
        dreams::get(&self.db, bot.id, id)
            .await?
            .ok_or_else(|| Error::not_found(Code::DreamNotFound))
    }
}

impl Undo {
    pub async fn store(&self, tx: &mut Tx) -> Result<()> {
        if let Some((by, own)) = self.staged.store(tx).await?.zip(self.run.commit) {
            dreams::note_revert(tx, self.bot, own, by).await?;
        }
        if !dreams::mark_undone(tx, self.run.id).await? {
            return Err(not_done());
        }
        for id in &self.run.proposals {
            proposals::decide(tx, *id, ProposalStatus::Rejected, &self.by, None).await?;
        }
        Ok(())
    }

    pub async fn publish(self) -> DreamUndone {
        let commit = self.staged.commit();
        self.locked.publish(self.staged).await;
        let (rejected_proposals, reverted_by) =
            (self.run.waiting_proposals, commit.or(self.run.reverted_by));
        let run =
            Dream { status: DreamStatus::Undone, waiting_proposals: 0, reverted_by, ..self.run };
        DreamUndone { run, commit, rejected_proposals }
    }
}

fn not_done() -> Error {
    let detail = "this run failed or was already undone, so there is nothing to undo";
    Error::new(Code::DreamNotDone, detail)
}
