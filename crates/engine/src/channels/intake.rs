//! From a stored message to a turn, to chatter, or to a built-in reply. Whichever it becomes is
//! one transaction with the end of its job.

use std::time::Duration;

use chrono::Utc;
use soulkeep_channels::{Attachment, Incoming, Platform};
use soulkeep_core::commands::Command;
use soulkeep_core::names::PersonId;
use soulkeep_core::phrases;
use soulkeep_core::text::{excerpt, head};
use soulkeep_store::bots::Bot;
use soulkeep_store::channels::Channel;
use soulkeep_store::channels::chats::{self, ChatKey};
use soulkeep_store::channels::pairings::{self, PairingKind};
use soulkeep_store::jobs::Job;
use soulkeep_store::messages::{self, NewMessage, Place};
use soulkeep_store::sessions::{self, SessionKind, Setup};
use soulkeep_store::turns::{self, ReplyTo};
use soulkeep_store::{Tx, people};
use uuid::Uuid;

use super::admission::{Admission, display_name, new_code};
use super::outbound::{excuse, queue_delivery};
use super::{chat_id, identity};
use crate::sessions::{Conversation, check_size, user_message};
use crate::turns::new_turn;
use crate::usage::OUT_OF_BUDGET;
use crate::{Engine, Error, Kind, Result};

const QUOTE_CHARS: usize = 500;
const CHATTER_CHARS: usize = 1_000;

struct Intake<'a> {
    engine: &'a Engine,
    job: &'a Job,
    bot: Bot,
    channel: Channel,
    message: Incoming,
}

impl Engine {
    pub(crate) async fn take_in(&self, job: &Job, channel: Uuid, sealed: &str) -> Result<()> {
        let mut intake = self.intake(job, channel, sealed).await?;
        let Intake { channel, message, .. } = &mut intake;
        let mut admission = self.admit_sender(channel, message).await?;
        let platform = self.platform(channel)?;
        if !matches!(admission, Admission::Ignore) {
            *message = platform.complete(&identity(channel), message.clone()).await;
        }
        message.addressed |= channel.answer_all;
        if let (Admission::Talk(person), true) = (&admission, message.addressed) {
            admission = self.admit_rate(channel, &message.sender.id, person.clone()).await?;
        }
        match admission {
            Admission::Ignore => self.close_job(job).await,
            Admission::TooFast => {
                intake.say(phrases::TOO_FAST.say(intake.bot.settings.language)).await
            }
            Admission::Pair(kind) => intake.pair(kind).await,
            Admission::Talk(person) => intake.hear(&*platform, person).await,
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
            channel,
        })
    }
}

