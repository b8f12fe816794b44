//! The use cases: bots, memory, sessions, turns, tools and compaction.
//!
//! Internal to the `soulkeep` binary: this crate offers no Rust API.

mod batches;
pub mod bots;
mod cache;
pub mod channels;
mod compaction;
pub mod doctor;
pub mod dream;
mod error;
pub mod idempotency;
pub mod keys;
pub mod mcp;
pub mod memory;
mod metrics;
mod models;
pub mod page;
pub mod people;
pub mod projects;
mod queue;
mod refusals;
pub mod search;
mod secrets;
pub mod sessions;
pub mod sign_ins;
mod streams;
pub mod tools;
pub mod transfer;
pub mod turns;
pub mod usage;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cache::Cache;
pub use error::{Error, FailureReason, Kind, Result};
pub use models::NO_MODEL_HELP;
use secrets::WRONG_KEY;
use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::{BotId, SessionId};
use soulkeep_core::personality;
use soulkeep_core::text::digest;
use soulkeep_core::tree::RootLimits;
pub use soulkeep_models::{Model, ModelSettings, SettingError};
pub use soulkeep_store::cluster;
use soulkeep_store::jobs::LeaseHolder;
use soulkeep_store::{self as store, Db};
use uuid::Uuid;

const CONTEXT_CACHE_BYTES: usize = 24 << 20;
const BLOB_CACHE_BYTES: usize = 8 << 20;

pub struct Options {
    pub database_url: String,
    pub database_connections: u32,
    pub memory_dir: PathBuf,
    /// Stable across restarts, so that a server takes its own work back at once.
    pub server_id: Uuid,
    pub admin_token: String,
    pub secret_key: [u8; 32],
    /// Where chat platforms reach this service, without a slash at the end.
    pub public_url: Option<String>,
    pub delivery_retry: Duration,
    pub default_model: Option<Model>,
    pub models: BTreeMap<String, Model>,
    pub lease: Duration,
    pub max_root_files: usize,
    pub max_root_bytes: u64,
    pub max_queued_turns: i64,
    pub max_dreams: usize,
    pub max_turns: usize,
    pub watch: memory::WatchMode,
    pub watched_bots: usize,
    pub project_roots: projects::ProjectRoots,
    pub personalities: personality::Custom,
}

/// Every door to Soulkeep calls this. Each use case adds its methods in its own module.
#[derive(Clone)]
pub struct Engine(Arc<Parts>);

pub struct Parts {
    db: Db,
    statements: turns::Statements,
    roots: memory::Roots,
    models: models::Models,
    queue: queue::Queue,
    streams: streams::Streams,
    capacity: queue::Capacity,
    metrics: metrics::Metrics,
    /// By session.
    contexts: Cache<SessionId, sessions::Context>,
    /// By bot and id.
    blob_cache: Cache<(BotId, ObjectId), Arc<[u8]>>,
    vault: secrets::Vault,
    platforms: channels::Platforms,
    project_roots: projects::ProjectRoots,
    personalities: personality::Custom,
    admin_digest: String,
    /// Imports and exports each hold an archive in memory.
    transfers: tokio::sync::Semaphore,
    max_queued_turns: i64,
    max_dreams: usize,
}

impl Deref for Engine {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Engine {
    /// Connects, migrates, and starts taking work from the queue.
    pub async fn start(options: Options) -> Result<Self> {
        let db = store::open(&options.database_url, options.database_connections)
            .await
            .map_err(|error| Error::new(Kind::Unavailable, "no_database", error.to_string()))?;
        let holder = LeaseHolder { server_id: options.server_id, lease: options.lease };
        let capacity = RootLimits { files: options.max_root_files, bytes: options.max_root_bytes };
        let engine = Self(Arc::new(Parts {
            statements: turns::Statements::new(&db, holder),
            db,
            roots: memory::Roots::new(
                options.memory_dir,
                capacity,
                memory::Recent::new(options.watch, options.watched_bots),
            ),
            models: models::Models { default: options.default_model, named: options.models },
            queue: queue::Queue::new(holder),
            streams: streams::Streams::default(),
            capacity: queue::Capacity::new(options.max_turns),
            metrics: metrics::Metrics::new(),
            contexts: Cache::new(CONTEXT_CACHE_BYTES),
            blob_cache: Cache::new(BLOB_CACHE_BYTES),
            vault: secrets::Vault::new(&options.secret_key)?,
            platforms: channels::Platforms::new(options.public_url, options.delivery_retry)?,
            project_roots: options.project_roots,
            personalities: options.personalities,
            admin_digest: digest(&options.admin_token),
            transfers: tokio::sync::Semaphore::new(transfer::AT_ONCE),
            max_queued_turns: options.max_queued_turns,
            max_dreams: options.max_dreams,
        }));
        engine.check_secret_key().await?;
        engine.register_admin_key().await?;
        engine.follow_public_url().await?;
        engine.start_workers().await?;
        Ok(engine)
    }

    pub async fn check_ready(&self) -> Result<()> {
        if self.queue.draining.is_cancelled() {
            return Err(Error::stopping());
        }
        Ok(store::ping(&self.db).await?)
    }

    pub async fn close(&self) {
        self.queue.stopped.cancel();
        // A connection that hangs must not keep the process alive.
        tokio::time::timeout(Duration::from_secs(3), self.db.close()).await.ok();
    }
}
