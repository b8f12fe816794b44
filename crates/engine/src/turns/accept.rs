//! Accepting a turn: it is stored before any model hears of it.

use chrono::{SubsecRound, Utc};
use serde::Deserialize;
use soulkeep_core::access::Activity;
use soulkeep_core::commands::Command;
use soulkeep_core::ids::{MessageId, TurnId};
use soulkeep_core::metadata::notice;
use soulkeep_core::names::{PersonId, Prose};
use soulkeep_core::text::{estimate_tokens, grouped};
use soulkeep_core::transcript::{Message, Usage};
use soulkeep_core::{compaction, prompt, quota};
use soulkeep_store::bots::Bot;
use soulkeep_store::channels::bursts;
use soulkeep_store::jobs::{Job, Work};
use soulkeep_store::messages::{self, Destination, NewMessage};
use soulkeep_store::sessions::{Session, SessionKind};
use soulkeep_store::steps::plain::{Beginning, Begun};
use soulkeep_store::turns::{self, Turn, TurnStatus};
use soulkeep_store::{Tx, commits, people, sessions};
use utoipa::ToSchema;

use super::{TurnWatch, Underway};
use crate::compaction::has_idled;
use crate::keys::Caller;
use crate::queue::Seat;
use crate::sessions::{Context, Conversation, check_size, user_message};
use crate::{Engine, Error, Kind, Result, channels};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTurn {
    pub text: Prose,
    /// The speaker, which a group needs.
    pub person: Option<PersonId>,
    /// Answer with server-sent events.
    pub stream: Option<bool>,
}

impl Engine {
    /// Stores a turn and starts it if the session is idle. It then runs whether or not anyone
    /// watches. A repeat of `operation_id` joins the turn that has that id.
    pub async fn accept_turn(
        &self,
        caller: &Caller,
        conversation: &Conversation,
        new: NewTurn,
        operation_id: Option<TurnId>,
    ) -> Result<TurnWatch> {
        let Conversation { bot, session } = conversation;
        check_size("a message", new.text.as_str())?;
        caller.check_speaker(new.person.as_ref())?;
        let id = operation_id.unwrap_or_else(TurnId::generate);
        let turn = new_turn(id, session, new.text.to_string(), speaker(session, new.person)?);
        let seat = self.seat_for(&turn.text)?;
        let ready = match (self.prepare_turn(conversation, &turn.text).await, &seat) {
            (Ok(context), Some(seat)) => {
                match self.begin_at_once(conversation, context, &turn, seat).await? {
                    Some(watch) => return Ok(watch),
                    None => Ok(()),
                }
            }
            (prepared, _) => prepared.map(drop),
        };

        let (mut tx, session) = self.lock_session(session.id).await?;
        if operation_id.is_some()
            && let Some(turn) = turns::get(&mut *tx, id).await?
        {
            return Ok(TurnWatch::new(
                self.clone(),
                self.queue.watchers.watch(id.uuid(), session.id.uuid(), seat),
                turn,
            ));
        }
        // Only now: a repeat gets its first result even if the model has changed since.
        ready?;
        self.begin_turn(tx, &Conversation { bot: bot.clone(), session }, turn, seat).await
    }

    /// `/stop` takes none, so that it works on a server that is full.
    pub(super) fn seat_for(&self, text: &str) -> Result<Option<Seat>> {
        (Command::parse(text) != Some(Command::Stop)).then(|| self.take_seat()).transpose()
    }

