//! A private Postgres cluster, for a server that was given no database.
//!
//! ```text
//! DIR/data/          the cluster, renamed into place once initdb has finished
//! DIR/socket/        its only way in, unless the path would not fit a socket's name
//! DIR/postgres.log   this run's log; postgres.log.old is the one before
//! DIR/downloads/     Postgres itself, where none was installed
//! ```

mod binaries;
mod download;
mod dump;
mod error;
mod init;
mod layout;
mod leftovers;
mod postmaster;
mod runner;
mod socket;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sqlx::{Connection, PgConnection};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use self::binaries::Binaries;
pub use self::dump::Access;
pub use self::error::ClusterError;
use self::layout::Layout;
use self::postmaster::Postmaster;
use self::runner::Runner;
use self::socket::SocketDir;

const ROLE: &str = "soulkeep";
const DATABASE: &str = "soulkeep";

#[derive(Clone, Debug)]
pub struct ClusterOptions {
    /// The cluster's own folder. The caller keeps other servers out of it: a Postgres that an
    /// earlier start left running there is stopped.
    pub dir: PathBuf,
    /// How many connections the caller will open. Room for tools such as `psql` is added.
    pub connections: u32,
    /// Whether Postgres may be downloaded when no suitable one is installed.
    pub download: bool,
    /// Whether commits survive a power cut. Only tests turn this off.
    pub durable: bool,
}

/// A running cluster, which is started again whenever it dies. Dropping it asks Postgres to stop;
/// [`Cluster::stop`] also waits for that.
pub struct Cluster {
    setup: Arc<Setup>,
    stop: oneshot::Sender<()>,
    supervisor: JoinHandle<()>,
}

/// What is settled once, and serves every start of Postgres.
struct Setup {
    options: ClusterOptions,
    layout: Layout,
    runner: Runner,
    binaries: Binaries,
    socket: SocketDir,
}

impl Cluster {
    /// Creates the cluster if need be, starts it, and returns once it takes connections.
    pub async fn start(options: ClusterOptions) -> Result<Self, ClusterError> {
        let setup = Arc::new(blocking(move || Setup::prepare(options)).await?);
        let postmaster = Postmaster::start(&setup).await?;
        if let Err(error) = create_database(&setup.socket).await {
            postmaster.stop().await;
            return Err(ClusterError::Sql(error));
        }
        let (stop, stopped) = oneshot::channel();
        let supervisor = tokio::spawn(supervise(setup.clone(), postmaster, stopped));
        Ok(Self { setup, stop, supervisor })
    }

    /// The URL of Soulkeep's database, for sqlx and libpq alike. It holds no secret.
    pub fn url(&self) -> String {
        self.url_of(DATABASE)
    }

    /// The URL of another database in this cluster.
    pub fn url_of(&self, database: &str) -> String {
        self.setup.socket.url(database)
    }

    /// Where the programs that match this cluster are, `pg_dump` and `pg_restore` among them.
    pub fn bin_dir(&self) -> PathBuf {
        self.setup.binaries.dir.clone()
    }

    /// Shuts Postgres down, ending any connection that is still open.
    pub async fn stop(self) {
        drop(self.stop);
        if let Err(error) = self.supervisor.await {
            tracing::error!(%error, "the private Postgres may still be running");
        }
    }
}

/// Whether a cluster has been made in `dir`. Asking creates nothing.
pub fn exists(dir: &Path) -> Result<bool, ClusterError> {
    let found = dir.try_exists().map_err(error::cannot("read", dir))?;
    Ok(found && init::existing_major(&Layout::create(dir)?)?.is_some())
}

/// Ends whatever an earlier start left running in `dir`, so that the folder can be removed.
pub fn stop_leftovers(dir: &Path) -> Result<(), ClusterError> {
    leftovers::clear(&Layout::create(dir)?).map(drop)
}

impl Setup {
    fn prepare(options: ClusterOptions) -> Result<Self, ClusterError> {
        let layout = Layout::create(&options.dir)?;
        let claim = leftovers::clear(&layout)?;
        let runner = Runner::choose(&layout)?;
        let major = init::existing_major(&layout)?;
        let binaries = binaries::obtain(runner, &layout, major, options.download)?;
        runner.hand_over(layout.dir())?;
        if major.is_none() {
            init::create(&layout, runner, &binaries, &claim, options.durable)?;
        }
        let socket = SocketDir::choose(&layout, runner)?;
        Ok(Self { options, layout, runner, binaries, socket })
    }
}

async fn create_database(socket: &SocketDir) -> Result<(), sqlx::Error> {
    let mut connection = PgConnection::connect(&socket.url("postgres")).await?;
    let found = sqlx::query!("SELECT FROM pg_database WHERE datname = $1", DATABASE);
    if found.fetch_optional(&mut connection).await?.is_none() {
        let create = sqlx::AssertSqlSafe(format!("CREATE DATABASE {DATABASE}"));
        #[expect(clippy::disallowed_methods, reason = "a database's name cannot be a parameter")]
        sqlx::raw_sql(create).execute(&mut connection).await?;
    }
    connection.close().await
}

/// Keeps Postgres running until the [`Cluster`] is stopped or dropped.
async fn supervise(setup: Arc<Setup>, mut running: Postmaster, mut stop: oneshot::Receiver<()>) {
    loop {
        tokio::select! {
            biased;
            _ = &mut stop => break running.stop().await,
            status = running.exited() => {
                tracing::error!(%status, "the private Postgres stopped; starting it again");
            }
        }
        tokio::select! {
            _ = &mut stop => break,
            restarted = restart(&setup) => running = restarted,
        }
    }
}

async fn restart(setup: &Arc<Setup>) -> Postmaster {
    let mut pause = Duration::from_millis(250);
    loop {
        // Pausing first lets a stop win when one signal was sent to both processes.
        tokio::time::sleep(pause).await;
        match Postmaster::start(setup).await {
            Ok(postmaster) => return postmaster,
            Err(error) => tracing::error!(%error, "the private Postgres is still down"),
        }
        pause = (pause * 2).min(Duration::from_secs(10));
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ClusterError> + Send + 'static,
) -> Result<T, ClusterError> {
    tokio::task::spawn_blocking(work).await?
}
