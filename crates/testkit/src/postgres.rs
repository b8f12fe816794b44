//! A durable Postgres of a test's own, which it may stop and crash.

use rustix::process::{Pid, Signal, kill_process};
use soulkeep_store::cluster::{Cluster, ClusterOptions};
use sqlx::{Connection, PgConnection};
use std::path::PathBuf;

use crate::{Database, eventually, temp_dir};

/// It runs on the test's runtime, which starts it again whenever it ends.
pub struct OwnPostgres {
    cluster: Cluster,
    dir: PathBuf,
}

impl OwnPostgres {
    pub async fn start() -> Self {
        let dir = temp_dir().keep().join("postgres");
        let options = ClusterOptions {
            dir: dir.clone(),
            connections: 200,
            download: crate::database::may_download(),
            durable: true,
        };
        Self { cluster: Cluster::start(options).await.expect("Postgres starts"), dir }
    }

    pub fn database(&self) -> Database {
        Database::at(self.cluster.url())
    }

    /// Ends it with `signal`, and waits until its successor takes connections. INT is an orderly
    /// stop; after QUIT or KILL it recovers from its log.
    pub async fn restart(&self, signal: Signal) {
        let old = self.pid().expect("Postgres is running");
        kill_process(old, signal).expect("the signal is sent");
        eventually(async || self.pid().is_some_and(|new| new != old)).await;
        eventually(async || PgConnection::connect(&self.cluster.url()).await.is_ok()).await;
    }

    fn pid(&self) -> Option<Pid> {
        let file = std::fs::read_to_string(self.dir.join("data/postmaster.pid")).ok()?;
        Pid::from_raw(file.lines().next()?.parse().ok()?)
    }
}