    /// The usual case in one statement: an idle direct session that has nothing to be told.
    async fn begin_at_once(
        &self,
        conversation: &Conversation,
        context: Option<Context>,
        turn: &Turn,
        seat: &Seat,
    ) -> Result<Option<TurnWatch>> {
        let Conversation { bot, session } = conversation;
        let is_plain = session.setup.kind == SessionKind::Direct
            && session.setup.platform.is_none()
            && session.setup.personality == session.told_personality
            && !has_idled(bot, session)
            && self.holder().is_some();
        let Some(mut context) = context.filter(|_| is_plain) else { return Ok(None) };
        let (mut conversation, turn) =
            (conversation.clone(), Turn { status: TurnStatus::Running, ..turn.clone() });
        let message = user_message(
            &conversation,
            &turn.text,
            turn.created_at,
            session.person_name.as_deref(),
            turn.person.as_ref(),
        );
        let message = NewMessage { id: turn.message_id, ..message };
        let watch =
            self.queue.watchers.watch(turn.id.uuid(), session.id.uuid(), Some(seat.clone()));
        context.extend([message.payload.clone()]);
        let beginning =
            Beginning { session: session.id, revision: session.revision, turn: turn.id, message };
        let Some(Begun { length, said, revision }) =
            self.statements.begin.submit(beginning).await?
        else {
            return Ok(None);
        };
        conversation.session = Session { length, said, revision, ..conversation.session };
        let job =
            Job { id: turn.id.uuid(), fence: 1, ..Job::new(bot.id, session.id.uuid(), Work::Turn) };
        // The turn before may have ended since the session was read.
        let is_whole = context.next_seq() == conversation.session.length;
        let underway =
            is_whole.then(|| Box::new(Underway { conversation, context, turn: turn.clone() }));
        self.launch_from(job, Some(seat.clone()), underway);
        self.roots.recent.touch(bot);
        Ok(Some(TurnWatch::new(self.clone(), watch, turn)))
    }

    /// `conversation` is as `tx` locked it.
    pub(super) async fn begin_turn(
        &self,
        mut tx: Tx,
        conversation: &Conversation,
        mut turn: Turn,
        seat: Option<Seat>,
    ) -> Result<TurnWatch> {
        let watch = self.queue.watchers.watch(turn.id.uuid(), conversation.session.id.uuid(), seat);
        let job = self.store_turn(&mut tx, conversation, &mut turn).await?;
        tx.commit().await?;
        if let Some(job) = job {
            self.launch(job);
        }
        Ok(TurnWatch::new(self.clone(), watch, turn))
    }

    /// All that comes before a turn's transaction. It fails if the turn could not be answered, and
    /// gives the session's context unless the turn is a command.
    pub(crate) async fn prepare_turn(
        &self,
        conversation: &Conversation,
        text: &str,
    ) -> Result<Option<Context>> {
        let Conversation { bot, session } = conversation;
        let context = match Command::parse(text) {
            Some(Command::Stop) => return Ok(None),
            Some(_) => None,
            None => {
                let context = self.context(session).await?;
                self.check_room(bot, context.prompt_tokens, text)?;
                self.check_budget(bot).await?;
                Some(context)
            }
        };
        // So that this very message carries the notice of an edit saved a moment ago.
        let rights = conversation.rights(Activity::Conversation);
        self.pick_up(bot, prompt::frozen_files(&rights).collect()).await?;
        Ok(context)
    }

    /// `conversation` is as `tx` locked it. The caller commits, then launches the job, if any.
    pub(crate) async fn store_turn(
        &self,
        tx: &mut Tx,
        conversation: &Conversation,
        turn: &mut Turn,
    ) -> Result<Option<Job>> {
        let Conversation { bot, session } = conversation;
        let command = Command::parse(&turn.text);
        match command {
            Some(Command::Stop) => return self.stop(tx, conversation, turn).await.map(|()| None),
            // What is said after a command must not be answered before it.
            Some(_) if session.setup.platform.is_some() => {
                bursts::close(tx, session.id, None).await?
            }
            _ => {}
        }
        let mut job = Job { id: turn.id.uuid(), ..Job::new(bot.id, session.id.uuid(), Work::Turn) };
        self.enqueue(tx, &mut job).await?;
        if job.fence > 0 && command.is_none() && !has_idled(bot, session) {
            self.start_turn(tx, conversation, turn).await?;
        }
        turns::insert(tx, turn).await?;
        self.roots.recent.touch(bot);
        Ok(Some(job))
    }

