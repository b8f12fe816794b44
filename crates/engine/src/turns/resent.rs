//! Turns from clients that send the whole history every time, as OpenAI's do.

use std::sync::Arc;

use soulkeep_core::commands::Command;
use soulkeep_core::ids::{SessionId, TurnId};
use soulkeep_core::names::{PersonId, Prose};
use soulkeep_core::text::digest;
use soulkeep_store::bots::Bot;
use soulkeep_store::messages::{self, Placement};
use soulkeep_store::turns::{self, Standing, Turn};
use soulkeep_store::{Executor, Tx, sessions};

use super::{NewTurn, TurnInput, TurnWatch, Turns};
use crate::access::{Caller, Need};
use crate::conversation::Conversation;
use crate::sessions::{AppendedMessage, AppendedRole, NewSession};
use crate::{Code, Error, Result, lookup};

pub struct Resent {
    pub person: Option<PersonId>,
    pub instructions: Option<String>,
    /// All that came before `text`, oldest first.
    pub history: Vec<(AppendedRole, Prose)>,
    pub text: Prose,
    /// A session that is named outright takes `text`, whatever the history.
    pub session: Option<SessionId>,
}

/// The end of a history.
struct Exchange<'a> {
    /// The digest of all that came before the reply.
    asked: String,
    reply: &'a str,
}

impl Resent {
    fn last_exchange(&self, caller: &Caller, bot: &Bot) -> Option<Exchange<'_>> {
        let (AppendedRole::Assistant, reply) = self.history.last()? else { return None };
        let asked = self.digest(caller, bot, self.history.len() - 1);
        Some(Exchange { asked, reply: reply.as_str().trim() })
    }

    /// Equal for two requests only if the same caller had the same first `count` messages.
    /// Stored turns depend on this form.
    fn digest(&self, caller: &Caller, bot: &Bot, count: usize) -> String {
        let history =
            self.history.iter().map(|(role, text)| (matches!(role, AppendedRole::User), text));
        let said: Vec<_> = history
            .chain([(true, &self.text)])
            .take(count)
            .map(|(by_user, text)| (by_user, text.as_str().trim()))
            .collect();
        digest(
            serde_json::json!([caller.key().id, bot.id, self.person, self.instructions, said])
                .to_string(),
        )
    }
}

impl Turns {
    /// Continues the session that stands exactly at the history, or else opens one seeded with it.
    pub async fn accept_resent(
        self: &Arc<Self>,
        caller: &Caller,
        bot: &Bot,
        resent: Resent,
        operation_id: Option<TurnId>,
    ) -> Result<TurnWatch> {
        if let Some(id) = resent.session {
            let conversation = self.sessions.get(caller, id, Need::Talk).await?;
            if conversation.bot.id != bot.id {
                return Err(Error::not_found(Code::SessionNotFound));
            }
            let new = NewTurn { text: resent.text, person: resent.person, stream: None };
            return self.accept(caller, conversation, new, operation_id).await;
        }
        caller.check_speaker(resent.person.as_ref())?;
        let input = TurnInput {
            history: Some(resent.digest(caller, bot, resent.history.len() + 1)),
            ..TurnInput::new(operation_id, resent.text.to_string(), resent.person.clone())?
        };
        if let Some(id) = operation_id
            && let Some(first) = turns::get(&self.db, id).await?
        {
            return self.rejoin(first).await;
        }
        let slot = self.slot_for(caller, bot, &input.text)?;
        let watch =
            |session: SessionId| self.queue.watch(input.id.uuid(), session.uuid(), slot.clone());
        let mut locked = self.session_to_stop(caller, bot, &resent).await?;
        if let (None, Some(exchange)) = (&locked, resent.last_exchange(caller, bot)) {
            for standing in self.standing(&self.db, &exchange, None).await? {
                let mut conversation = self.sessions.by_id(standing.session).await?;
                let mut checked = self.check(&mut conversation, input.clone()).await?;
                // Another client with the same history may have taken this session meanwhile.
                let watch = watch(standing.session);
                if conversation.session.revision == standing.revision
                    && self.begin(&conversation, &mut checked, None).await?
                {
                    return Ok(self.follow(watch, checked.turn));
                }
                let (mut tx, session) = lookup::lock_session(&self.db, standing.session).await?;
                if !self.standing(&mut *tx, &exchange, Some(session.id)).await?.is_empty() {
                    locked = Some((tx, Conversation { session, ..conversation }));
                    break;
                }
            }
        }
        let (mut tx, conversation) = match locked {
            Some(locked) => locked,
            None => self.seeded_session(caller, bot, &resent).await?,
        };
        // Repeats that arrive together each have a session in hand, and only one may keep it.
        if let Some(id) = operation_id
            && let Some(first) = turns::claim(&mut tx, id).await?
        {
            tx.rollback().await?;
            return self.rejoin(first).await;
        }
        let watch = watch(conversation.session.id);
        let turn = input.into_turn(conversation.session.id);
        Ok(self.follow(watch, self.enqueue(tx, conversation, turn).await?))
    }

