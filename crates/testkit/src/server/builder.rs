//! Says how a test's server is to be started.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{ADMIN_KEY, Exit, Server};
use crate::{Database, postgres_bin_dir};

/// Made by [`Server::builder`].
#[derive(Clone)]
pub struct ServerBuilder {
    pub(super) binary: PathBuf,
    pub(super) env: BTreeMap<String, String>,
    pub(super) args: Vec<String>,
    pub(super) toml: Option<String>,
    pub(super) data_dir: PathBuf,
    /// `None` until the start, and for a private cluster.
    pub(super) database: Option<Database>,
    pub(super) private_cluster: bool,
}

impl ServerBuilder {
    pub(super) fn new(binary: PathBuf) -> Self {
        let builder = Self {
            binary,
            env: BTreeMap::new(),
            args: Vec::new(),
            toml: None,
            data_dir: "data".into(),
            database: None,
            private_cluster: false,
        };
        builder.envs([
            ("PATH", std::env::var("PATH").unwrap_or_default().as_str()),
            ("SOULKEEP_LISTEN", "127.0.0.1:0"),
            ("SOULKEEP_ADMIN_TOKEN", ADMIN_KEY),
            ("SOULKEEP_DOWNLOAD_POSTGRES", "false"),
        ])
    }

    /// Sets a variable. An empty value unsets one of the harness's own.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn envs<N: Into<String>, V: Into<String>>(
        self,
        variables: impl IntoIterator<Item = (N, V)>,
    ) -> Self {
        variables.into_iter().fold(self, |builder, (name, value)| builder.env(name, value))
    }

    /// Adds arguments after `serve`.
    pub fn args<A: Into<String>>(mut self, args: impl IntoIterator<Item = A>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// The text of the file that `--config` names.
    pub fn toml(mut self, text: impl Into<String>) -> Self {
        self.toml = Some(text.into());
        self
    }

    /// Another data directory. A relative one lies in the server's temporary home.
    pub fn data_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.data_dir = path.into();
        self
    }

    /// Uses this database instead of a fresh one.
    pub fn database(mut self, database: &Database) -> Self {
        self.database = Some(database.clone());
        self
    }

    /// Sets no `DATABASE_URL`, so that the server runs a cluster of its own. This is slower.
    pub fn private_cluster(mut self) -> Self {
        self.private_cluster = true;
        self
    }

    /// Starts the server and waits until it listens. Panics with its output if it exits instead.
    pub async fn start(self) -> Server {
        self.try_start().await.unwrap_or_else(|exit| panic!("the server did not start: {exit:#?}"))
    }

    /// Starts a server that must refuse to start, and tells how it ended.
    pub async fn refused(self) -> Exit {
        let exit = self.try_start().await.err().expect("the server should have refused to start");
        assert!(!exit.status.success(), "{exit:#?}");
        exit
    }

    async fn try_start(mut self) -> Result<Server, Exit> {
        if self.private_cluster {
            // On a machine with no Postgres installed, this shares the tests' one download.
            let bin_dir = format!(":{}", postgres_bin_dir().await.display());
            self.env.entry("PATH".to_owned()).or_default().push_str(&bin_dir);
        } else if self.database.is_none() {
            self.database = Some(Database::create().await);
        }
        let mut server = Server::new(self);
        server.try_restart().await.map(|()| server)
    }
}