    /// `prompt` is the snapshot's size in tokens.
    pub(crate) fn check_room(&self, bot: &Bot, prompt: usize, text: &str) -> Result<()> {
        let window = self.models.of(bot)?.window();
        if compaction::could_fit(text, prompt, window) {
            return Ok(());
        }
        let detail = format!(
            "this message (about {} tokens) and the prompt (about {}) can never fit the model's window of {}; shorten either, or use a larger model",
            grouped(estimate_tokens(text)),
            grouped(prompt),
            grouped(window)
        );
        Err(Error::new(Kind::TooLarge, "message_too_large", detail))
    }

    /// Puts the turn's message into the transcript, after whatever the model has yet to be told.
    /// `conversation` is as `tx` locked it. The caller stores the turn.
    pub(super) async fn start_turn(
        &self,
        tx: &mut Tx,
        conversation: &Conversation,
        turn: &mut Turn,
    ) -> Result<()> {
        let Conversation { bot, session } = conversation;
        turn.status = TurnStatus::Running;
        let changed = commits::take_news(tx, bot.id, session.id).await?;
        let mut lines = prompt::notices(&conversation.rights(Activity::Conversation), &changed);
        if session.setup.personality != session.told_personality {
            lines.push(self.personalities(bot).switch_notice(session.setup.personality.as_deref()));
            sessions::tell_personality(tx, session.id).await?;
        }
        if let Some(to) = &turn.reply_to {
            lines.extend(channels::follow_silence(tx, session, to).await?);
        }
        if session.setup.platform.is_some() {
            let bytes = quota::CHATTER_BYTES.min(self.models.window(bot) / 4);
            let left_out = messages::admit_chatter(
                tx,
                session.id,
                turn.message_id,
                quota::CHATTER_MESSAGES,
                bytes,
            )
            .await?;
            if left_out > 0 {
                lines.push(notice(&format!(
                    "{left_out} earlier messages in this chat are left out. search finds them."
                )));
            }
        }
        let name = match &turn.person {
            Some(person) => people::meet(tx, bot.id, person).await?.1,
            None => None,
        };
        let message = user_message(
            conversation,
            &turn.text,
            turn.created_at,
            name.as_deref(),
            turn.person.as_ref(),
        );
        lines.push(message.payload.text().to_owned());
        let message =
            NewMessage { id: turn.message_id, payload: Message::user(lines.join("\n")), ..message };
        Ok(messages::append(tx, session.id, Some(turn.id), Destination::Transcript, &[message])
            .await?)
    }
}

pub(crate) fn new_turn(
    id: TurnId,
    session: &Session,
    text: String,
    person: Option<PersonId>,
) -> Turn {
    Turn {
        id,
        session_id: session.id,
        asked_in: session.id,
        status: TurnStatus::Queued,
        text,
        person,
        message_id: MessageId::generate(),
        reply: None,
        cut_short: false,
        partial_reply: None,
        tool_rounds: 0,
        commits: Vec::new(),
        error: None,
        usage: Usage::default(),
        created_at: Utc::now().trunc_subsecs(6),
        finished_at: None,
        reply_to: None,
        history: None,
    }
}

fn speaker(session: &Session, named: Option<PersonId>) -> Result<Option<PersonId>> {
    match (session.setup.kind, named) {
        (SessionKind::Group, None) => {
            Err(Error::invalid("a turn in a group needs person, to name its speaker"))
        }
        (SessionKind::Group, named) => Ok(named),
        (SessionKind::Direct, Some(named)) if session.setup.person.as_ref() != Some(&named) => {
            Err(Error::invalid(format!(
                "this direct session is not with {named}; open a session for that person, or a group"
            )))
        }
        (SessionKind::Direct, _) => Ok(session.setup.person.clone()),
    }
}
