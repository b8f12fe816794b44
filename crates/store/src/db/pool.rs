//! The pool, and transactions on its connections.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::{
    Manager, Metrics, Object, Pool, PoolError, QueueMode, RecycleError, RecycleResult,
};
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, TryFutureExt};
use sqlx::postgres::{PgConnectOptions, PgRow, PgStatement, PgTypeInfo};
use sqlx::{Describe, Execute, Executor, Postgres, SqlStr};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

use super::connection::{Connection, State, Step, as_stream, first_row};
use super::watchdog::Watchdog;
use crate::{Result, StoreError};

const ACQUIRING: Duration = Duration::from_secs(5);
const RECONNECT_AFTER: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
pub struct Db(Pool<Connector>);

#[derive(Debug)]
struct Connector(Arc<Watchdog>);

impl Manager for Connector {
    type Type = Connection;
    type Error = StoreError;

    async fn create(&self) -> Result<Connection> {
        loop {
            match Connection::open(&self.0).await {
                Err(error) if is_starting(&error) => sleep(RECONNECT_AFTER).await,
                opened => return opened,
            }
        }
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<StoreError> {
        connection.is_usable().await.then_some(()).ok_or(RecycleError::message("it is replaced"))
    }
}

/// Whether Postgres may well take a connection in a moment: it is restarting, or has too many.
fn is_starting(error: &StoreError) -> bool {
    match error {
        StoreError::Io(error) => error.kind() == std::io::ErrorKind::ConnectionRefused,
        StoreError::Database(error) => error.is_transient_in_connect_phase(),
        _ => false,
    }
}

impl Db {
    pub(super) fn new(options: PgConnectOptions, size: usize) -> Result<Self> {
        // The connection that was used last needs no test, and has its statements prepared.
        let pool = Pool::builder(Connector(Watchdog::new(options))).queue_mode(QueueMode::Lifo);
        pool.max_size(size).build().map(Self).map_err(StoreError::config)
    }

    pub(crate) fn options(&self) -> &PgConnectOptions {
        &self.0.manager().0.options
    }

    pub async fn begin(&self) -> Result<Tx> {
        let mut tx = Tx(self.acquire().await?);
        tx.is_in_transaction = true;
        tx.run("BEGIN").await?;
        Ok(tx)
    }

    pub fn close(&self) {
        self.0.close();
    }

    async fn acquire(&self) -> Result<Borrowed> {
        // Boxed, since connecting is a large future that few callers ever need.
        match timeout(ACQUIRING, self.0.get().boxed()).await {
            Ok(Ok(connection)) => Ok(Borrowed(Some(connection))),
            Ok(Err(PoolError::Backend(error))) => Err(error),
            Ok(Err(_)) => Err(StoreError::PoolClosed),
            Err(_) => Err(StoreError::PoolTimedOut),
        }
    }

    async fn run<'q>(self, query: impl Execute<'q, Postgres> + 'q) -> Result<Vec<Step>> {
        self.acquire().await?.run(query).await
    }
}

/// Invariant: holds its connection until it is dropped.
#[derive(Debug)]
struct Borrowed(Option<Object<Connector>>);

impl Deref for Borrowed {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0.as_ref().expect("it is only taken in drop")
    }
}

impl DerefMut for Borrowed {
    fn deref_mut(&mut self) -> &mut Connection {
        self.0.as_mut().expect("it is only taken in drop")
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        let Some(mut connection) = self.0.take().filter(|it| !it.is_clean()) else { return };
        match Handle::try_current() {
            Ok(runtime) if connection.state != State::Silent => {
                runtime.spawn(async move {
                    if connection.clean_up().await.is_err() {
                        drop(Object::take(connection));
                    }
                });
            }
            _ => drop(Object::take(connection)),
        }
    }
}

/// A function that takes one must run inside the caller's transaction. Dropping it rolls back.
#[derive(Debug)]
pub struct Tx(Borrowed);

impl Tx {
    pub async fn commit(mut self) -> Result<()> {
        self.run("COMMIT").await?;
        self.is_in_transaction = false;
        Ok(())
    }

    /// Unlike a drop, it returns once the locks are free.
    pub async fn rollback(mut self) -> Result<()> {
        self.clean_up().await
    }
}

impl Deref for Tx {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.0
    }
}

impl<'c> Executor<'c> for &'_ Db {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, Result<Step>>
    where
        E: 'q + Execute<'q, Postgres>,
    {
        as_stream(self.clone().run(query))
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<PgRow>>>
    where
        E: 'q + Execute<'q, Postgres>,
    {
        self.clone().run(query).map_ok(first_row).boxed()
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [PgTypeInfo],
    ) -> BoxFuture<'e, Result<PgStatement>>
    where
        'c: 'e,
    {
        let db = self.clone();
        async move { db.acquire().await?.prepare_with(sql, parameters).await }.boxed()
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, Result<Describe<Postgres>>> {
        let db = self.clone();
        async move { db.acquire().await?.describe(sql).await }.boxed()
    }
}
