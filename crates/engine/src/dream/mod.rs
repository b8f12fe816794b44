//! Dream: consolidating what was said into memory, one scope at a time.

mod commands;
mod health;
mod run;
mod schedule;
mod summarise;
mod workbench;

pub(crate) use schedule::dream_alike;
use serde::Serialize;
use soulkeep_core::history::{Cause, ObjectId};
use soulkeep_store::bots::Bot;
use soulkeep_store::dreams;
pub use soulkeep_store::dreams::{Dream, DreamStatus};
use soulkeep_store::jobs::{self, Job, Work};
use soulkeep_store::proposals::{self, ProposalStatus};
use soulkeep_store::turns::Turn;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::keys::Caller;
use crate::memory::{Diff, retrying};
use crate::page::{Page, Paging};
use crate::{Engine, Error, Kind, Result};

#[derive(Debug, Serialize, ToSchema)]
pub struct Dreamt {
    /// `failed` if any run failed.
    pub status: DreamStatus,
    pub commits: Vec<ObjectId>,
    /// One for each person or group that had something new.
    pub runs: Vec<Dream>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DreamDetail {
    #[serde(flatten)]
    pub run: Dream,
    #[serde(flatten)]
    pub diff: Diff,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DreamUndone {
    pub run: Dream,
    /// The commit that took its changes back, if any were left to take back.
    pub commit: Option<ObjectId>,
}

#[derive(Clone, Copy)]
struct Answered<'a> {
    job: &'a Job,
    turn: &'a Turn,
    reply: &'a str,
}

impl Engine {
    /// Dreams everything that is new, whether or not it is due, and returns when that is over.
    pub async fn dream(&self, bot: &Bot) -> Result<Dreamt> {
        self.dream_once(bot, Uuid::now_v7()).await
    }

    /// A repeat of `id` gives the runs of the first request, and waits for them if need be.
    async fn dream_once(&self, bot: &Bot, id: Uuid) -> Result<Dreamt> {
        self.models.for_dreams(bot)?;
        let job = Job { id, ..Job::new(bot.id, bot.id.uuid(), Work::Dream { requested: true }) };
        let mut watch = self.queue.watchers.watch(job.id, job.lane, None);
        let is_underway = jobs::exists(&self.db, id).await?;
        let is_over = !is_underway && !dreams::of_job(&self.db, &job).await?.is_empty();
        if !is_underway && !is_over {
            self.submit(self.db.begin().await?, job.clone()).await?;
        }
        if !is_over {
            watch.next(self).await?;
        }
        let runs = dreams::of_job(&self.db, &job).await?;
        let failed = runs.iter().any(|run| run.status == DreamStatus::Failed);
        Ok(Dreamt {
            status: if failed { DreamStatus::Failed } else { DreamStatus::Done },
            commits: runs.iter().filter_map(|run| run.commit).collect(),
            runs,
        })
    }

    pub async fn list_dreams(&self, bot: &Bot, paging: &Paging) -> Result<Page<Dream>> {
        paging.page(
            dreams::list(&self.db, bot.id, paging.position()?, paging.rows()?).await?,
            |run| run.id,
        )
    }

    pub async fn dream_detail(&self, bot: &Bot, id: Uuid) -> Result<DreamDetail> {
        let run = self.dream_run(bot, id).await?;
        let diff = match run.commit {
            Some(commit) => self.commit_detail(bot, &commit.into()).await?.diff,
            None => Diff::default(),
        };
        Ok(DreamDetail { run, diff })
    }

    /// Takes back a run's changes and proposals, and keeps later edits. Its cursor stays where it
    /// is, or the next run would make the same changes again.
    pub async fn undo_dream(&self, caller: &Caller, bot: &Bot, id: Uuid) -> Result<DreamUndone> {
        self.take_back(bot, &self.dream_run(bot, id).await?, caller.cause(), None).await
    }

    /// The turn of a `command` that asked for it ends in the same transaction.
    async fn take_back(
        &self,
        bot: &Bot,
        run: &Dream,
        cause: Cause,
        command: Option<Answered<'_>>,
    ) -> Result<DreamUndone> {
        let refusal = || {
            Error::new(
                Kind::Conflict,
                "dream_not_done",
                "this run failed or was already undone, so there is nothing to undo",
            )
        };
        if run.status != DreamStatus::Done {
            return Err(refusal());
        }
        retrying(|| async {
            let mut desk = self.desk(bot).await?;
            let (changes, message) = match run.commit {
                Some(commit) => desk.reversal(&commit.into()).await?,
                None => Default::default(),
            };
            let staged = desk.stage(changes, cause.clone(), message).await?;
            let mut tx = match command {
                Some(Answered { job, .. }) => self.hold(job).await?.0,
                None => self.db.begin().await?,
            };
            let commit = staged.store(&mut tx).await?;
            if !dreams::mark_undone(&mut tx, run.id).await? {
                return Err(refusal());
            }
            for id in &run.proposals {
                proposals::decide(&mut tx, *id, ProposalStatus::Rejected, &cause.actor.name, None)
                    .await?;
            }
            let publishing = desk.publish(staged);
            match command {
                Some(Answered { job, turn, reply }) => {
                    self.conclude_then(tx, job, turn.clone(), reply.to_owned(), publishing).await?
                }
                None => {
                    tx.commit().await?;
                    publishing.await;
                }
            }
            Ok(DreamUndone { run: Dream { status: DreamStatus::Undone, ..run.clone() }, commit })
        })
        .await
    }

    async fn dream_run(&self, bot: &Bot, id: Uuid) -> Result<Dream> {
        dreams::get(&self.db, bot.id, id).await?.ok_or_else(|| Error::not_found("dream"))
    }
}
