//! What a load balancer and Prometheus are told.

use std::sync::Arc;

use soulkeep_store::{self as store, Db, jobs};

use crate::dream::Dreams;
use crate::metrics::{Metrics, Waiting};
use crate::queue::Queue;
use crate::{Error, Result};

pub struct Health {
    pub(crate) db: Db,
    pub(crate) queue: Arc<Queue>,
    pub(crate) dreams: Arc<Dreams>,
    pub(crate) metrics: Arc<Metrics>,
}

impl Health {
    pub async fn check_ready(&self) -> Result<()> {
        if self.queue.draining.is_cancelled() {
            return Err(Error::stopping());
        }
        Ok(store::ping(&self.db).await?)
    }

    /// It still answers while the database is down.
    pub async fn metrics(&self) -> Result<String> {
        let (jobs, dreams) = tokio::join!(
            store::promptly(jobs::depth(&self.db)),
            store::promptly(self.dreams.backlog(None))
        );
        let waiting =
            Waiting { jobs: jobs.ok(), dreams: dreams.ok().map(|backlog| backlog.scopes) };
        self.metrics.render(self.queue.turns_in_flight(), waiting)
    }
}
