//! Sessions: opening, finding and deleting them.

mod context;
mod excerpt;
mod messages;
mod snapshots;

use std::sync::Arc;

pub(crate) use context::{Context, Contexts};
pub use excerpt::{Excerpt, Stretch};
pub use messages::{Appended, AppendedMessage, AppendedRole, StoredMessage, Transcripts};

use serde::Deserialize;
pub use snapshots::{SnapshotView, Snapshots};
use soulkeep_core::ids::SessionId;
use soulkeep_core::names::{PersonId, Slug};
use soulkeep_core::text::digest;
use soulkeep_store::Db;
use soulkeep_store::bots::Bot;
pub use soulkeep_store::hidden::Hidden;
pub use soulkeep_store::messages::Role;
use soulkeep_store::sessions::{self, FoundSession, SessionLookup};
pub use soulkeep_store::sessions::{Session, SessionKind};
use soulkeep_store::{StoreError, jobs};
use utoipa::{IntoParams, ToSchema};

use crate::access::Keys;
use crate::access::{Caller, Need};
use crate::batch::Batches;
pub use crate::conversation::Conversation;
use crate::error::despite_deadlocks;
use crate::page::{Page, Paging};
use crate::search::{Recalled, Search};
use crate::{Code, Error, Result};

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

#[derive(Debug)]
pub struct SessionView {
    pub session: Session,
    /// What a compaction would refresh: paths, `limits`, `personality`, `tools`, or `guidance` for the bot's name and settings.
    pub stale: Vec<String>,
}

pub struct Sessions {
    pub(crate) db: Db,
    pub(crate) keys: Arc<Keys>,
    pub(crate) snapshots: Arc<Snapshots>,
    pub(crate) contexts: Arc<Contexts>,
    pub(crate) search: Arc<Search>,
    pub(crate) lookups: Lookups,
}

impl Sessions {
    /// For a request to a session, which is read along with the key. Whether the caller may see it
    /// is still for [`Caller::enter`] to say.
    pub async fn authenticate_in(
        &self,
        secret: &str,
        session: SessionId,
    ) -> Result<(Caller, Option<Conversation>)> {
        let digest = digest(secret);
        match self.lookups.submit((session, Some(digest.clone()))).await?? {
            Some(FoundSession { session, bot, key }) => {
                Ok((self.keys.vet(key, &digest)?, Some(Conversation { bot, session })))
            }
            None => Ok((self.keys.holder_of(&digest).await?, None)),
        }
    }

    /// The session with this id, if `caller` may do `need` with it.
    pub async fn get(&self, caller: &Caller, id: SessionId, need: Need) -> Result<Conversation> {
        caller.enter(self.by_id(id).await?, need)
    }

    pub(crate) async fn by_id(&self, id: SessionId) -> Result<Conversation> {
        let FoundSession { session, bot, .. } =
            self.lookups.submit((id, None)).await??.ok_or_else(no_session)?;
        Ok(Conversation { bot, session })
    }

    pub async fn open(&self, caller: &Caller, bot: &Bot, new: NewSession) -> Result<SessionView> {
        caller.check_speaker(new.person.as_ref())?;
        let setup = self.snapshots.checked_setup(bot, new).await?;
        let snapshot = self.snapshots.fresh(bot, &setup).await?;
        let session =
            sessions::open(&self.db, bot.id, Some(caller.key().id), &setup, &snapshot).await?;
        Ok(SessionView { session, stale: Vec::new() })
    }

    pub async fn view(&self, conversation: Conversation) -> Result<SessionView> {
        self.snapshots
            .with_staleness(&conversation.bot, vec![conversation.session])
            .await?
            .pop()
            .ok_or_else(no_session)
    }

    pub async fn list(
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
        paging.page(self.snapshots.with_staleness(bot, sessions).await?, |view| view.session.id)
    }

    /// What a turn with this `text` would get, for a client that calls its own model.
    pub async fn recall(&self, conversation: &Conversation, text: &str) -> Result<Recalled> {
        let context = self.contexts.get(&conversation.session).await?;
        self.search.try_recall(context.asking(conversation, text)).await
    }

    /// Erases the session with its messages and summaries, and stops its work. Its commits stay.
    pub async fn delete(&self, session: &Session) -> Result<()> {
        despite_deadlocks(|| async {
            let mut tx = self.search.unindex(session).await?;
            sessions::lock(&mut tx, session.id).await?.ok_or_else(no_session)?;
            jobs::clear_lane(&mut tx, session.id.uuid()).await?;
            sessions::delete(&mut tx, session.id).await?;
            self.contexts.forget(session.id);
            Ok(tx.commit().await?)
        })
        .await
    }
}

type Lookups = Batches<SessionLookup, Result<Option<FoundSession>, StoreError>>;

/// Requests that come together share the statement that reads their sessions.
pub(crate) fn lookups(db: Db) -> Lookups {
    Batches::new(db, |db, all| async move { Ok(sessions::look_up(&db, &all).await?) })
}

fn no_session() -> Error {
    Error::not_found(Code::SessionNotFound)
}
