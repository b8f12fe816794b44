//! One connection, whose statements all wait under the watchdog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use sqlx::postgres::{PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::{
    ConnectOptions, Connection as _, Describe, Either, Execute, Executor, PgConnection, Postgres,
    SqlStr,
};
use tokio::time::timeout;

use super::watchdog::{Backend, Watchdog, silent};
use crate::Result;

/// One that has been idle for longer is tested before it is used.
const TRUSTED_FOR: Duration = Duration::from_millis(200);
const TESTING: Duration = Duration::from_secs(2);
/// A backend's caches only grow.
const LIFETIME: Duration = Duration::from_secs(1800);

/// A row, or the count of rows that ends a statement.
pub(super) type Step = Either<PgQueryResult, PgRow>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Ready,
    /// A statement has failed or was abandoned, and Postgres may have more to say about it.
    Interrupted,
    Silent,
}

#[derive(Debug)]
pub struct Connection {
    raw: PgConnection,
    backend: Backend,
    watchdog: Arc<Watchdog>,
    /// The watchdog's count when this one was opened.
    silences: u64,
    opened: Instant,
    answered: Instant,
    pub(super) state: State,
    pub(super) is_in_transaction: bool,
}

impl Connection {
    pub(super) async fn open(watchdog: &Arc<Watchdog>) -> Result<Self> {
        let silences = watchdog.silences();
        let mut raw = watchdog.options.connect().await?;
        Ok(Self {
            backend: Backend::of(&mut raw).await?,
            raw,
            watchdog: Arc::clone(watchdog),
            silences,
            opened: Instant::now(),
            answered: Instant::now(),
            state: State::Ready,
            is_in_transaction: false,
        })
    }

    pub(super) fn is_clean(&self) -> bool {
        self.state == State::Ready && !self.is_in_transaction
    }

    pub(super) async fn is_usable(&mut self) -> bool {
        if !self.is_clean()
            || self.silences != self.watchdog.silences()
            || self.opened.elapsed() > LIFETIME
        {
            return false;
        }
        if self.answered.elapsed() < TRUSTED_FOR {
            return true;
        }
        let test = timeout(TESTING, self.raw.ping()).await;
        test.inspect_err(|_| self.watchdog.give_up(self.backend)).is_ok_and(|test| test.is_ok())
    }

    /// Reads what is left of an abandoned statement, and ends an abandoned transaction.
    pub(super) async fn clean_up(&mut self) -> Result<()> {
        self.run(if self.is_in_transaction { "ROLLBACK" } else { "SELECT" }).await?;
        self.is_in_transaction = false;
        Ok(())
    }

    pub(super) async fn run<'q>(
        &mut self,
        query: impl Execute<'q, Postgres> + 'q,
    ) -> Result<Vec<Step>> {
        if self.state == State::Silent {
            return Err(silent());
        }
        self.state = State::Interrupted;
        let (mut coming, mut steps) = (self.raw.fetch_many(query), Vec::new());
        loop {
            let Some(step) = self.watchdog.wait(self.backend, coming.try_next()).await else {
                self.state = State::Silent;
                return Err(silent());
            };
            let Some(step) = step? else { break };
            steps.push(step);
        }
        (self.state, self.answered) = (State::Ready, Instant::now());
        Ok(steps)
    }
}

pub(super) fn as_stream<'e>(
    steps: impl Future<Output = Result<Vec<Step>>> + Send + 'e,
) -> BoxStream<'e, Result<Step>> {
    steps.map_ok(|steps| stream::iter(steps).map(Ok)).try_flatten_stream().boxed()
}

pub(super) fn first_row(steps: Vec<Step>) -> Option<PgRow> {
    steps.into_iter().find_map(Either::right)
}

impl<'c> Executor<'c> for &'c mut Connection {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, Result<Step>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        as_stream(self.run(query))
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<PgRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        self.run(query).map_ok(first_row).boxed()
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [PgTypeInfo],
    ) -> BoxFuture<'e, Result<PgStatement>>
    where
        'c: 'e,
    {
        self.raw.prepare_with(sql, parameters)
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, Result<Describe<Postgres>>>
    where
        'c: 'e,
    {
        self.raw.describe(sql)
    }
}
