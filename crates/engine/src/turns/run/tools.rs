//! The tool calls of a running turn.

use futures_util::future::OptionFuture;
use soulkeep_core::access::Activity;
use soulkeep_core::history::Cause;
use soulkeep_core::tools::{Outcome, Reads, Request};
use soulkeep_core::transcript::{Message, ToolCall, ToolResult};
use soulkeep_store::messages::NewMessage;
use soulkeep_store::steps::TurnStep;
use soulkeep_store::turns;

use super::Runner;
use super::answers::cost;
use crate::Result;
use crate::agent::OpenCall;
use crate::gateway::Bill;
use crate::mcp::{self, is_outside};
use crate::memory::retrying;
use crate::tools::{Decided, ToolUser};
use crate::turns::{ToolEvent, TurnEvent, persist};

/// The model's answer that makes the calls.
pub struct Calling {
    pub message: [NewMessage; 1],
    pub bill: Bill,
}

impl Runner<'_> {
    pub(super) async fn run_tool(&mut self, open: OpenCall) -> Result<()> {
        let (call, calling) = (&open.call, self.calling.take());
        let parsed = Request::parse(&call.name, &call.arguments);
        let cause = Cause {
            turn_id: Some(self.turn.id),
            message_id: Some(self.turn.message_id),
            ..self.conversation.bot_cause()
        };
        let user = ToolUser {
            conversation: &self.conversation,
            activity: Activity::Conversation,
            cause,
            speaker: self.turn.person.as_ref(),
            reads: &Reads::default(),
        };
        let mut first = Some(if let Some(Err(why)) = self.for_application(call) {
            self.store_calling(calling).await?;
            Ok(Outcome::refusal(why).into())
        } else if is_outside(&self.context.epoch.snapshot, &call.name) {
            self.store_calling(calling).await?;
            self.call_outside(call).await.map(Decided::from)
        } else {
            // A decision has no effect until it is stored, so it need not wait for the call to be.
            let (stored, decided) =
                tokio::join!(self.store_calling(calling), self.turns.tools.decide(&user, &parsed));
            stored?;
            decided
        });
        let (decided, result) = retrying(|| {
            let first = first.take();
            async {
                let decided = match first {
                    Some(decided) => decided?,
                    None => self.turns.tools.decide(&user, &parsed).await?,
                };
                let result = self.store_result(&open, &decided).await?;
                Ok((decided, result))
            }
        })
        .await?;

        let commit = decided.commit();
        if let Some(commit) = commit {
            self.turn.commits.push(commit.into());
            let earlier = self.publishing.take();
            self.publishing = Some(tokio::spawn(async {
                decided.publish().await;
                OptionFuture::from(earlier).await;
            }));
        }
        let event = ToolEvent {
            call: open.call,
            ok: !result.is_error,
            result: result.text.clone(),
            commit,
        };
        self.emit(TurnEvent::Tool(event));
        self.context.extend([Message::Tool(result)]);
        Ok(())
    }

    pub(super) async fn store_calling(&self, calling: Option<Calling>) -> Result<()> {
        let Some(Calling { message, bill }) = calling else { return Ok(()) };
        let step = TurnStep { cost: Some(cost(&bill)), ..self.step(&message) };
        persist::step(&self.turns.db, step).await.map(|()| bill.mark_paid())
    }

    /// The tool's commit and its result in the transcript are one transaction.
    async fn store_result(&self, open: &OpenCall, decided: &Decided) -> Result<ToolResult> {
        let (result, reads) = (open.result(&decided.outcome), &decided.outcome.reads);
        let mut turn = self.turn.clone();
        turn.commits.extend(decided.commit().map(String::from));
        let message = [NewMessage::verbatim(Message::Tool(result.clone()))];
        let mut tx = self.turns.db.begin().await?;
        persist::step(
            &mut *tx,
            TurnStep { turn: &turn, reads: Some(reads), ..self.step(&message) },
        )
        .await?;
        decided.store(&mut tx).await?;
        tx.commit().await?;
        Ok(result)
    }

    /// A call to an MCP server may have effects, so it is sent at most once.
    async fn call_outside(&self, call: &ToolCall) -> Result<Outcome> {
        let (mut tx, _) = self.turns.queue.hold(self.job).await?;
        let sending = format!("{} {}", self.turn.tool_rounds, call.id);
        let first = turns::note_sending(&mut tx, self.turn.id, &sending).await?;
        tx.commit().await?;
        if !first {
            return Ok(mcp::cut_off());
        }
        let speaker = self.turn.person.as_ref();
        self.turns.mcp_servers.call(&self.conversation, speaker, &call.name, &call.arguments).await
    }
}
