//! Finding out what in a request a provider refuses, by sending it parts and halving them.
//!
//! A refused probe costs nothing, and each word is in about one that is accepted.

mod diagnosis;

use std::ops::Range;
use std::sync::Arc;

pub use diagnosis::Culprits;
use soulkeep_core::refusal::{self, Sentences};
use soulkeep_core::transcript::{Message, ToolDefinition};
use soulkeep_models::{Model, ModelError, Request};
use soulkeep_store::bots::Bot;

use crate::{Engine, Result};

/// In one search. Past it, a refused stretch is left out whole.
const MAX_PROBES: usize = 48;
const SYSTEM: &str = "Answer with the word OK, whatever follows.";
const GREETING: &str = "Hello.";

pub struct Prober<'a> {
    engine: &'a Engine,
    bot: &'a Bot,
    model: &'a Model,
    /// The provider has taken a probe, so it does not reject every request.
    takes_some: bool,
}

#[derive(Clone, Copy)]
enum Suspects<'a> {
    Texts(&'a [&'a str]),
    Tools(&'a [ToolDefinition]),
}

impl<'a> Prober<'a> {
    pub fn new(engine: &'a Engine, bot: &'a Bot, model: &'a Model) -> Self {
        Self { engine, bot, model, takes_some: false }
    }

    /// For a request that is no session's transcript: takes out the refused sentences of `system`
    /// and the refused parts of `messages`. False if there are none.
    pub async fn clean_request(
        &mut self,
        system: &mut String,
        messages: &mut [Arc<Message>],
    ) -> Result<bool> {
        let wordings: Vec<String> = messages.iter().map(|it| refusal::wording(it)).collect();
        let texts: Vec<&str> = wordings.iter().chain([&*system]).map(String::as_str).collect();
        let Some(mut cleaned) = self.clean(&texts).await? else { return Ok(false) };
        *system = cleaned.pop().unwrap_or_default();
        for ((message, old), new) in messages.iter_mut().zip(wordings).zip(cleaned) {
            // Reasoning is bound to the request as it was.
            let kept = Message::clone(message).without_reasoning();
            *message = Arc::new(match kept {
                _ if old == new => kept,
                Message::User { .. } => Message::user(new),
                _ => refusal::stand_in(kept),
            });
        }
        Ok(true)
    }

    /// `texts` less their refused sentences, if they have any.
    async fn clean(&mut self, texts: &[&str]) -> Result<Option<Vec<String>>> {
        let sentences = Sentences::of(texts);
        let refused = self.search(Suspects::Texts(&sentences.list())).await?;
        Ok((!refused.is_empty()).then(|| sentences.without(&refused)))
    }

    /// The indexes, in order, of those that are refused on their own.
    async fn search(&mut self, suspects: Suspects<'_>) -> Result<Vec<usize>> {
        let count = match suspects {
            Suspects::Texts(texts) => texts.len(),
            Suspects::Tools(tools) => tools.len(),
        };
        let (mut open, mut refused) = (Vec::from_iter((count > 0).then_some(0..count)), Vec::new());
        let mut probes = 0;
        while let Some(range) = open.pop() {
            probes += 1;
            if !self.refuses_some(suspects, range.clone()).await? {
                continue;
            }
            if range.len() == 1 || probes >= MAX_PROBES {
                refused.extend(range);
            } else {
                let middle = range.start + range.len() / 2;
                open.extend([middle..range.end, range.start..middle]);
            }
        }
        Ok(refused)
    }

    async fn refuses_some(&mut self, suspects: Suspects<'_>, range: Range<usize>) -> Result<bool> {
        match suspects {
            Suspects::Texts(texts) => self.refuses(SYSTEM, &[], &texts[range].join("\n")).await,
            Suspects::Tools(tools) => self.refuses(SYSTEM, &tools[range], GREETING).await,
        }
    }

    /// Fails if the provider is down, or refuses even a greeting: then no text is to blame.
    async fn refuses(
        &mut self,
        system: &str,
        tools: &[ToolDefinition],
        text: &str,
    ) -> Result<bool> {
        match self.send(system, tools, text).await? {
            Ok(()) => return Ok(false),
            Err(ModelError::Filtered(_)) => {}
            Err(error @ ModelError::Failed(_)) => return Err(error.into()),
            Err(_) if self.takes_some => {}
            Err(_) => self.send(SYSTEM, &[], GREETING).await??,
        }
        Ok(true)
    }

    async fn send(
        &mut self,
        system: &str,
        tools: &[ToolDefinition],
        text: &str,
    ) -> Result<Result<(), ModelError>> {
        let messages = &[Arc::new(Message::user(text))];
        let request = Request { system, stable_bytes: 0, tools, messages, cache_key: "probe" };
        let usage = match self.model.probe(&request).await {
            Ok(usage) => usage,
            Err(error) => return Ok(Err(error)),
        };
        self.takes_some = true;
        self.engine.charge(self.bot, usage).await.map(Ok)
    }
}
