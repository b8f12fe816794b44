//! Tells a slow statement from a silent connection, by asking Postgres over a new one.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection};
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::{Result, StoreError};

const ASK_EVERY: Duration = Duration::from_secs(4);
const ASKING: Duration = Duration::from_secs(3);
/// Even for a statement that Postgres is working on, such as purging a very large bot.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// The process that serves one connection. Its id alone may be given to a later one.
#[derive(Debug, Clone, Copy)]
pub struct Backend {
    pid: i32,
    started: DateTime<Utc>,
}

impl Backend {
    pub async fn of(connection: &mut PgConnection) -> Result<Self> {
        sqlx::query_as!(
            Self,
            r#"SELECT pid AS "pid!", backend_start AS "started!" FROM pg_stat_get_activity(pg_backend_pid())"#
        )
        .fetch_one(connection)
        .await
    }
}

#[derive(Debug)]
pub struct Watchdog {
    pub options: PgConnectOptions,
    /// So that it takes at most one connection.
    asking: Mutex<()>,
    silences: AtomicU64,
}

impl Watchdog {
    pub fn new(options: PgConnectOptions) -> Arc<Self> {
        Arc::new(Self { options, asking: Mutex::default(), silences: AtomicU64::default() })
    }

    /// How many connections were given up. What silenced one has usually silenced all of its time.
    pub fn silences(&self) -> u64 {
        self.silences.load(Ordering::Relaxed)
    }

    /// Waits for `answer` for as long as `backend` is working on it. `None` if the connection is
    /// silent, and must not be used again.
    pub async fn wait<T>(
        self: &Arc<Self>,
        backend: Backend,
        answer: impl Future<Output = T>,
    ) -> Option<T> {
        let mut answer = pin!(answer);
        if let Ok(answer) = timeout(ASK_EVERY, &mut answer).await {
            return Some(answer);
        }
        tokio::select! {
            biased;
            answer = answer => return Some(answer),
            _ = Box::pin(timeout(LONGEST_WAIT, self.until_idle(backend))) => {}
        }
        self.give_up(backend);
        None
    }

    /// Ends `backend` too, so that no lock outlives its connection.
    pub fn give_up(self: &Arc<Self>, backend: Backend) {
        tracing::warn!("a connection to the database has gone silent, and is replaced");
        self.silences.fetch_add(1, Ordering::Relaxed);
        let watchdog = Arc::clone(self);
        tokio::spawn(async move { watchdog.ask(backend, true).await });
    }

    /// Twice in a row, because an answer may be on its way.
    async fn until_idle(&self, backend: Backend) {
        let mut was_idle = false;
        loop {
            let is_idle = !self.ask(backend, false).await.unwrap_or(false);
            if is_idle && was_idle {
                return;
            }
            was_idle = is_idle;
            tokio::time::sleep(ASK_EVERY).await;
        }
    }

    /// Whether `backend` is running a statement, rather than waiting for us.
    async fn ask(&self, backend: Backend, terminate: bool) -> Result<bool> {
        let question = async {
            let _alone = self.asking.lock().await;
            let mut connection = self.options.connect().await?;
            let is_working = sqlx::query_scalar!(
                r#"SELECT CASE WHEN $3 THEN NOT pg_terminate_backend(pid)
                     ELSE state = 'active' AND wait_event_type IS DISTINCT FROM 'Client' END
                   FROM pg_stat_get_activity($1) WHERE backend_start = $2"#,
                backend.pid,
                backend.started,
                terminate,
            );
            let is_working = is_working.fetch_optional(&mut connection).await?;
            connection.close().await?;
            Ok(is_working == Some(Some(true)))
        };
        timeout(ASKING, question).await.map_err(|_| silent())?
    }
}

pub fn silent() -> StoreError {
    io::Error::new(io::ErrorKind::TimedOut, "the connection is silent").into()
}
