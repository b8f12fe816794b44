//! A fresh database per test, in one real Postgres per test process.

#![allow(clippy::disallowed_methods, reason = "tests write their own SQL")]

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, mpsc};

use soulkeep_store::cluster::{Cluster, ClusterOptions};
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};

use crate::{eventually, temp_dir};

/// Runs on a thread of its own, because each test's runtime ends with that test.
static CLUSTER: LazyLock<Result<Cluster, String>> = LazyLock::new(|| {
    let options = ClusterOptions {
        dir: temp_dir().keep().join("postgres"),
        connections: 500,
        download: may_download(),
        durable: false,
    };
    let (started, outcome) = mpsc::channel();
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("a runtime").block_on(async {
            let _ = started.send(Cluster::start(options).await.map_err(|error| error.to_string()));
            std::future::pending::<()>().await;
        });
    });
    outcome.recv().expect("the cluster's thread reports")
});

pub(crate) fn may_download() -> bool {
    std::env::var_os("SOULKEEP_DOWNLOAD_POSTGRES").is_none_or(|set| set != "false")
}

async fn cluster() -> &'static Cluster {
    let cluster = tokio::task::spawn_blocking(|| CLUSTER.as_ref()).await.expect("no panic");
    cluster.unwrap_or_else(|error| panic!("the tests need Postgres: {error}"))
}

/// The folder of the Postgres programs that the tests use.
pub async fn postgres_bin_dir() -> PathBuf {
    cluster().await.bin_dir()
}

/// A database that no other test sees. It lasts until the test process ends.
#[derive(Clone, Debug)]
pub struct Database {
    url: String,
}

impl Database {
    /// Creates an empty database, starting Postgres first if no test has yet.
    pub async fn create() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let cluster = cluster().await;
        let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self::at(cluster.url()).execute(&format!("CREATE DATABASE {name}")).await;
        Self::at(cluster.url_of(&name))
    }

    /// A database that exists already.
    pub fn at(url: String) -> Self {
        Self { url }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// A connection of the test's own, for holding a lock or a transaction open.
    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(&self.url).await.expect("the test database takes connections")
    }

    /// Runs `sql` in a transaction that stays open until the connection is dropped.
    pub async fn hold(&self, sql: &str) -> PgConnection {
        let mut connection = self.connect().await;
        let begun = sqlx::raw_sql(AssertSqlSafe(format!("BEGIN; {sql}"))).execute(&mut connection);
        begun.await.unwrap_or_else(|error| panic!("{sql}: {error}"));
        connection
    }

    /// Runs more of a transaction from [`Self::hold`].
    pub async fn go_on(held: &mut PgConnection, sql: &'static str) {
        sqlx::raw_sql(sql).execute(held).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    }

    /// Returns once exactly `count` of this database's connections wait for a lock.
    pub async fn until_blocked(&self, count: usize) {
        let sql = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        eventually(async || self.value(sql).await == count.to_string()).await;
    }

    /// Runs one or more statements.
    pub async fn execute(&self, sql: &str) {
        self.rows(sql).await;
    }

    /// Runs a query, and gives each value as `psql` would print it, with NULL as `None`.
    pub async fn rows(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        let mut connection = self.connect().await;
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await;
        let _ = connection.close().await;
        let texts = |row: &PgRow| (0..row.len()).map(|column| row.get_unchecked(column)).collect();
        rows.unwrap_or_else(|error| panic!("{sql}: {error}")).iter().map(texts).collect()
    }

    /// The one value that a query yields, as text: `value("SELECT count(*) FROM bots")` is `"1"`.
    pub async fn value(&self, sql: &str) -> String {
        match self.rows(sql).await.concat().as_slice() {
            [Some(value)] => value.clone(),
            other => panic!("{sql}: expected one value, got {other:?}"),
        }
    }
}
