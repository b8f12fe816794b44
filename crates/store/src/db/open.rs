//! Opening the database: its requirements, migrations and timeouts.

use std::time::Duration;

use sqlx::migrate::MigrateError;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection};

use crate::{Db, StoreError, files};

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(
        "DATABASE_URL is not a Postgres URL; write it as postgres://USER:PASSWORD@HOST/DATABASE"
    )]
    Url,
    #[error("cannot reach the database: {0}; check DATABASE_URL and that Postgres is running")]
    Unreachable(#[from] StoreError),
    #[error(
        "the database must be Postgres 15 or later with the UTF8 encoding, but is version {0} with {1}"
    )]
    Unsuitable(i32, String),
    #[error("the database was written by a newer Soulkeep (migration {0}); run that version")]
    Newer(i64),
    #[error("cannot migrate the database: {0}")]
    Migration(MigrateError),
}

/// Connects and migrates. Servers that start together migrate one at a time.
pub async fn open(url: &str, connections: u32) -> Result<Db, OpenError> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(OpenError::Url);
    }
    let options: PgConnectOptions = url.parse().map_err(|_| OpenError::Url)?;
    let options = options.application_name("soulkeep").disable_statement_logging();

    let connecting = tokio::time::timeout(Duration::from_secs(15), options.connect());
    let mut first = connecting.await.map_err(|_| StoreError::PoolTimedOut)??;
    let server = sqlx::query!(
        r#"SELECT current_setting('server_version_num')::int / 10000 AS "version!",
             current_setting('server_encoding') AS "encoding!""#
    )
    .fetch_one(&mut first)
    .await?;
    if server.version < 15 || server.encoding != "UTF8" {
        return Err(OpenError::Unsuitable(server.version, server.encoding));
    }
    sqlx::query!("SET client_min_messages = warning").execute(&mut first).await?;
    sqlx::migrate!().run(&mut first).await.map_err(|error| match error {
        MigrateError::VersionMissing(version) => OpenError::Newer(version),
        other => OpenError::Migration(other),
    })?;
    files::classify_earlier(&mut first).await?;
    first.close().await?;

    // A paused server must give up its row locks before its leases run out.
    let options =
        options.options([("lock_timeout", "10s"), ("idle_in_transaction_session_timeout", "8s")]);
    // Planning costs more than running these statements, so each is planned once. A plan made while
    // its table is small would read all of it for one row, and go on doing so as the table grows,
    // until autovacuum next analyses it. The queue is small again whenever the server is idle.
    let options = options.options([
        ("plan_cache_mode", "force_generic_plan"),
        ("enable_seqscan", "off"),
        ("jit", "off"),
    ]);
    // sqlx does not hand out its sockets, so it is Postgres that sends the keep-alive probes.
    let options = options.options([
        ("tcp_keepalives_idle", "10"),
        ("tcp_keepalives_interval", "5"),
        ("tcp_keepalives_count", "3"),
        ("tcp_user_timeout", "25000"),
    ]);
    // One is the queue's listener's.
    Ok(Db::new(options, connections.saturating_sub(1).max(1) as usize)?)
}

pub async fn ping(db: &Db) -> crate::Result<()> {
    promptly(sqlx::query_scalar!("SELECT 1").fetch_all(db)).await.map(drop)
}

/// For probes, which must answer even when the database hangs.
pub async fn promptly<T>(query: impl Future<Output = crate::Result<T>>) -> crate::Result<T> {
    tokio::time::timeout(Duration::from_secs(3), query)
        .await
        .map_err(|_| StoreError::PoolTimedOut)?
}
