//! A resent history that holds the results of the client's own tools.

use std::sync::Arc;

use soulkeep_core::app_tools::{CallResult, fingerprint, matched, turn_of};
use soulkeep_core::ids::TurnId;
use soulkeep_core::sampling::ToolChoice;
use soulkeep_core::transcript::ToolCall;
use soulkeep_store::bots::Bot;
use soulkeep_store::turns::{self, Turn, TurnStatus};
use soulkeep_store::{Tx, sessions};

use super::{Resent, TurnInput, TurnWatch, Turns};
use crate::access::{Caller, Need};
use crate::conversation::Conversation;
use crate::{Kind, Result, lookup};

/// The calls that a history has since one of its user's messages, with no answer after them.
pub struct ResentCalls {
    /// How many messages there are up to that one, itself included.
    pub asked_at: usize,
    /// Each with its result.
    pub all: Vec<(ToolCall, String)>,
    pub last_round: Vec<CallResult>,
}

impl Turns {
    /// For a history that ends in results. `None` if no turn is at those calls.
    pub(super) async fn resume_resent(
        self: &Arc<Self>,
        caller: &Caller,
        bot: &Bot,
        resent: &Resent,
        ResentCalls { last_round, .. }: &ResentCalls,
        operation_id: Option<TurnId>,
    ) -> Result<Option<TurnWatch>> {
        let Some((mut tx, Conversation { session, .. }, mut turn)) =
            self.lock_caller(caller, bot, resent, last_round).await?
        else {
            return Ok(None);
        };
        let resumed = &turn.options.resumed;
        // SDKs send a request again when its answer is late, and the bot must not act twice.
        let is_repeat = operation_id.is_some() && resumed.by == operation_id
            || !matches!(turn.status, TurnStatus::Failed | TurnStatus::Cancelled)
                && resumed.results == fingerprint(last_round);
        if is_repeat {
            drop(tx);
            return self.rejoin(turn).await.map(Some);
        }
        if turn.status != TurnStatus::AwaitingTools
            || matched(&turn.tool_calls, last_round).is_err()
        {
            return Ok(None);
        }
        // A new epoch in mid-round has its price, which a clock in the instructions is not worth.
        let setup = resent.applied_to(&session.setup);
        if resent.tools.is_some() && setup.tools != session.setup.tools {
            sessions::set_clients_part(&mut tx, session.id, &setup).await?;
        }
        turn.options.sampling = resent.options.sampling.clone();
        turn.options.tool_choice = match resent.tools {
            Some(_) => resent.options.tool_choice.clone(),
            None => ToolChoice::None,
        };
        self.resume_locked(tx, caller, bot, turn, last_round, operation_id).await.map(Some)
    }

    /// For a history in which a new message follows the results: the session whose last turn made
    /// the calls, locked, with that turn over. If it takes the results, `input` need not retell them.
    pub(super) async fn session_after_calls(
        &self,
        caller: &Caller,
        bot: &Bot,
        resent: &Resent,
        ResentCalls { asked_at, last_round, .. }: &ResentCalls,
        input: &mut TurnInput,
    ) -> Result<Option<(Tx, Conversation)>> {
        let Some((mut tx, mut conversation, turn)) =
            self.lock_caller(caller, bot, resent, last_round).await?
        else {
            return Ok(None);
        };
        let is_same = resent.session.is_some()
            || turn.history == Some(resent.digest(caller, bot, *asked_at, None));
        let latest = turns::latest(&mut *tx, conversation.session.id, 1).await?;
        match turn.status {
            _ if !is_same || latest.first().is_none_or(|latest| latest.id != turn.id) => {
                return Ok(None);
            }
            TurnStatus::AwaitingTools if matched(&turn.tool_calls, last_round).is_ok() => {
                input.options.retold_calls = None;
                self.end_with_results(&mut tx, bot, turn, last_round).await?
            }
            TurnStatus::Cancelled => {}
            _ => return Ok(None),
        }
        resent.apply(&mut tx, &mut conversation.session).await?;
        Ok(Some((tx, conversation)))
    }

    /// The turn that the ids of `results` name, with its session locked, if it is this client's.
    async fn lock_caller(
        &self,
        caller: &Caller,
        bot: &Bot,
        resent: &Resent,
        results: &[CallResult],
    ) -> Result<Option<(Tx, Conversation, Turn)>> {
        let Some(id) = results.first().and_then(|it| turn_of(&it.call_id)) else { return Ok(None) };
        let Some(turn) = turns::get(&self.db, id).await? else { return Ok(None) };
        let session = match self.sessions.get(caller, turn.session_id, Need::Talk).await {
            Err(error) if error.kind() == Kind::NotFound => return Ok(None),
            found => found?.session,
        };
        let is_theirs = match resent.session {
            Some(named) => {
                named == session.id && (resent.person.is_none() || resent.person == turn.person)
            }
            None => session.key_id == Some(caller.key().id) && turn.person == resent.person,
        };
        if !is_theirs || session.bot_id != bot.id {
            return Ok(None);
        }
        let (mut tx, session) = lookup::lock_session(&self.db, session.id).await?;
        let turn = lookup::turn(&mut *tx, id).await?;
        Ok(Some((tx, Conversation { bot: bot.clone(), session }, turn)))
    }
}
