//! Summarising one piece of text, in a request of its own.

use std::sync::Arc;

use soulkeep_core::compaction;
use soulkeep_core::ids::SessionId;
use soulkeep_models::{Completion, Model, ModelError, Request};
use soulkeep_store::bots::Bot;
use soulkeep_store::{refusals, sessions};

use super::failed;
use crate::refusals::Prober;
use crate::{Engine, Result};

/// Who asks for summaries, and of what.
#[derive(Clone, Copy)]
pub struct Summariser<'a> {
    pub engine: &'a Engine,
    pub bot: &'a Bot,
    pub model: &'a Model,
    pub session: SessionId,
}

/// Why a provider does not take a request, where a different one may do.
#[derive(Clone, Copy)]
pub enum Declined {
    Overflow,
    Filtered,
    /// It has been rejected before, for a cause that is not known.
    Rejected,
}

impl Summariser<'_> {
    /// Folds `piece` into `so_far`, without any sentence that the provider refuses.
    pub async fn piece(
        self,
        so_far: Option<&str>,
        piece: &str,
    ) -> Result<Result<String, Declined>> {
        let mut system = compaction::piecewise_system();
        let mut messages = [Arc::new(compaction::piecewise_request(so_far, piece))];
        let mut is_cleaned = false;
        loop {
            let request = Request {
                system: &system,
                stable_bytes: system.len(),
                tools: &[],
                messages: &messages,
                cache_key: "summary",
            };
            let declined = match self.consult(&request).await? {
                Ok(Completion { answer, .. }) if answer.text.trim().is_empty() => {
                    return Err(failed("the model gave an empty summary"));
                }
                Ok(completion) => return Ok(Ok(completion.answer.text)),
                Err(declined) => declined,
            };
            if matches!(declined, Declined::Overflow) || is_cleaned {
                return Ok(Err(declined));
            }
            let mut prober = Prober::new(self.engine, self.bot, self.model);
            is_cleaned = prober.clean_request(&mut system, &mut messages).await?;
            if !is_cleaned {
                return Ok(Err(declined));
            }
        }
    }

    pub(super) async fn consult(
        self,
        request: &Request<'_>,
    ) -> Result<Result<Completion, Declined>> {
        let db = &self.engine.db;
        let completion = match self.model.complete(request, &mut |_| {}).await {
            Err(ModelError::Overflow(_)) => return Ok(Err(Declined::Overflow)),
            Err(ModelError::Filtered(_)) => return Ok(Err(Declined::Filtered)),
            Err(error @ (ModelError::Rejected { .. } | ModelError::Crashed(_))) => {
                if !error.blames_request(refusals::note_rejection(db, self.session).await?) {
                    return Err(error.into());
                }
                Prober::new(self.engine, self.bot, self.model).check_settings().await?;
                return Ok(Err(Declined::Rejected));
            }
            result => result?,
        };
        sessions::spend(db, self.session, completion.usage).await?;
        self.engine.charge(self.bot, completion.usage).await?;
        // The newest part of the conversation is what half a summary would lose.
        if completion.cut_short {
            return Err(failed(
                "the model reached its output limit before it finished the summary; raise max_output, or supply a summary",
            ));
        }
        Ok(Ok(completion))
    }
}
