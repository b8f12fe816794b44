//! Proposals: changes by the bot that wait for an admin.

use std::sync::Arc;

use soulkeep_core::history::{Cause, Change};
use soulkeep_core::ids::BotId;
use soulkeep_core::quota;
use soulkeep_core::selection::Selection;
use soulkeep_core::tools::Edit;
use soulkeep_core::tree::Tree;
use soulkeep_store::Db;
use soulkeep_store::bots::Bot;
use soulkeep_store::proposals::{self, NewProposal};
pub use soulkeep_store::proposals::{Proposal, ProposalStatus};
use uuid::Uuid;

use super::Memory;
use super::replay::FilePatch;
use super::{Look, blocking, retrying};
use crate::access::Caller;
use crate::page::{Page, Paging};
use crate::{Code, Error, Result};

pub enum Proposed {
    New(Box<NewProposal>),
    AlreadyWaiting(Uuid),
    TooMany,
}

impl Memory {
    /// An edit of `tree` as a proposal, for the caller to store.
    pub(crate) async fn propose(
        &self,
        bot: BotId,
        tree: &mut Tree,
        Edit { changes, message, .. }: Edit,
        cause: Cause,
    ) -> Result<Proposed> {
        self.supply(
            bot,
            tree,
            &changes.iter().map(|change| change.path.clone()).collect::<Vec<_>>(),
        )
        .await?;
        let base = |change: &Change| tree.exact(&change.path);
        let seen = changes.iter().map(|change| {
            (
                base(change).and_then(|file| tree.content(&file.path)).map(<[u8]>::to_vec),
                change.clone(),
            )
        });
        let seen = seen.collect();
        let diff: String =
            blocking(move || FilePatch::all(seen).iter().map(FilePatch::diff).collect()).await?;
        Ok(match proposals::waiting(&self.db, bot, &diff).await? {
            (_, Some(twin)) => Proposed::AlreadyWaiting(twin),
            (quota::WAITING_PROPOSALS.., None) => Proposed::TooMany,
            (_, None) => {
                let changes = changes
                    .into_iter()
                    .map(|change| (base(&change).map(|file| file.blob), change))
                    .collect();
                Proposed::New(Box::new(NewProposal {
                    id: Uuid::now_v7(),
                    bot,
                    message,
                    cause,
                    diff,
                    changes,
                }))
            }
        })
    }
}

pub struct Proposals {
    pub(crate) db: Db,
    pub(crate) memory: Arc<Memory>,
}

impl Proposals {
    pub async fn list(
        &self,
        bot: &Bot,
        status: Option<ProposalStatus>,
        paging: &Paging,
    ) -> Result<Page<Proposal>> {
        paging.page(
            proposals::list(&self.db, bot.id, status, paging.position()?, paging.rows()?).await?,
            |proposal| proposal.id,
        )
    }

    pub async fn waiting(&self, bot: &Bot) -> Result<i64> {
        Ok(proposals::waiting(&self.db, bot.id, "").await?.0)
    }

    pub async fn get(&self, bot: &Bot, id: Uuid) -> Result<Proposal> {
        proposals::get(&self.db, bot.id, id)
            .await?
            .ok_or_else(|| Error::not_found(Code::ProposalNotFound))
    }

    /// Commits the proposal under its own cause, merged with the edits made since.
    pub async fn accept(&self, caller: &Caller, bot: &Bot, id: Uuid) -> Result<Proposal> {
        let admin = &caller.key().name;
        retrying(|| async {
            let mut locked = self.memory.lock(bot, Selection::NOBODY, Look::Whole).await?;
            let proposal = self.get(bot, id).await?;
            if proposal.status != ProposalStatus::Pending {
                return Err(decided());
            }
            let changes = proposals::changes(&self.db, id).await?;
            let bases = self
                .memory
                .blobs(bot.id, changes.iter().filter_map(|(base, _)| *base).collect())
                .await?;
            let steps = FilePatch::all(
                changes
                    .into_iter()
                    .map(|(base, change)| (base.and_then(|base| bases.get(&base).cloned()), change))
                    .collect(),
            );
            let changes = locked.replay(steps, proposal.base_seq).await?;
            let staged = locked
                .stage(
                    changes,
                    Cause { approved_by: Some(admin.clone()), ..proposal.cause },
                    proposal.message,
                    None,
                )
                .await?;

            let mut tx = self.db.begin().await?;
            let commit = staged.store(&mut tx).await?;
            let accepted = proposals::decide(&mut tx, id, ProposalStatus::Accepted, admin, commit)
                .await?
                .ok_or_else(decided)?;
            tx.commit().await?;
            locked.publish(staged).await;
            Ok(accepted)
        })
        .await
    }

    pub async fn reject(&self, caller: &Caller, bot: &Bot, id: Uuid) -> Result<Proposal> {
        self.get(bot, id).await?;
        let mut tx = self.db.begin().await?;
        let rejected =
            proposals::decide(&mut tx, id, ProposalStatus::Rejected, &caller.key().name, None)
                .await?
                .ok_or_else(decided)?;
        tx.commit().await?;
        Ok(rejected)
    }
}

fn decided() -> Error {
    Error::new(Code::ProposalDecided, "this proposal was already accepted or rejected")
}
