//! A stretch of network in front of Postgres, on which open connections can go silent.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::Url;
use tempfile::TempDir;
use tokio::io::copy_bidirectional;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::{Database, temp_dir};

const SOCKET: &str = ".s.PGSQL.5432";

pub struct Relay {
    url: String,
    /// For how long the connections that are open now stay silent before both ends see them close.
    silence: watch::Sender<Duration>,
    accepting: JoinHandle<()>,
    _dir: TempDir,
}

impl Relay {
    pub fn to(database: &Database) -> Self {
        let (dir, mut url) = (temp_dir(), Url::parse(database.url()).expect("a database's URL"));
        let host = url.query_pairs().find(|(name, _)| name == "host").expect("a socket's folder").1;
        let upstream = PathBuf::from(&*host).join(SOCKET);
        let others =
            Vec::from_iter(url.query_pairs().into_owned().filter(|(name, _)| name != "host"));
        url.query_pairs_mut()
            .clear()
            .extend_pairs(others)
            .append_pair("host", &dir.path().to_string_lossy());

        let listener = UnixListener::bind(dir.path().join(SOCKET)).expect("a socket");
        let silence = watch::Sender::new(Duration::ZERO);
        let silences = silence.clone();
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, upstream.clone(), silences.subscribe()));
            }
        });
        Self { url: url.into(), silence, accepting, _dir: dir }
    }

    /// For a server's `DATABASE_URL`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The open connections pass nothing more, not even that one end has closed. New ones work.
    pub fn silence(&self, lasting: Duration) {
        self.silence.send_replace(lasting);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn relay(mut client: UnixStream, upstream: PathBuf, mut silence: watch::Receiver<Duration>) {
    let Ok(mut server) = UnixStream::connect(upstream).await else { return };
    tokio::select! {
        _ = copy_bidirectional(&mut client, &mut server) => return,
        _ = silence.changed() => {}
    }
    let lasting = *silence.borrow();
    tokio::time::sleep(lasting).await;
}
