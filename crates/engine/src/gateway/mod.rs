//! The one way to a model: choose it, wait for a permit, check the budget, call, and charge.

mod models;
mod permits;
mod usage;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use models::{Models, NO_MODEL_HELP};
pub(crate) use permits::Permits;
use soulkeep_core::search::meaning::Vector;
use soulkeep_core::transcript::Usage;
use soulkeep_models::{
    Completion, Embedded, Embedder, Model, ModelError, Output, Progress, Request, TextKind,
};
use soulkeep_store::Db;
use soulkeep_store::bots::Bot;
use tokio::sync::SemaphorePermit;
pub(crate) use usage::Bill;
use usage::Budget;
pub use usage::DayOfUsage;

use crate::Result;
use crate::metrics::Metrics;

pub struct Gateway {
    pub(crate) db: Db,
    pub(crate) models: Arc<Models>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) permits: Permits,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// All that a turn needs once it has begun. Its budget was checked before that.
    Turn,
    Compaction,
    Dream {
        requested: bool,
    },
    /// Doctor's test of the model.
    Check,
}

/// A bot's model, for one piece of work. Work that has begun is finished, so the budget is checked
/// for its first call only, and a day can end somewhat over it.
pub(crate) struct ModelHandle<'a> {
    gateway: &'a Gateway,
    model: &'a Model,
    purpose: Purpose,
    budget: Budget,
    has_begun: AtomicBool,
    /// For a turn that got in on a full server, and must not wait behind those that filled it.
    pub may_use_spare: bool,
}

pub(crate) struct BilledAnswer {
    pub completion: Completion,
    /// Already paid, unless the call was for a turn.
    pub bill: Bill,
}

/// The outer error is Soulkeep's. The inner one is the provider's, and another request may pass.
pub(crate) type Called<T> = Result<Result<T, ModelError>>;

impl Gateway {
    pub(crate) fn choose(&self, bot: &Bot, purpose: Purpose) -> Result<ModelHandle<'_>> {
        let model = match purpose {
            Purpose::Dream { .. } => self.models.for_dreams(bot)?,
            Purpose::Turn | Purpose::Compaction | Purpose::Check => self.models.of(bot)?,
        };
        let (budget, has_begun) = (Budget::of(bot), AtomicBool::new(purpose == Purpose::Turn));
        Ok(ModelHandle { gateway: self, model, purpose, budget, has_begun, may_use_spare: false })
    }

    /// Counts towards the usage and the budget of `bot`, if the texts are a bot's.
    pub(crate) async fn embed(
        &self,
        embedder: &Embedder,
        bot: Option<&Bot>,
        kind: TextKind,
        texts: &[&str],
    ) -> Called<Vec<Vector>> {
        let budget = bot.map(Budget::of);
        if let Some(budget) = budget {
            budget.check(&self.db).await?;
        }
        let Embedded { vectors, tokens } = match embedder.embed(kind, texts).await {
            Ok(embedded) => embedded,
            Err(error) => return Ok(Err(error)),
        };
        let usage = Usage { input_tokens: tokens, ..Usage::default() };
        self.metrics.spent(usage);
        if let Some(budget) = budget {
            budget.bill(&self.db, usage).pay().await?;
        }
        Ok(Ok(vectors))
    }

    /// Held for the whole of a job that nobody waits for, and so also bounds the memory of those.
    pub(crate) async fn background_share(&self) -> Result<SemaphorePermit<'_>> {
        self.permits.for_background_job().await
    }
}

impl ModelHandle<'_> {
    pub fn name(&self) -> &str {
        self.model.name()
    }

    pub fn window(&self) -> usize {
        self.model.window()
    }

    pub fn takes_tools(&self) -> bool {
        self.model.takes_tools()
    }

    /// Makes the next call count as a first one, in work that has no bound of its own.
    pub fn recheck_budget(&self) {
        self.has_begun.store(false, Ordering::Relaxed);
    }

    /// One call without a listener, paid for at once.
    pub async fn complete(&self, request: &Request<'_>, output: Output) -> Called<Completion> {
        match self.call(request, output, &mut |_| {}).await? {
            Ok(BilledAnswer { completion, mut bill }) => bill.pay().await.map(|()| Ok(completion)),
            Err(error) => Ok(Err(error)),
        }
    }

    pub async fn call(
        &self,
        request: &Request<'_>,
        output: Output,
        progress: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Called<BilledAnswer> {
        let Gateway { db, metrics, permits, .. } = self.gateway;
        let _permit = permits.for_call(self.purpose, self.may_use_spare).await?;
        // After the wait, in which the calls ahead may have spent what was left.
        if !self.has_begun.load(Ordering::Relaxed) {
            self.budget.check(db).await?;
            self.has_begun.store(true, Ordering::Relaxed);
        }
        let completion = match self.model.complete(request, output, progress).await {
            Ok(completion) => completion,
            Err(error) => return Ok(Err(error)),
        };
        metrics.spent(completion.usage);
        let mut bill = self.budget.bill(db, completion.usage);
        // Under the permit, so that the call that waits for it sees what this one cost.
        if self.purpose != Purpose::Turn {
            Box::pin(bill.pay()).await?;
        }
        Ok(Ok(BilledAnswer { completion, bill }))
    }
}
