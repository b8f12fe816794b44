//! From a stored message to a turn, to chatter, or to a built-in reply. Whichever it becomes is
//! one transaction with the end of its job.

use std::sync::Arc;

use chrono::Utc;
use soulkeep_channels::{Incoming, Platform};
use soulkeep_core::commands::Command;
use soulkeep_core::ids::TurnId;
use soulkeep_core::names::PersonId;
use soulkeep_core::{phrases, quota};
use soulkeep_store::bots::Bot;
use soulkeep_store::channels::pairings::{self, PairingKind};
use soulkeep_store::channels::{Channel, chats};
use soulkeep_store::jobs::Job;
use soulkeep_store::messages::{self, Destination, NewMessage};
use soulkeep_store::turns::{self, ReplyTo};
use soulkeep_store::{Tx, people, sessions};
use uuid::Uuid;

use super::admission::{Admission, display_name, new_code};
use super::identity;
use super::outbound::queue_delivery;
use super::reply::excuse;
use crate::sessions::{check_size, user_message};
use crate::turns::new_turn;
use crate::usage::OUT_OF_BUDGET;
use crate::{Engine, Error, Kind, Result};

pub(super) struct Intake<'a> {
    pub engine: &'a Engine,
    pub job: &'a Job,
    pub bot: Bot,
    pub channel: Channel,
    pub platform: Arc<dyn Platform>,
    pub message: Incoming,
}

impl Engine {
    pub(crate) async fn take_in(&self, job: &Job, channel: Uuid, sealed: &str) -> Result<()> {
        let mut intake = self.intake(job, channel, sealed).await?;
        let mut admission = self.admit_sender(&intake.channel, &intake.message).await?;
        if !matches!(admission, Admission::Ignore) {
            intake.complete(matches!(admission, Admission::Talk(_))).await?;
        }
        let Intake { channel, message, .. } = &mut intake;
        message.addressed |= channel.answer_all;
        if let (Admission::Talk(person), true) = (&admission, message.addressed)
            && !intake.stops_own_turn(person).await?
        {
            admission =
                self.admit_rate(&intake.channel, &intake.message.sender.id, person.clone()).await?;
        }
        match admission {
            Admission::Ignore => self.close_job(job).await,
            Admission::TooFast => {
                intake.say(phrases::TOO_FAST.say(intake.bot.settings.language)).await
            }
            Admission::Pair(kind) => intake.pair(kind).await,
            Admission::Talk(person) => intake.hear(person).await,
        }
    }

    /// Tells the sender why their message became no turn.
    pub(super) async fn give_up_message(
        &self,
        job: &Job,
        channel: Uuid,
        sealed: &str,
        error: &Error,
    ) -> Result<()> {
        let intake = match self.intake(job, channel, sealed).await {
            Ok(intake) if intake.message.addressed || intake.channel.answer_all => intake,
            Err(error) if error.interrupts() => return Err(error),
            _ => return self.close_job(job).await,
        };
        let language = intake.bot.settings.language;
        match error.kind {
            Kind::Busy if error.code != OUT_OF_BUDGET => {
                intake.say(phrases::TOO_FAST.say(language)).await
            }
            Kind::TooLarge => intake.say(phrases::TOO_LONG.say(language)).await,
            _ => intake.say(&excuse(&error.code, language)).await,
        }
    }

    async fn intake<'a>(&'a self, job: &'a Job, channel: Uuid, sealed: &str) -> Result<Intake<'a>> {
        let (bot, channel) =
            (self.bot_by_id(job.bot_id).await?, self.channel_by_id(channel).await?);
        Ok(Intake {
            engine: self,
            job,
            bot,
            message: self.vault.open(channel.id, sealed)?,
            platform: self.platform(&channel)?,
            channel,
        })
    }
}

