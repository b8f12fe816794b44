//! A configured model, and the retries around a call to it.

use std::borrow::Cow;
use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use soulkeep_core::answer::AnswerFilter;
use soulkeep_core::transcript::without_tool_use;
use tokio::time::{Instant, sleep, timeout_at};

use crate::call::Output;
use crate::{
    call::{Completion, ModelError, OnProgress, Progress, Request},
    config::{Config, ModelSettings, SettingError},
    failure::{Failure, Verdict},
    http::Transport,
    wire::{self, Decoder, Target},
};

/// Someone is waiting for the reply, so a server that asks for longer gets a failure instead.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Some servers refuse a limit that leaves no room for any reasoning.
const PROBE_OUTPUT: u32 = 64;
/// Ollama's own for this API is 1, at which a small model strays from what was recalled for it.
const TEMPERATURE_WITHOUT_TOOLS: f64 = 0.3;

/// One model at one provider. Clones share their connections.
#[derive(Clone)]
pub struct Model(Arc<Inner>);

struct Inner {
    config: Config,
    transport: Transport,
    /// How many of its last answers did, so that the next one streams no reasoning.
    begins_in_reasoning: AtomicUsize,
    /// Until its provider says otherwise. A restart asks again, since the server may have changed.
    takes_tools: AtomicBool,
}

impl Model {
    /// Checks the settings and fills in the preset's. Contacts nothing.
    pub fn new(settings: &ModelSettings) -> Result<Self, SettingError> {
        let config = Config::resolve(settings)?;
        let transport = Transport::new(&config.endpoint, config.idle_timeout)?;
        let (begins_in_reasoning, takes_tools) = (0.into(), config.tools.into());
        Ok(Self(Arc::new(Inner { config, transport, begins_in_reasoning, takes_tools })))
    }

    pub fn name(&self) -> &str {
        &self.0.config.target.name
    }

    pub fn takes_tools(&self) -> bool {
        self.0.takes_tools.load(Ordering::Relaxed)
    }

    /// The context window in tokens.
    pub fn window(&self) -> usize {
        self.0.config.window as usize
    }

    /// How many of the window's tokens are reserved for the answer.
    pub fn max_output(&self) -> usize {
        self.0.config.target.max_output as usize
    }

    /// Asks for the next reply, retrying what may pass. Dropping the future cancels the call.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        output: Output,
        progress: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<Completion, ModelError> {
        let mut target = Cow::Borrowed(&self.0.config.target);
        if output == Output::BriefProbe {
            target.to_mut().max_output = target.max_output.min(PROBE_OUTPUT);
        }
        if !self.takes_tools() && !self.0.config.is_hosted {
            target.to_mut().temperature = Some(TEMPERATURE_WITHOUT_TOOLS);
        }
        let plain = (!self.takes_tools()).then(|| without_tool_use(request.messages));
        let plain = plain.as_ref().map(|messages| Request { tools: &[], messages, ..*request });
        let completion = self.call(&target, plain.as_ref().unwrap_or(request), progress).await;
        if let Err(ModelError::NoTools(_)) = completion {
            self.0.takes_tools.store(false, Ordering::Relaxed);
        }
        let completion = completion?;
        let streak = &self.0.begins_in_reasoning;
        match (output, completion.answer.began_in_reasoning) {
            (Output::Answer, true) => _ = streak.fetch_add(1, Ordering::Relaxed),
            (Output::Answer, false) => streak.store(0, Ordering::Relaxed),
            (Output::Probe | Output::BriefProbe, _) => {}
        }
        Ok(completion)
    }

    async fn call(
        &self,
        target: &Target,
        request: &Request<'_>,
        progress: OnProgress<'_>,
    ) -> Result<Completion, ModelError> {
        let config = &self.0.config;
        let body = wire::render(target, request).map_err(|error| {
            self.report(&Failure::fatal("was not asked", "Report this as a bug.").quoting(error), 1)
        })?;
        let body = Bytes::from(body);
        let deadline = Instant::now() + config.timeout;
        let mut delays = ExponentialBuilder::new()
            .with_min_delay(config.retry_delay)
            .with_max_delay(LONGEST_WAIT / 2)
            .with_max_times(config.retries as usize)
            .with_jitter()
            .build();
        let mut attempts = 0;
        progress(Progress::Asking);
        loop {
            attempts += 1;
            let mut spoke = false;
            let mut watched = |event: Progress<'_>| {
                spoke = true;
                progress(event);
            };
            let failure = match self.attempt(request, body.clone(), deadline, &mut watched).await {
                Ok(completion) => return Ok(completion),
                Err(failure) => failure,
            };
            let error = self.report(&failure, attempts);
            let wait = delays
                .next()
                .filter(|_| matches!(failure.verdict, Verdict::Retry | Verdict::Crashed))
                .map(|delay| failure.retry_after.unwrap_or(delay))
                .filter(|&wait| wait <= LONGEST_WAIT && Instant::now() + wait < deadline);
            let Some(wait) = wait else { return Err(error) };
            tracing::warn!(%error, ?wait, "retrying a model call");
            if spoke {
                progress(Progress::Reset);
            }
            progress(Progress::Retrying);
            sleep(wait).await;
        }
    }

    async fn attempt(
        &self,
        request: &Request<'_>,
        body: Bytes,
        deadline: Instant,
        progress: OnProgress<'_>,
    ) -> Result<Completion, Failure> {
        let Inner { config, transport, begins_in_reasoning, .. } = &*self.0;
        let tools = request.tools.iter().map(|tool| tool.name.clone()).collect();
        let filter = AnswerFilter::new(tools, begins_in_reasoning.load(Ordering::Relaxed));
        let decoder = Decoder::new(&config.target, filter, progress);
        timeout_at(deadline, transport.post(body, decoder)).await.unwrap_or_else(|_| {
            Err(Failure::fatal(
                format!("did not finish within {} s", config.timeout.as_secs()),
                "Try again, or raise the model's `timeout_secs`.",
            ))
        })
    }

    /// The only way from a [`Failure`] to text, so that no quote escapes redaction.
    fn report(&self, failure: &Failure, attempts: u32) -> ModelError {
        let endpoint = &self.0.config.endpoint;
        let mut text = format!("The model {} at {} {}", self.name(), endpoint.server, failure.what);
        if attempts > 1 {
            text += &format!(" (attempt {attempts})");
        }
        let quote = endpoint.secrets.excerpt(&failure.quote);
        if !quote.is_empty() {
            text += &format!(": {}", quote.trim_end_matches('.'));
        }
        if let Some(wait) = failure.retry_after.filter(|wait| wait.as_secs() > 0) {
            text += &format!(". It asks for a wait of {} s", wait.as_secs());
        }
        text += &format!(". {}", failure.cure);
        match failure.verdict {
            Verdict::Overflow => ModelError::Overflow(text),
            Verdict::Filtered => ModelError::Filtered(text),
            Verdict::Rejected => {
                ModelError::Rejected { detail: text, speaks_of_size: failure.speaks_of_size() }
            }
            Verdict::NoTools => ModelError::NoTools(text),
            Verdict::Crashed => ModelError::Crashed(text),
            Verdict::Retry | Verdict::Fatal => ModelError::Failed(text),
        }
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("name", &self.name())
            .field("server", &self.0.config.endpoint.server)
            .field("window", &self.window())
            .finish_non_exhaustive()
    }
}
