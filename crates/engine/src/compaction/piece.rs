//! Summarising one piece of text, in a request of its own.

use std::sync::Arc;

use soulkeep_core::compaction;
use soulkeep_core::ids::SessionId;
use soulkeep_models::{Completion, ModelError, Output, Request};
use soulkeep_store::{Db, refusals, sessions};

use super::failed;
use crate::gateway::ModelHandle;
use crate::refusals::Prober;
use crate::{Error, Result};

/// Who asks for summaries, and of what.
#[derive(Clone, Copy)]
pub struct Summariser<'a> {
    pub db: &'a Db,
    pub model: &'a ModelHandle<'a>,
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

pub enum NoSummary {
    Declined(Declined),
    Failed(Error),
}

impl From<Error> for NoSummary {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Summariser<'_> {
    /// Folds `piece` into `so_far`, without any sentence that the provider refuses.
    pub async fn piece(self, so_far: Option<&str>, piece: &str) -> Result<String, NoSummary> {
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
            let declined = match self.model.complete(&request, Output::Answer).await? {
                Ok(completion) => {
                    self.count(&completion).await?;
                    return match completion.answer.text.trim().is_empty() {
                        true => Err(failed("the model gave an empty summary").into()),
                        false => Ok(completion.answer.text),
                    };
                }
                Err(error) => self.explain(error).await?,
            };
            if matches!(declined, Declined::Overflow)
                || is_cleaned
                || !Prober::new(self.model).clean_request(&mut system, &mut messages).await?
            {
                return Err(NoSummary::Declined(declined));
            }
            is_cleaned = true;
        }
    }

    /// Fails unless a different request may do.
    pub(super) async fn explain(self, error: ModelError) -> Result<Declined> {
        match error {
            ModelError::Overflow(_) => Ok(Declined::Overflow),
            ModelError::NoTools(_) => Ok(Declined::Rejected),
            ModelError::Filtered(_) => Ok(Declined::Filtered),
            ModelError::Rejected { .. } | ModelError::Crashed(_)
                if error.blames_request(refusals::note_rejection(self.db, self.session).await?) =>
            {
                Prober::new(self.model).check_settings().await.map(|()| Declined::Rejected)
            }
            _ => Err(error.into()),
        }
    }

    /// Adds the answer's cost to the session's.
    pub(super) async fn count(self, completion: &Completion) -> Result<()> {
        sessions::spend(self.db, self.session, completion.usage).await?;
        // The newest part of the conversation is what half a summary would lose.
        if completion.cut_short {
            return Err(failed(
                "the model reached its output limit before it finished the summary; raise max_output, or supply a summary",
            ));
        }
        Ok(())
    }
}
