//! The session that a chat is in, and what it is told about the platform.

use std::time::Duration;

use soulkeep_channels::{Incoming, silence};
use soulkeep_core::commands::Command;
use soulkeep_core::ids::SessionId;
use soulkeep_core::metadata::notice;
use soulkeep_core::names::PersonId;
use soulkeep_store::Tx;
use soulkeep_store::channels::chats::{self, ChatKey};
use soulkeep_store::jobs::{self, Work};
use soulkeep_store::sessions::{self, Session, SessionKind, Setup};
use soulkeep_store::turns::{self, ReplyTo};

use super::chat_id;
use super::intake::{Intake, command};
use crate::Result;
use crate::sessions::Conversation;

const LOOK_EVERY: Duration = Duration::from_millis(100);
const SEARCHED_FOR_STOP: i64 = 20;

impl Intake<'_> {
    pub(super) fn chat_key(&self) -> ChatKey<'_> {
        let chat = &self.message.chat;
        ChatKey {
            channel: self.channel.id,
            is_group: chat.is_group,
            chat: &chat.id,
            thread: chat.thread.as_deref().unwrap_or_default(),
        }
    }

    /// The chat's session. A direct chat gets a new one when its account is linked to another person.
    pub(super) async fn conversation(&self, person: &PersonId) -> Result<Conversation> {
        let Self { engine, bot, channel, platform, message: Incoming { chat, .. }, .. } = self;
        let setup = Setup {
            kind: if chat.is_group { SessionKind::Group } else { SessionKind::Direct },
            person: (!chat.is_group).then(|| person.clone()),
            chat: chat.is_group.then(|| chat_id("group", channel.id, &chat.id)),
            platform: Some(channel.platform.clone()),
            platform_hint: Some(hint(platform.hint(), channel.allow_silence)),
            ..Setup::default()
        };
        if let Some(id) = self.settled_session().await?
            && let Some(session) = sessions::get(&engine.db, id)
                .await?
                .filter(|session| session.setup.person == setup.person)
        {
            return Ok(Conversation { bot: bot.clone(), session });
        }
        let snapshot = engine.fresh_snapshot(bot, &setup).await?;
        let mut tx = engine.hold_alone(self.job).await?;
        let session = sessions::open(&mut *tx, bot.id, None, &setup, &snapshot).await?;
        chats::assign(&mut tx, self.chat_key(), session.id).await?;
        tx.commit().await?;
        Ok(Conversation { bot: bot.clone(), session })
    }

    /// What follows a `/new` belongs in the new session, so it waits for that. `/stop` does not.
    async fn settled_session(&self) -> Result<Option<SessionId>> {
        let (db, key) = (&self.engine.db, self.chat_key());
        let Some(session) = chats::session(db, key).await? else { return Ok(None) };
        while command(&self.message) != Some(Command::Stop)
            && turns::short_unfinished(db, session)
                .await?
                .iter()
                .any(|text| Command::parse(text) == Some(Command::New))
        {
            self.let_stops_overtake().await?;
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Ok(chats::session(db, key).await?)
    }

    async fn let_stops_overtake(&self) -> Result<()> {
        let Self { engine, job, .. } = self;
        for waiting in jobs::behind(&engine.db, job, SEARCHED_FOR_STOP).await? {
            if let Work::Receive { channel, sealed } = &waiting.work
                && command(&engine.vault.open(*channel, sealed)?) == Some(Command::Stop)
            {
                jobs::let_overtake(&engine.db, waiting.id).await?;
            }
        }
        Ok(())
    }
}

/// The notice for a session that was opened under the other setting of `allow_silence`. Its next
/// snapshot says so itself. `session` is as `tx` locked it.
pub(crate) async fn follow_silence(
    tx: &mut Tx,
    session: &Session,
    to: &ReplyTo,
) -> Result<Option<String>> {
    let told = session.setup.platform_hint.as_deref().unwrap_or_default();
    let (platform_hint, about_silence) = told.split_once('\n').unwrap_or((told, ""));
    if about_silence.is_empty() != to.may_be_silent {
        return Ok(None);
    }
    chats::set_hint(tx, session.id, &hint(platform_hint, to.may_be_silent)).await?;
    Ok(Some(notice(if to.may_be_silent { silence::HINT } else { silence::REVOKED })))
}

/// The platform's own hint is one line.
fn hint(platform_hint: &str, allow_silence: bool) -> String {
    if allow_silence {
        format!("{platform_hint}\n{}", silence::HINT)
    } else {
        platform_hint.to_owned()
    }
}
