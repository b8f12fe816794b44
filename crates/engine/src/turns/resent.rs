//! Turns from clients that send the whole history every time, as OpenAI's do.

use std::sync::Arc;

use soulkeep_core::commands::Command;
use soulkeep_core::ids::{SessionId, TurnId};
use soulkeep_core::names::{PersonId, Prose};
use soulkeep_core::text::{digest, estimate_tokens};
use soulkeep_store::bots::Bot;
use soulkeep_store::turns::{self, Sought, Standing, Turn};
use soulkeep_store::{Tx, branches, sessions};

use super::{CheckedTurn, NewTurn, TurnInput, TurnWatch, Turns};
use crate::access::{Caller, Need};
use crate::conversation::Conversation;
use crate::sessions::{AppendedRole, NewSession};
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
pub(super) struct Exchange<'a> {
    /// The digest of all that came before the reply, and the one that earlier releases stored.
    pub asked: [String; 2],
    pub reply: &'a str,
}

impl Resent {
    pub(super) fn last_exchange(&self, caller: &Caller, bot: &Bot) -> Option<Exchange<'_>> {
        let (AppendedRole::Assistant, reply) = self.history.last()? else { return None };
        let count = self.history.len() - 1;
        let digest_with = |instructions| self.digest(caller, bot, count, instructions);
        let now = digest_with(None);
        let earlier =
            self.instructions.as_deref().map_or_else(|| now.clone(), |it| digest_with(Some(it)));
        Some(Exchange { asked: [now, earlier], reply: reply.as_str().trim() })
    }

    /// The digest that the request's turn stores.
    pub(super) fn asked(&self, caller: &Caller, bot: &Bot) -> String {
        self.digest(caller, bot, self.history.len() + 1, None)
    }

    /// Equal for two requests only if the same caller had the same first `count` messages.
    /// Stored turns depend on this form.
    fn digest(
        &self,
        caller: &Caller,
        bot: &Bot,
        count: usize,
        instructions: Option<&str>,
    ) -> String {
        let history =
            self.history.iter().map(|(role, text)| (matches!(role, AppendedRole::User), text));
        let said: Vec<_> = history
            .chain([(true, &self.text)])
            .take(count)
            .map(|(by_user, text)| (by_user, text.as_str().trim()))
            .collect();
        digest(
            serde_json::json!([caller.key().id, bot.id, self.person, instructions, said])
                .to_string(),
        )
    }
}

impl Exchange<'_> {
    /// Where to look, in order. A session that has other `instructions` comes last.
    fn searches<'a>(&'a self, instructions: Option<&'a str>) -> Vec<Sought<'a>> {
        let ([now, earlier], said, before) = (&self.asked, self.reply, TurnId::MAX);
        let same = Sought { history: now, said, instructions: Some(instructions), before };
        let earlier = (earlier != now).then_some(Sought { history: earlier, ..same });
        [same].into_iter().chain(earlier).chain([Sought { instructions: None, ..same }]).collect()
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
            history: Some(resent.asked(caller, bot)),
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
        let mut locked =
            self.session_to_stop(caller, bot, &resent).await?.map(|(tx, it)| (tx, it, None));
        let (exchange, instructions) =
            (resent.last_exchange(caller, bot), resent.instructions.as_deref());
        for mut sought in exchange.iter().flat_map(|exchange| exchange.searches(instructions)) {
            // Without a person, the instructions may be all that tells two people's sessions apart.
            if let (None, None, None) = (&locked, sought.instructions, &resent.person)
                && branches::answered(&self.db, &[sought.history.to_owned()], sought.said)
                    .await?
                    .len()
                    != 1
            {
                break;
            }
            while locked.is_none()
                && let Some(standing) = turns::standing(&self.db, sought, None).await?
            {
                if standing.reply.trim() == sought.said {
                    let mut conversation = self.sessions.by_id(standing.session).await?;
                    let mut checked = self.check(&mut conversation, input.clone()).await?;
                    // Another client with the same history may have taken this session meanwhile.
                    let (watch, session) = (watch(standing.session), &conversation.session);
                    if session.revision == standing.revision
                        && session.setup.instructions.as_deref() == instructions
                        && !standing.is_abandoned
                        && self.begin(&conversation, &mut checked, None).await?
                    {
                        return Ok(self.follow(watch, checked.turn));
                    }
                    let taken =
                        self.take(conversation, &checked, sought, &standing, instructions).await?;
                    locked = taken.map(|(tx, conversation)| (tx, conversation, checked.recalled));
                }
                sought.before = standing.turn;
            }
        }
        let (mut tx, conversation, recalled) = match locked {
            Some(locked) => locked,
            None => Box::pin(self.seeded_session(caller, bot, &resent)).await?,
        };
        // Repeats that arrive together each have a session in hand, and only one may keep it.
        if let Some(id) = operation_id
            && let Some(first) = turns::claim(&mut tx, id).await?
        {
            tx.rollback().await?;
            return self.rejoin(first).await;
        }
        let watch = watch(conversation.session.id);
        let turn =
            CheckedTurn { turn: input.into_turn(conversation.session.id), context: None, recalled };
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
            (Some(Exchange { asked: [asked, _], reply }), ..) => {
                turns::busy_with(&self.db, &asked, Some(reply)).await?
            }
            (None, count @ 1.., _) => {
                turns::busy_with(&self.db, &resent.digest(caller, bot, count, None), None).await?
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

    /// Locks the session and gives it the request's `instructions`, if it still stands where it did.
    async fn take(
        &self,
        Conversation { bot, session }: Conversation,
        checked: &CheckedTurn,
        sought: Sought<'_>,
        standing: &Standing,
        instructions: Option<&str>,
    ) -> Result<Option<(Tx, Conversation)>> {
        let is_reworded = session.setup.instructions.as_deref() != instructions;
        if is_reworded {
            let new = NewSession {
                instructions: instructions.map(str::to_owned),
                ..NewSession::default()
            };
            self.snapshots.checked_setup(&bot, new).await?;
            let [old, new] = [session.setup.instructions.as_deref(), instructions]
                .map(|it| estimate_tokens(it.unwrap_or_default()));
            if let Some(prompt) = checked.prompt_tokens() {
                self.check_room(&bot, prompt.saturating_sub(old) + new, &checked.turn.text)?;
            }
        }
        let (mut tx, mut session) = lookup::lock_session(&self.db, session.id).await?;
        if turns::standing(&mut *tx, sought, Some(session.id)).await?.is_none() {
            return Ok(None);
        }
        if is_reworded {
            sessions::set_instructions(&mut tx, session.id, instructions).await?;
            session.setup.instructions = instructions.map(str::to_owned);
        }
        if standing.is_abandoned {
            branches::resume(&mut tx, session.id).await?;
        }
        Ok(Some((tx, Conversation { bot, session })))
    }
}
