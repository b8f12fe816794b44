//! This server's figures for Prometheus. No label names a bot or a person.

use chrono::Utc;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use soulkeep_core::transcript::Usage;

use soulkeep_store::turns::{Turn, TurnStatus};

use crate::{Error, Result};

type Labelled<M, const N: usize> = Family<[(&'static str, String); N], M>;

pub struct Metrics {
    registry: Registry,
    turns: Labelled<Counter, 1>,
    turn_seconds: Histogram,
    tokens: [Counter; 3],
    cache_share: Gauge<f64, std::sync::atomic::AtomicU64>,
    failures: Labelled<Counter, 2>,
    queue_depth: Labelled<Gauge, 2>,
    in_flight: Gauge,
    dream_backlog: Gauge,
    database_up: Gauge,
}

/// The work of all servers.
/// What could not be read is `None`.
pub struct Waiting {
    /// How many there are of each kind, and whether a server holds them.
    pub jobs: Option<Vec<(String, bool, i64)>>,
    pub dreams: Option<usize>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("soulkeep"),
            turns: Family::default(),
            turn_seconds: Histogram::new(exponential_buckets(0.002, 2.0, 18)),
            tokens: Default::default(),
            cache_share: Gauge::default(),
            failures: Family::default(),
            queue_depth: Family::default(),
            in_flight: Gauge::default(),
            dream_backlog: Gauge::default(),
            database_up: Gauge::default(),
        };
        let (registry, [input, cached, output]) = (&mut metrics.registry, metrics.tokens.clone());
        registry.register("turns", "Turns that ended here", metrics.turns.clone());
        registry.register(
            "turn_duration_seconds",
            "From a turn's acceptance to its end",
            metrics.turn_seconds.clone(),
        );
        registry.register("input_tokens", "Tokens sent to models, cached ones included", input);
        registry.register("cached_tokens", "Input tokens that a provider had cached", cached);
        registry.register("output_tokens", "Tokens that models wrote", output);
        registry.register(
            "cache_share",
            "Cached over input tokens since the start",
            metrics.cache_share.clone(),
        );
        registry.register(
            "failures",
            "Work that failed or was refused for lack of room",
            metrics.failures.clone(),
        );
        registry.register("queue_depth", "Jobs of all servers", metrics.queue_depth.clone());
        registry.register(
            "turns_in_flight",
            "Turns that run here or are awaited here",
            metrics.in_flight.clone(),
        );
        registry.register(
            "dream_backlog",
            "People and groups whose Dream is due and not done, on all servers",
            metrics.dream_backlog.clone(),
        );
        registry.register(
            "database_up",
            "Whether the queue could be read for this scrape",
            metrics.database_up.clone(),
        );
        // A series that only appears with its first event hides that event from rate().
        for status in ["done", "failed", "cancelled"] {
            drop(metrics.turns.get_or_create(&[("status", status.to_owned())]));
        }
        drop(
            metrics
                .failures
                .get_or_create(&[("work", "turn".to_owned()), ("code", "model_failed".to_owned())]),
        );
        metrics
    }

    pub fn turn_ended(&self, turn: &Turn) {
        let status = match turn.status {
            TurnStatus::Failed => "failed",
            TurnStatus::Cancelled => "cancelled",
            _ => "done",
        };
        let took = (Utc::now() - turn.created_at).to_std().unwrap_or_default();
        self.turns.get_or_create(&[("status", status.to_owned())]).inc();
        self.turn_seconds.observe(took.as_secs_f64());
        turn.error.iter().for_each(|error| self.failed("turn", &error.code));
        tracing::info!(turn_id = %turn.id, session_id = %turn.asked_in, status, ms = took.as_millis() as u64, "turn ended");
    }

    pub fn spent(&self, Usage { input_tokens, cached_tokens, output_tokens }: Usage) {
        for (counter, tokens) in
            self.tokens.iter().zip([input_tokens, cached_tokens, output_tokens])
        {
            counter.inc_by(tokens.unsigned_abs());
        }
    }

    pub fn failed(&self, work: &str, code: &str) {
        self.failures.get_or_create(&[("work", work.to_owned()), ("code", code.to_owned())]).inc();
    }

    /// In the OpenMetrics text format.
    pub fn render(&self, turns_in_flight: usize, waiting: Waiting) -> Result<String> {
        self.database_up.set(waiting.jobs.is_some().into());
        self.queue_depth.clear();
        if let Some(jobs) = waiting.jobs {
            let idle = [false, true].map(|held| ("turn".to_owned(), held, 0));
            for (kind, held, count) in idle.into_iter().chain(jobs) {
                let state = if held { "running" } else { "waiting" }.to_owned();
                self.queue_depth.get_or_create(&[("kind", kind), ("state", state)]).set(count);
            }
        }
        if let Some(dreams) = waiting.dreams {
            self.dream_backlog.set(dreams as i64);
        }
        let [input, cached, _] = &self.tokens;
        self.cache_share.set(cached.get() as f64 / input.get().max(1) as f64);
        self.in_flight.set(turns_in_flight as i64);
        let mut text = String::new();
        encode(&mut text, &self.registry).map_err(Error::internal)?;
        Ok(text)
    }
}
