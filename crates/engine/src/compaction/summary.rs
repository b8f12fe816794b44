//! Asking the model for a summary. None of these requests joins the transcript.

use std::sync::Arc;

use soulkeep_core::access::Activity;
use soulkeep_core::compaction;
use soulkeep_core::text::estimate_tokens;
use soulkeep_core::tools::{self, Outcome, Reads};
use soulkeep_core::transcript::{Message, Reply, ToolCall, ToolResult};
use soulkeep_models::{Model, ModelError, Request};
use soulkeep_store::jobs::Job;
use soulkeep_store::sessions;

use crate::memory::retrying;
use crate::sessions::{Context, Conversation};
use crate::tools::ToolUser;
use crate::{Engine, Error, Kind, Result};

const SAVING_ROUNDS: usize = 3;
/// Below this, halving a piece that overflowed is not going to help.
const SMALLEST_PIECE: usize = 128;

impl Engine {
    /// On a side branch that extends the cached prefix, where the bot may save facts first. Also
    /// says whether the summary covers the tail.
    pub(super) async fn summarise(
        &self,
        job: &Job,
        conversation: &Conversation,
        context: &Context,
        cut: usize,
    ) -> Result<(String, bool)> {
        let model = self.models.of(&conversation.bot)?;
        let (mut branch, mut reads) = (context.clone(), Reads::default());
        branch.extend([compaction::request()]);
        let mut summary = String::new();
        for _ in 0..=SAVING_ROUNDS {
            if branch.estimated_tokens() > model.window() {
                break;
            }
            let Some(reply) = self.consult(model, conversation, &branch.request()).await? else {
                break;
            };
            // A model may write the summary beside its tool calls, and then only say "Saved."
            if reply.text.trim().len() > summary.len() {
                reply.text.trim().clone_into(&mut summary);
            }
            match (reply.calls.is_empty(), summary.is_empty()) {
                (true, true) => break,
                (true, false) => return Ok((summary, true)),
                (false, _) => {}
            }
            branch.extend([Message::Assistant(reply.clone())]);
            for call in reply.calls {
                let outcome = self.save_fact(job, conversation, &call, &reads).await?;
                reads.extend(outcome.reads);
                branch.extend([Message::Tool(ToolResult {
                    call_id: call.id,
                    text: outcome.text,
                    is_error: !outcome.ok,
                })]);
            }
        }
        Ok((self.summarise_in_pieces(conversation, context, cut).await?, false))
    }

    /// Folds the first `cut` messages into the earlier summary, in requests that fit.
    pub(super) async fn summarise_in_pieces(
        &self,
        conversation: &Conversation,
        context: &Context,
        cut: usize,
    ) -> Result<String> {
        let model = self.models.of(&conversation.bot)?;
        let text = compaction::plain_text(&context.transcript()[..cut]);
        let system = compaction::piecewise_system();
        let (mut summary, mut rest) = (context.epoch.summary.clone(), text.as_str());
        let mut budget = model.window() * 2 / 5;
        while !rest.is_empty() {
            let (piece, after) = compaction::piece(rest, budget);
            let messages = [Arc::new(compaction::piecewise_request(summary.as_deref(), piece))];
            let request = Request {
                system: &system,
                stable_bytes: system.len(),
                tools: &[],
                messages: &messages,
                cache_key: "summary",
            };
            match self.consult(model, conversation, &request).await? {
                Some(reply) if reply.text.trim().is_empty() => {
                    return Err(failed("the model gave an empty summary"));
                }
                Some(reply) => (summary, rest) = (Some(reply.text), after),
                None if estimate_tokens(piece) > SMALLEST_PIECE => {
                    budget = estimate_tokens(piece) / 2
                }
                None => {
                    return Err(failed(
                        "even a small piece overflows the model; check its window and max_output",
                    ));
                }
            }
        }
        summary.ok_or_else(|| failed("there was nothing to summarise"))
    }

    /// `None` if the request overflowed.
    async fn consult(
        &self,
        model: &Model,
        conversation: &Conversation,
        request: &Request<'_>,
    ) -> Result<Option<Reply>> {
        let completion = match model.complete(request, &mut |_| {}).await {
            Err(ModelError::Overflow(_)) => return Ok(None),
            result => result?,
        };
        sessions::spend(&self.db, conversation.session.id, completion.usage).await?;
        self.charge(&conversation.bot, completion.usage).await?;
        // The newest part of the conversation is what half a summary would lose.
        if completion.cut_short {
            return Err(failed(
                "the model reached its output limit before it finished the summary; raise max_output, or supply a summary",
            ));
        }
        Ok(Some(completion.reply))
    }

    async fn save_fact(
        &self,
        job: &Job,
        conversation: &Conversation,
        call: &ToolCall,
        reads: &Reads,
    ) -> Result<Outcome> {
        let user = ToolUser {
            conversation,
            activity: Activity::Compaction,
            cause: conversation.bot_cause(),
            reads,
        };
        let call = tools::Request::parse(&call.name, &call.arguments);
        retrying(|| async {
            let decided = self.decide(&user, &call).await?;
            let (mut tx, _) = self.hold(job).await?;
            decided.store(&mut tx).await?;
            tx.commit().await?;
            Ok(decided.publish().await)
        })
        .await
    }
}

fn failed(detail: &str) -> Error {
    Error::new(Kind::ModelFailed, "model_failed", detail)
}