impl Intake<'_> {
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

    async fn hear(&self, platform: &dyn Platform, person: PersonId) -> Result<()> {
        let Self { engine, job, bot, message, .. } = self;
        let text = written(message);
        if text.trim().is_empty() {
            return engine.close_job(job).await;
        }
        let mut conversation = self.conversation(platform, &person).await?;
        let is_turn =
            message.addressed && (message.attachment.is_none() || !message.text.trim().is_empty());
        if is_turn {
            check_size("a message", &text)?;
            engine.prepare_turn(&conversation, &text).await?;
        }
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
        let apology = message
            .attachment
            .filter(|_| message.addressed)
            .map(|_| phrases::TEXT_ONLY.say(bot.settings.language));
        if is_turn {
            let mut turn = new_turn(Uuid::now_v7(), &conversation.session, text, Some(person));
            turn.reply_to =
                Some(ReplyTo { preface: apology.map(str::to_owned), ..self.reply_to()? });
            let started = engine.store_turn(&mut tx, &conversation, &mut turn).await?;
            engine.close_job_with(tx, job).await?;
            engine.launch(started);
            return Ok(());
        }
        let shown = user_message(
            &conversation,
            head(&text, CHATTER_CHARS),
            Utc::now(),
            name.as_deref(),
            Some(&person),
        );
        messages::append(
            &mut tx,
            conversation.session.id,
            None,
            Place::Chatter,
            &[NewMessage { text, ..shown }],
        )
        .await?;
        match apology {
            Some(apology) => self.say_with(tx, apology).await,
            None => engine.close_job_with(tx, job).await,
        }
    }

    /// The chat's session. A direct chat gets a new one when its account is linked to another person.
    async fn conversation(
        &self,
        platform: &dyn Platform,
        person: &PersonId,
    ) -> Result<Conversation> {
        let Self { engine, bot, channel, message: Incoming { chat, .. }, .. } = self;
        let key = ChatKey {
            channel: channel.id,
            is_group: chat.is_group,
            chat: &chat.id,
            thread: chat.thread.as_deref().unwrap_or_default(),
        };
        let setup = Setup {
            kind: if chat.is_group { SessionKind::Group } else { SessionKind::Direct },
            person: (!chat.is_group).then(|| person.clone()),
            chat: chat.is_group.then(|| chat_id("group", channel.id, &chat.id)),
            platform: Some(channel.platform.clone()),
            platform_hint: Some(platform.hint().to_owned()),
            ..Setup::default()
        };
        if let Some(id) = self.settled_session(key).await?
            && let Some(session) = sessions::get(&engine.db, id)
                .await?
                .filter(|session| session.setup.person == setup.person)
        {
            return Ok(Conversation { bot: bot.clone(), session });
        }
        let snapshot = engine.fresh_snapshot(bot, &setup).await?;
        let mut tx = engine.hold_alone(self.job).await?;
        let session = sessions::open(&mut *tx, bot.id, None, &setup, &snapshot).await?;
        chats::assign(&mut tx, key, session.id).await?;
        tx.commit().await?;
        Ok(Conversation { bot: bot.clone(), session })
    }

    /// What follows a `/new` belongs in the new session, so it waits for that.
    async fn settled_session(&self, key: ChatKey<'_>) -> Result<Option<Uuid>> {
        let db = &self.engine.db;
        let Some(session) = chats::session(db, key).await? else { return Ok(None) };
        while turns::short_unfinished(db, session)
            .await?
            .iter()
            .any(|text| Command::parse(text) == Some(Command::New))
        {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(chats::session(db, key).await?)
    }

    async fn say(&self, text: &str) -> Result<()> {
        self.say_with(self.engine.hold_alone(self.job).await?, text).await
    }

    async fn say_with(&self, mut tx: Tx, text: &str) -> Result<()> {
        queue_delivery(&mut tx, &self.reply_to()?, None, text).await?;
        self.engine.close_job_with(tx, self.job).await
    }

    fn reply_to(&self) -> Result<ReplyTo> {
        let Self { engine, channel, message, .. } = self;
        let address = engine.vault.seal(channel.id, &message.reply_to)?;
        Ok(ReplyTo {
            bot: channel.bot_id,
            channel: channel.id,
            chat: message.chat.id.clone(),
            address,
            preface: None,
        })
    }
}

/// The message as one text, with what it quotes and what was attached.
fn written(Incoming { text, quote, attachment, addressed, .. }: &Incoming) -> String {
    // Telegram sends this when someone first opens the chat.
    let text = if text.trim() == "/start" { "/help" } else { text };
    if attachment.is_none() && Command::parse(text).is_some() {
        return text.to_owned();
    }
    let quote = quote.iter().filter(|quote| !quote.text.trim().is_empty()).map(|quote| {
        let name =
            display_name(quote.name.as_deref()).map(|name| format!("{name}: ")).unwrap_or_default();
        format!("> {name}{}", excerpt(&quote.text, QUOTE_CHARS))
    });
    let mark = attachment.map(|attachment| match attachment {
        Attachment::Image => "[An image, which you cannot see]",
        Attachment::Voice => "[A voice note, which you cannot hear]",
        Attachment::Video => "[A video, which you cannot see]",
        Attachment::File => "[A file, which you cannot open]",
    });
    let said = match text.trim() {
        "" if *addressed && mark.is_none() => Some("[Calls you, with no text]"),
        "" => None,
        _ => Some(text),
    };
    quote.chain(mark.into_iter().chain(said).map(str::to_owned)).collect::<Vec<_>>().join("\n")
}
