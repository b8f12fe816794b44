//! Turns from clients that send the whole history every time, as OpenAI's do.

use soulkeep_core::commands::Command;
use soulkeep_core::ids::{SessionId, TurnId};
use soulkeep_core::names::{PersonId, Prose};
use soulkeep_core::text::digest;
use soulkeep_store::bots::Bot;
use soulkeep_store::messages::{self, Destination};
use soulkeep_store::turns::{self, Turn};
use soulkeep_store::{Tx, sessions};

use super::{NewTurn, TurnWatch, new_turn};
use crate::keys::{Caller, Need};
use crate::sessions::{AppendedMessage, AppendedRole, Conversation, NewSession, check_size};
use crate::{Engine, Error, Result};

pub struct Resent {
    pub person: Option<PersonId>,
    pub instructions: Option<String>,
    /// All that came before `text`, oldest first.
    pub history: Vec<(AppendedRole, Prose)>,
    pub text: Prose,
    /// A session that is named outright takes `text`, whatever the history.
    pub session: Option<SessionId>,
}

impl Resent {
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

impl Engine {
    /// Continues the session that stands exactly at the history, or else opens one seeded with it.
    pub async fn accept_resent(
        &self,
        caller: &Caller,
        bot: &Bot,
        resent: Resent,
        operation_id: Option<TurnId>,
    ) -> Result<TurnWatch> {
        if let Some(id) = resent.session {
            let conversation = self.conversation(caller, id, Need::Talk).await?;
            if conversation.bot.id != bot.id {
                return Err(Error::not_found("session"));
            }
            let new = NewTurn { text: resent.text, person: resent.person, stream: None };
            return self.accept_turn(caller, &conversation, new, operation_id).await;
        }
        check_size("a message", resent.text.as_str())?;
        caller.check_speaker(resent.person.as_ref())?;
        if let Some(id) = operation_id
            && let Some(first) = turns::get(&self.db, id).await?
        {
            return self.rejoin(first).await;
        }
        let seat = self.seat_for(resent.text.as_str())?;
        let continued = match self.session_to_stop(caller, bot, &resent).await? {
            None => self.standing_session(caller, bot, &resent).await?,
            busy => busy,
        };
        let (mut tx, conversation) = match continued {
            Some(continued) => continued,
            None => self.seeded_session(caller, bot, &resent).await?,
        };
        // Repeats that arrive together each have a session in hand, and only one may keep it.
        if let Some(id) = operation_id
            && let Some(first) = turns::claim(&mut tx, id).await?
        {
            tx.rollback().await?;
            return self.rejoin(first).await;
        }
        let id = operation_id.unwrap_or_else(TurnId::generate);
        let turn = Turn {
            history: Some(resent.digest(caller, bot, resent.history.len() + 1)),
            ..new_turn(id, &conversation.session, resent.text.to_string(), resent.person.clone())
        };
        self.begin_turn(tx, &conversation, turn, seat).await
    }

    /// Waits for the end, because a stream that began in mid-reply could not take that back.
    async fn rejoin(&self, turn: Turn) -> Result<TurnWatch> {
        let follow = |turn: Turn| {
            TurnWatch::new(
                self.clone(),
                self.queue.watchers.watch(turn.id.uuid(), turn.asked_in.uuid(), None),
                turn,
            )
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
        let count = resent.history.len();
        let busy = match (resent.history.last(), &resent.person) {
            (Some((AppendedRole::Assistant, reply)), _) => {
                let asked = resent.digest(caller, bot, count - 1);
                turns::busy_with(&self.db, &asked, Some(reply.as_str().trim())).await?
            }
            (Some(_), _) => {
                turns::busy_with(&self.db, &resent.digest(caller, bot, count), None).await?
            }
            (None, Some(person)) => {
                turns::busy_for(&self.db, bot.id, caller.key().id, person).await?
            }
            (None, None) => None,
        };
        let Some(id) = busy else { return Ok(None) };
        let (tx, session) = self.lock_session(id).await?;
        Ok(Some((tx, Conversation { bot: bot.clone(), session })))
    }

    /// A session that stands exactly at the history, locked.
    async fn standing_session(
        &self,
        caller: &Caller,
        bot: &Bot,
        resent: &Resent,
    ) -> Result<Option<(Tx, Conversation)>> {
        let Some((AppendedRole::Assistant, reply)) = resent.history.last() else { return Ok(None) };
        let before = resent.digest(caller, bot, resent.history.len() - 1);
        let reply = reply.as_str().trim();
        let same = |(_, stored): &(SessionId, String)| stored.trim() == reply;
        for (id, _) in
            turns::standing(&self.db, &before, reply, None).await?.into_iter().filter(same)
        {
            let conversation = self.conversation_by_id(id).await?;
            self.prepare_turn(&conversation, resent.text.as_str()).await?;
            let (mut tx, session) = self.lock_session(id).await?;
            // Another client with the same history may have taken this session meanwhile.
            if turns::standing(&mut *tx, &before, reply, Some(id)).await?.iter().any(same) {
                return Ok(Some((tx, Conversation { session, ..conversation })));
            }
        }
        Ok(None)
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
        let setup = self.checked_setup(bot, new).await?;
        let snapshot = self.fresh_snapshot(bot, &setup).await?;
        if Command::parse(resent.text.as_str()).is_none() {
            self.check_room(bot, snapshot.estimate_tokens(), resent.text.as_str())?;
            self.check_budget(bot).await?;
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
            messages::append(
                &mut tx,
                conversation.session.id,
                None,
                Destination::Transcript,
                &seeds,
            )
            .await?;
        }
        Ok((tx, conversation))
    }
}
