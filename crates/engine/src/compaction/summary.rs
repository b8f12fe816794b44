//! Asking the model for a summary. None of these requests joins the transcript.

use soulkeep_core::access::Activity;
use soulkeep_core::text::estimate_tokens;
use soulkeep_core::tools::{self, Outcome, Reads};
use soulkeep_core::transcript::{Message, ToolCall, ToolResult};
use soulkeep_core::{compaction, refusal};
use soulkeep_models::Completion;
use soulkeep_store::bots::{self, Bot};
use soulkeep_store::jobs::Job;

use super::{Declined, Summariser, failed};
use crate::memory::retrying;
use crate::sessions::{Context, Conversation};
use crate::tools::ToolUser;
use crate::{Engine, Result};

const SAVING_ROUNDS: usize = 3;
/// Below this, halving a piece that overflowed is not going to help.
const SMALLEST_PIECE: usize = 128;
/// A piece that is refused only as a whole is left out once it is this many times smaller.
const REFUSED_SHARE: usize = 8;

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
        let summariser = self.summariser(conversation)?;
        let (mut branch, mut reads) = (context.clone(), Reads::default());
        branch.extend([compaction::request()]);
        let mut summary = String::new();
        for _ in 0..=SAVING_ROUNDS {
            if branch.estimated_tokens() > summariser.model.window() {
                break;
            }
            let Ok(Completion { reply, answer, .. }) =
                summariser.consult(&branch.request()).await?
            else {
                break;
            };
            // A model may write the summary beside its tool calls, and then only say "Saved."
            if answer.text.trim().len() > summary.len() && !answer.has_call_markup {
                answer.text.trim().clone_into(&mut summary);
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
        let summariser = self.summariser(conversation)?;
        let text = compaction::plain_text(&context.transcript()[..cut]);
        let (mut summary, mut rest) = (context.epoch.summary.clone(), text.as_str());
        let most = summariser.model.window() * 2 / 5;
        let mut budget = most;
        while !rest.is_empty() {
            let (piece, after) = compaction::piece(rest, budget);
            let tokens = estimate_tokens(piece);
            match summariser.piece(summary.as_deref(), piece).await? {
                Ok(longer) => (summary, rest) = (Some(longer), after),
                Err(Declined::Filtered) if tokens <= most / REFUSED_SHARE => {
                    summary.get_or_insert_default().extend(["\n", refusal::LEFT_OUT]);
                    rest = after;
                }
                Err(_) if tokens > SMALLEST_PIECE.min(most / REFUSED_SHARE) => budget = tokens / 2,
                Err(_) => {
                    return Err(failed(
                        "even a small piece overflows the model; check its window and max_output",
                    ));
                }
            }
        }
        summary.ok_or_else(|| failed("there was nothing to summarise"))
    }

    fn summariser<'a>(
        &'a self,
        Conversation { bot, session }: &'a Conversation,
    ) -> Result<Summariser<'a>> {
        Ok(Summariser { engine: self, bot, model: self.models.of(bot)?, session: session.id })
    }

    async fn save_fact(
        &self,
        job: &Job,
        conversation: &Conversation,
        call: &ToolCall,
        reads: &Reads,
    ) -> Result<Outcome> {
        let Conversation { bot, session } = conversation;
        let bot = self.bot_by_id(bot.id).await?;
        // The context holds the session's first words, or a summary of them.
        let scopes = bots::memory_scope_history(&self.db, bot.id).await?;
        let bot = Bot { settings: scopes.settings_for(session.id.uuid(), &bot.settings), ..bot };
        let conversation = &Conversation { bot, session: session.clone() };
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