    /// Waits for the end, because a stream that began in mid-reply could not take that back.
    async fn rejoin(&self, turn: Turn) -> Result<TurnWatch> {
        let follow = |turn: Turn| {
            self.follow(self.queue.watch(turn.id.uuid(), turn.asked_in.uuid(), None), turn)
        };
        Ok(follow(follow(turn).outcome().await?))
    }

    /// For `/stop`, the session that is still answering this history, locked. A client may send
    /// the unanswered message again, with or without the start of its answer, or leave it out.
    async fn session_to_stop(
        &self,
        caller: &Caller,
        bot: &Bot,
        resent: &Resent,
    ) -> Result<Option<(Tx, Conversation)>> {
        if Command::parse(resent.text.as_str()) != Some(Command::Stop) {
            return Ok(None);
        }
        let busy = match (resent.last_exchange(caller, bot), resent.history.len(), &resent.person) {
            (Some(Exchange { asked, reply }), ..) => {
                turns::busy_with(&self.db, &asked, Some(reply)).await?
            }
            (None, count @ 1.., _) => {
                turns::busy_with(&self.db, &resent.digest(caller, bot, count), None).await?
            }
            (None, 0, Some(person)) => {
                turns::busy_for(&self.db, bot.id, caller.key().id, person).await?
            }
            (None, 0, None) => None,
        };
        let Some(id) = busy else { return Ok(None) };
        let (tx, session) = lookup::lock_session(&self.db, id).await?;
        Ok(Some((tx, Conversation { bot: bot.clone(), session })))
    }

    /// The sessions that stand exactly after `exchange`; with `only`, that one alone.
    async fn standing(
        &self,
        db: impl Executor<'_>,
        Exchange { asked, reply }: &Exchange<'_>,
        only: Option<SessionId>,
    ) -> Result<Vec<Standing>> {
        let mut found = turns::standing(db, asked, reply, only).await?;
        found.retain(|standing| standing.reply.trim() == *reply);
        Ok(found)
    }

    /// Not yet committed, so a request that gets no turn leaves no session.
    async fn seeded_session(
        &self,
        caller: &Caller,
        bot: &Bot,
        resent: &Resent,
    ) -> Result<(Tx, Conversation)> {
        let new = NewSession {
            person: resent.person.clone(),
            instructions: resent.instructions.clone(),
            ..NewSession::default()
        };
        let setup = self.snapshots.checked_setup(bot, new).await?;
        let snapshot = self.snapshots.fresh(bot, &setup).await?;
        if Command::parse(resent.text.as_str()).is_none() {
            self.check_affordable(bot, snapshot.estimate_tokens(), resent.text.as_str()).await?;
        }
        let mut tx = self.db.begin().await?;
        let session =
            sessions::open(&mut *tx, bot.id, Some(caller.key().id), &setup, &snapshot).await?;
        let conversation = Conversation { bot: bot.clone(), session };
        let seed = |(role, text): &(AppendedRole, Prose)| {
            AppendedMessage { role: *role, text: text.clone(), name: None, time: None }
                .checked(&conversation)
        };
        let seeds = resent.history.iter().map(seed).collect::<Result<Vec<_>>>()?;
        if !seeds.is_empty() {
            messages::append(&mut tx, conversation.session.id, None, Placement::Transcript, &seeds)
                .await?;
        }
        Ok((tx, conversation))
    }
}
