//! A turn that waits for the results of an application's tools. It holds no slot and no server:
//! its job only keeps its place in the session's queue, and falls due at the time limit.

use std::sync::Arc;

use serde::Deserialize;
use soulkeep_core::app_tools::{CallResult, fingerprint, matched, result_text};
use soulkeep_core::ids::{SessionId, TurnId};
use soulkeep_core::tools::Outcome;
use soulkeep_core::transcript::Message;
use soulkeep_store::Tx;
use soulkeep_store::bots::Bot;
use soulkeep_store::jobs::{self, Job};
use soulkeep_store::messages::{self, NewMessage, Placement};
use soulkeep_store::turns::{self, Resumed, Turn, TurnStatus};
use utoipa::ToSchema;

use super::end::{record, stored_open_calls};
use super::run::{LAST_ROUND, has_rounds_left};
use super::{TurnWatch, Turns, no_turn};
use crate::access::Caller;
use crate::agent::OpenCall;
use crate::conversation::{Conversation, check_size};
use crate::{Code, Error, Result, lookup};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolResults {
    /// One for each of the turn's `tool_calls`.
    pub results: Vec<CallResult>,
    /// Answer with server-sent events.
    pub stream: Option<bool>,
}

impl Turns {
    /// Stores the results, and the turn goes on. A repeat of `operation_id` follows it.
    pub async fn resume(
        self: &Arc<Self>,
        caller: &Caller,
        conversation: &Conversation,
        id: TurnId,
        results: &[CallResult],
        operation_id: Option<TurnId>,
    ) -> Result<TurnWatch> {
        let (mut tx, session) = lookup::lock_session(&self.db, conversation.session.id).await?;
        let turn = turns::get(&mut *tx, id).await?.filter(|turn| turn.belongs_to(session.id));
        let turn = turn.ok_or_else(no_turn)?;
        if operation_id.is_some() && turn.options.resumed.by == operation_id {
            drop(tx);
            return self.rejoin(turn).await;
        }
        if turn.status != TurnStatus::AwaitingTools {
            let detail = "this turn is not waiting for results: it has had them, or a new message or its time limit has closed it";
            return Err(Error::new(Code::NotAwaitingTools, detail));
        }
        self.resume_locked(tx, caller, &conversation.bot, turn, results, operation_id).await
    }

    /// Commits `tx`, which has locked the session in which `turn` waits.
    pub(super) async fn resume_locked(
        self: &Arc<Self>,
        mut tx: Tx,
        caller: &Caller,
        bot: &Bot,
        mut turn: Turn,
        results: &[CallResult],
        by: Option<TurnId>,
    ) -> Result<TurnWatch> {
        let holder = self.queue.holder().ok_or_else(Error::stopping)?;
        let slot = self.queue.take_slot(bot.id, caller.key().id)?;
        self.store_results(&mut tx, bot, &turn, results).await?;
        let reply_bytes = turn.reply.as_ref().map_or(0, String::len);
        turn.options.resumed = Resumed {
            by,
            results: fingerprint(results),
            round: turn.tool_rounds,
            reply_bytes,
            usage: turn.usage,
        };
        (turn.status, turn.tool_calls) = (TurnStatus::Running, Vec::new());
        turns::update(&mut tx, &turn).await?;
        let job = jobs::resume(&mut tx, turn.id.uuid(), holder).await?;
        let watch = self.queue.watch(job.id, job.lane, Some(slot.clone()));
        tx.commit().await?;
        self.queue.launch_with(self, job, Some(slot), None);
        Ok(self.follow(watch, turn))
    }

    /// For a client that has the results and wants no answer to them, as when the call was its output.
    pub(super) async fn end_with_results(
        &self,
        tx: &mut Tx,
        bot: &Bot,
        mut turn: Turn,
        results: &[CallResult],
    ) -> Result<()> {
        self.store_results(tx, bot, &turn, results).await?;
        turn.status = TurnStatus::Done;
        record(tx, &mut turn, vec![Message::assistant("")]).await?;
        self.metrics.turn_ended(&turn);
        Ok(jobs::finish(tx, turn.id.uuid(), true).await?)
    }

    async fn store_results(
        &self,
        tx: &mut Tx,
        bot: &Bot,
        turn: &Turn,
        results: &[CallResult],
    ) -> Result<()> {
        let results = matched(&turn.tool_calls, results)?;
        let (room, count) = (self.room_for_results(bot) / results.len().max(1), results.len());
        let mut stored = Vec::new();
        for (call, result) in stored_open_calls(tx, turn).await?.into_iter().zip(results) {
            check_size("a result", &result.text)?;
            let is_last = stored.len() + 1 == count && !has_rounds_left(bot, turn);
            let (ok, text) = (result.is_error != Some(true), result_text(&result.text, room));
            let open = OpenCall { call, last_round: is_last.then_some(LAST_ROUND) };
            let result = open.result(&Outcome { ok, text, ..Outcome::default() });
            stored.push(NewMessage::verbatim(Message::Tool(result)));
        }
        messages::append(tx, turn.session_id, Some(turn.id), Placement::Transcript, &stored)
            .await?;
        Ok(())
    }

    /// In characters, for one round.
    pub(super) fn room_for_results(&self, bot: &Bot) -> usize {
        self.models.window(bot) / 2
    }

    /// Cancels the turn that waits in `session`, if one does. `tx` has locked the session.
    pub(super) async fn stop_waiting(&self, tx: &mut Tx, session: SessionId) -> Result<()> {
        let first = turns::at_front(&mut **tx, session).await?;
        if let Some(mut turn) = first.filter(|turn| turn.status == TurnStatus::AwaitingTools) {
            self.cancel_within(tx, &mut turn).await?;
            self.metrics.turn_ended(&turn);
        }
        Ok(())
    }

    /// For a job that has fallen due.
    pub(super) async fn time_out(&self, job: &Job) -> Result<()> {
        let (mut tx, session) = self.queue.hold(job).await?;
        self.queue.let_finish(job);
        self.stop_waiting(&mut tx, session.id).await?;
        Ok(tx.commit().await?)
    }
}
