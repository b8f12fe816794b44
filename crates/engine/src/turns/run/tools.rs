//! The tool calls of a running turn.

use soulkeep_core::access::Activity;
use soulkeep_core::history::Cause;
use soulkeep_core::metadata::notice;
use soulkeep_core::tools::{Outcome, Reads, Request};
use soulkeep_core::transcript::{Message, ToolCall, ToolResult, open_calls};
use soulkeep_store::messages::NewMessage;
use soulkeep_store::steps::{Cost, TurnStep};
use soulkeep_store::turns;

use super::{Runner, store};
use crate::Result;
use crate::mcp::{self, is_outside};
use crate::memory::retrying;
use crate::tools::{Decided, ToolUser};
use crate::turns::{ToolEvent, TurnEvent};

const LAST_ROUND: &str = "No more tool calls are possible in this turn. Reply to the person now.";

/// The model's answer that makes the calls. It is in the context, and not yet stored.
pub struct Calling {
    pub message: [NewMessage; 1],
    pub cost: Cost,
}

impl Runner<'_> {
    /// Answers every call that the context leaves open.
    pub(super) async fn use_tools(&mut self, mut calling: Option<Calling>) -> Result<()> {
        while let [call, rest @ ..] = open_calls(self.context.transcript()) {
            let (call, last_of_round) = (call.clone(), rest.is_empty());
            Box::pin(self.use_tool(call, last_of_round, calling.take())).await?;
        }
        Ok(())
    }

    async fn use_tool(
        &mut self,
        call: ToolCall,
        last_of_round: bool,
        calling: Option<Calling>,
    ) -> Result<()> {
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
            reads: &Reads::default(),
        };
        let mut first = Some(if is_outside(&self.context.epoch.snapshot, &call.name) {
            self.store_calling(calling).await?;
            self.call_outside(&call).await.map(Decided::from)
        } else {
            // A decision has no effect until it is stored, so it need not wait for the call to be.
            let (stored, decided) =
                tokio::join!(self.store_calling(calling), self.engine.decide(&user, &parsed));
            stored?;
            decided
        });
        let (decided, result) = retrying(|| {
            let first = first.take();
            async {
                let decided = match first {
                    Some(decided) => decided?,
                    None => self.engine.decide(&user, &parsed).await?,
                };
                let result = self.store_result(&call, &decided, last_of_round).await?;
                Ok((decided, result))
            }
        })
        .await?;

        let commit = decided.commit();
        if let Some(commit) = commit {
            self.turn.commits.push(commit.into());
            // The bot stays locked until then, so these happen in order, and nothing reads too soon.
            self.publishing = Some(tokio::spawn(async { drop(decided.publish().await) }));
        }
        let event = ToolEvent { call, ok: !result.is_error, result: result.text.clone(), commit };
        self.emit(TurnEvent::Tool(event));
        self.context.extend([Message::Tool(result)]);
        Ok(())
    }

    async fn store_calling(&self, calling: Option<Calling>) -> Result<()> {
        let Some(Calling { message, cost }) = calling else { return Ok(()) };
        store(&self.engine.db, TurnStep { cost: Some(cost), ..self.step(&message) }).await
    }

    /// The tool's commit and its result in the transcript are one transaction.
    async fn store_result(
        &self,
        call: &ToolCall,
        decided: &Decided,
        last_of_round: bool,
    ) -> Result<ToolResult> {
        let Outcome { ok, text, reads, .. } = &decided.outcome;
        let mut result = ToolResult { call_id: call.id.clone(), text: text.clone(), is_error: !ok };
        if last_of_round && self.is_out_of_rounds() {
            result.text += &format!("\n{}", notice(LAST_ROUND));
        }
        let mut turn = self.turn.clone();
        turn.commits.extend(decided.commit().map(String::from));
        let message = [NewMessage::verbatim(Message::Tool(result.clone()))];
        let mut tx = self.engine.db.begin().await?;
        store(&mut *tx, TurnStep { turn: &turn, reads: Some(reads), ..self.step(&message) })
            .await?;
        decided.store(&mut tx).await?;
        tx.commit().await?;
        Ok(result)
    }

    /// A call to an MCP server may have effects, so it is sent at most once.
    async fn call_outside(&self, call: &ToolCall) -> Result<Outcome> {
        let (mut tx, _) = self.engine.hold(self.job).await?;
        let sending = format!("{} {}", self.turn.tool_rounds, call.id);
        let first = turns::note_sending(&mut tx, self.turn.id, &sending).await?;
        tx.commit().await?;
        if !first {
            return Ok(mcp::cut_off());
        }
        self.engine.call_outside(&self.conversation.bot, &call.name, &call.arguments).await
    }
}