impl Intake<'_> {
    /// A session is shown what its thread hangs under once.
    async fn complete(&mut self, is_admitted: bool) -> Result<()> {
        let introduces = is_admitted
            && self.message.chat.thread.is_some()
            && command(&self.message).is_none()
            && !chats::is_introduced(&self.engine.db, self.chat_key()).await?;
        let me = identity(&self.channel);
        // Talk that does not call the bot is cut short, and may never reach it.
        let with_earlier = introduces && (self.message.addressed || self.channel.answer_all);
        self.message = self.platform.complete(&me, self.message.clone(), with_earlier).await;
        self.message.topic.take_if(|_| !introduces);
        // Telegram sends this when someone first opens the chat.
        if self.message.text == "/start" {
            self.message.text = "/help".into();
        }
        Ok(())
    }

    /// No rate limit keeps someone from stopping what they began.
    async fn stops_own_turn(&self, person: &PersonId) -> Result<bool> {
        let db = &self.engine.db;
        if command(&self.message) == Some(Command::Stop)
            && let Some(session) = chats::session(db, self.chat_key()).await?
        {
            let unfinished = turns::unfinished(db, session).await?;
            return Ok(unfinished.iter().any(|turn| turn.person.as_ref() == Some(person)));
        }
        Ok(false)
    }

    async fn pair(&self, kind: PairingKind) -> Result<()> {
        let Incoming { chat, sender, .. } = &self.message;
        let (subject, name, phrase) = match kind {
            PairingKind::Person => (&sender.id, &sender.name, phrases::PAIR_PERSON),
            PairingKind::Group => (&chat.id, &chat.title, phrases::PAIR_GROUP),
        };
        let mut tx = self.engine.hold_alone(self.job).await?;
        let code = pairings::ask(
            &mut tx,
            &self.channel,
            kind,
            subject,
            display_name(name.as_deref()).as_deref(),
            &new_code()?,
        )
        .await?;
        self.say_with(tx, &phrase.fill(self.bot.settings.language, &[code])).await
    }

    async fn hear(&self, person: PersonId) -> Result<()> {
        let Self { engine, job, bot, channel, message, .. } = self;
        let is_command = command(message).is_some();
        let text = if is_command { message.text.clone() } else { message.written() };
        let mut conversation = self.conversation(&person).await?;
        let is_turn = message.addressed && message.has_words();
        let mut prompt_tokens = None;
        if is_turn {
            check_size("a message", &text)?;
            let context = engine.prepare_turn(&conversation, &text).await?;
            prompt_tokens = context.map(|context| context.prompt_tokens);
        }
        let merges = channel.merge_bursts && !is_command;
        // The last message of the burst gets the answer for all of them.
        let is_followed = merges
            && !is_turn
            && (message.addressed || self.is_long())
            && self.is_followed().await?;

        let mut tx = engine.hold_alone(job).await?;
        // If the session has just been deleted, the next attempt opens another.
        conversation.session = sessions::lock(&mut tx, conversation.session.id)
            .await?
            .ok_or_else(Error::lease_lost)?;
        let name = people::meet_as(
            &mut tx,
            bot.id,
            &person,
            display_name(message.sender.name.as_deref()).as_deref(),
        )
        .await?;
        if !is_command && (message.topic.is_some() || !message.earlier.is_empty()) {
            chats::note_introduced(&mut tx, conversation.session.id).await?;
        }
        let apology = message
            .attachment
            .filter(|_| message.addressed)
            .map(|_| phrases::TEXT_ONLY.say(bot.settings.language));
        let reply_to = ReplyTo { preface: apology.map(str::to_owned), ..self.reply_to()? };
        if merges && self.join_burst(&mut tx, &conversation, &person, &text, &reply_to).await? {
            return engine.close_job_with(tx, job).await;
        }
        if is_turn {
            let mut turn = new_turn(TurnId::generate(), &conversation.session, text, Some(person));
            turn.reply_to = Some(reply_to);
            let started = match prompt_tokens.filter(|_| merges) {
                Some(tokens) => {
                    self.begin_burst(&mut tx, &mut turn, tokens).await.map(|()| None)?
                }
                None => engine.store_turn(&mut tx, &conversation, &mut turn).await?,
            };
            engine.close_job_with(tx, job).await?;
            if let Some(started) = started {
                engine.launch(started);
            }
            return Ok(());
        }
        // The call may come with the last part of a paste.
        let is_whole = is_followed && self.is_long() && text.len() <= quota::CHATTER_BYTES / 2;
        let brief = if is_whole { text.clone() } else { message.written_briefly() };
        let shown = user_message(&conversation, &brief, Utc::now(), name.as_deref(), Some(&person));
        messages::append(
            &mut tx,
            conversation.session.id,
            None,
            Destination::Chatter,
            &[NewMessage { text, ..shown }],
        )
        .await?;
        match apology.filter(|_| !is_followed) {
            Some(apology) => self.say_with(tx, apology).await,
            None => engine.close_job_with(tx, job).await,
        }
    }

    async fn say(&self, text: &str) -> Result<()> {
        self.say_with(self.engine.hold_alone(self.job).await?, text).await
    }

    async fn say_with(&self, mut tx: Tx, text: &str) -> Result<()> {
        queue_delivery(&mut tx, &self.reply_to()?, None, text).await?;
        self.engine.close_job_with(tx, self.job).await
    }

    fn reply_to(&self) -> Result<ReplyTo> {
        let Self { engine, channel, platform, message, .. } = self;
        let address = engine.vault.seal(channel.id, &message.reply_to)?;
        Ok(ReplyTo {
            bot: channel.bot_id,
            channel: channel.id,
            chat: message.chat.id.clone(),
            address,
            preface: None,
            may_be_silent: channel.allow_silence,
            is_program: platform.is_program(),
            is_awaited: platform.awaits_replies(),
            burst: None,
        })
    }
}

/// Only the sender's own words can be one.
pub(super) fn command(message: &Incoming) -> Option<Command> {
    Command::parse(&message.text).filter(|_| message.attachment.is_none())
}
