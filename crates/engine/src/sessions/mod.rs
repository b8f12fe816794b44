//! Sessions: opening, finding and deleting them.

mod context;
mod excerpt;
mod messages;
mod snapshots;

pub(crate) use context::Context;
pub use excerpt::{Excerpt, Stretch};
pub use messages::{Appended, AppendedMessage, AppendedRole, StoredMessage};
pub(crate) use messages::{check_size, user_message};
use serde::{Deserialize, Serialize};
pub use snapshots::SnapshotView;
use soulkeep_core::ids::SessionId;
use soulkeep_core::names::{PersonId, Slug};
use soulkeep_store::bots::Bot;
pub use soulkeep_store::messages::Role;
use soulkeep_store::sessions::{self, FoundSession, Setup};
pub use soulkeep_store::sessions::{Session, SessionKind};
use soulkeep_store::{Tx, jobs};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::error::despite_deadlocks;
use crate::keys::{Caller, Need};
use crate::page::{Page, Paging};
use crate::{Engine, Error, Result};

#[derive(Debug, Default, Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct NewSession {
    #[param(inline)]
    pub kind: Option<SessionKind>,
    /// Whom a direct session is with. Without one, it is anonymous.
    #[param(value_type = Option<String>)]
    pub person: Option<PersonId>,
    /// The name of a registered project.
    #[param(value_type = Option<String>)]
    pub project: Option<Slug>,
    pub personality: Option<String>,
    /// The caller's instructions, which go into the prompt.
    pub instructions: Option<String>,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SessionFilter {
    /// Only this person's direct sessions.
    #[param(value_type = Option<String>)]
    pub person: Option<PersonId>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SessionView {
    #[serde(flatten)]
    pub session: Session,
    /// What a compaction would refresh: paths, `limits`, `personality`, `tools`, or `guidance` for the bot's name and settings.
    pub stale: Vec<String>,
}

/// A session and the bot that it belongs to.
#[derive(Debug, Clone)]
pub struct Conversation {
    pub bot: Bot,
    pub session: Session,
}

impl Engine {
    pub(crate) async fn checked_setup(&self, bot: &Bot, new: NewSession) -> Result<Setup> {
        let kind = new.kind.unwrap_or_default();
        if kind == SessionKind::Group && new.person.is_some() {
            return Err(Error::invalid(
                "a group session has no person; name the speaker of each turn instead",
            ));
        }
        if let Some(instructions) = &new.instructions {
            check_size("instructions", instructions)?;
            if instructions.contains('\0') {
                return Err(Error::invalid("instructions must not hold a NUL character"));
            }
        }
        if let Some(name) = &new.project
            && self.project_of(bot, name.as_str()).await?.is_none()
        {
            return Err(Error::invalid(format!(
                "there is no project {name} for this bot; an admin registers one with POST /v1/projects"
            )));
        }
        let personality = new
            .personality
            .map(|name| self.personalities(bot).choose(&name))
            .transpose()?
            .flatten();
        Ok(Setup {
            kind,
            person: new.person,
            instructions: new.instructions,
            project: new.project.map(|name| name.to_string()),
            personality,
            chat: (kind == SessionKind::Group).then(Uuid::now_v7),
            ..Setup::default()
        })
    }

    /// The session with this id, if `caller` may do `need` with it.
    pub async fn conversation(
        &self,
        caller: &Caller,
        id: SessionId,
        need: Need,
    ) -> Result<Conversation> {
        caller.enter(self.conversation_by_id(id).await?, need)
    }

    pub(crate) async fn conversation_by_id(&self, id: SessionId) -> Result<Conversation> {
        let FoundSession { session, bot, .. } =
            self.statements.visit.submit((id, None)).await??.ok_or_else(no_session)?;
        Ok(Conversation { bot, session })
    }

    pub async fn open_session(
        &self,
        caller: &Caller,
        bot: &Bot,
        new: NewSession,
    ) -> Result<SessionView> {
        caller.check_speaker(new.person.as_ref())?;
        let setup = self.checked_setup(bot, new).await?;
        let snapshot = self.fresh_snapshot(bot, &setup).await?;
        let session =
            sessions::open(&self.db, bot.id, Some(caller.key().id), &setup, &snapshot).await?;
        Ok(SessionView { session, stale: Vec::new() })
    }

    pub async fn view_session(&self, conversation: Conversation) -> Result<SessionView> {
        self.with_staleness(&conversation.bot, vec![conversation.session])
            .await?
            .pop()
            .ok_or_else(no_session)
    }

    pub async fn list_sessions(
        &self,
        caller: &Caller,
        bot: &Bot,
        filter: &SessionFilter,
        paging: &Paging,
    ) -> Result<Page<SessionView>> {
        let (key, before, rows) = (caller.confined_to(), paging.position()?, paging.rows()?);
        let sessions = match &filter.person {
            Some(person) => {
                sessions::list_with(&self.db, bot.id, person, key, before, rows).await?
            }
            None => sessions::list(&self.db, bot.id, key, before, rows).await?,
        };
        paging.page(self.with_staleness(bot, sessions).await?, |view| view.session.id)
    }

    /// Erases the session with its messages and summaries, and stops its work. Its commits stay.
    pub async fn delete_session(&self, session: &Session) -> Result<()> {
        despite_deadlocks(|| async {
            let mut tx = self.unindex(session).await?;
            sessions::lock(&mut tx, session.id).await?.ok_or_else(no_session)?;
            jobs::clear_lane(&mut tx, session.id.uuid()).await?;
            sessions::delete(&mut tx, session.id).await?;
            self.contexts.remove(&session.id);
            Ok(tx.commit().await?)
        })
        .await
    }

    /// Begins a transaction in which nothing else happens to the session.
    pub(crate) async fn lock_session(&self, id: SessionId) -> Result<(Tx, Session)> {
        let mut tx = self.db.begin().await?;
        let session = sessions::lock(&mut tx, id).await?.ok_or_else(no_session)?;
        Ok((tx, session))
    }
}

fn no_session() -> Error {
    Error::not_found("session")
}
