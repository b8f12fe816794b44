//! Running the bot's tools: the rules are in `core`, and this adds the lock and the transaction.

use serde::Serialize;
use soulkeep_core::access::{Activity, Rights};
use soulkeep_core::history::{ActorKind, Cause, ObjectId};
use soulkeep_core::tools::{BadCall, Call, Outcome, Reads, Workspace};
use soulkeep_store::{Tx, sessions};
use utoipa::ToSchema;

use crate::keys::Caller;
use crate::memory::{Desk, Staged, retrying};
use crate::sessions::Conversation;
use crate::{Engine, Error, Kind, Result};

#[derive(Debug, Serialize, ToSchema)]
pub struct ToolAnswer {
    /// False for a refusal.
    pub ok: bool,
    /// What the model would be told.
    pub result: String,
    pub commit: Option<ObjectId>,
}

/// Who is using the tools, and why.
pub(crate) struct ToolUser<'a> {
    pub conversation: &'a Conversation,
    pub activity: Activity,
    pub cause: Cause,
    /// What it has seen beyond what the session has.
    pub reads: &'a Reads,
}

/// A tool's decision, with the bot still locked. The caller stores it in a transaction of its
/// own, together with whatever records the call, and then publishes it.
pub(crate) struct Decided {
    pub outcome: Outcome,
    staged: Option<(Desk, Staged)>,
}

impl Conversation {
    pub(crate) fn bot_cause(&self) -> Cause {
        Cause {
            session_id: Some(self.session.id),
            ..Cause::by(ActorKind::Bot, self.bot.name.as_str())
        }
    }
}

impl Engine {
    /// For a client that calls its own model.
    pub async fn call_tool(
        &self,
        caller: &Caller,
        conversation: &Conversation,
        name: &str,
        arguments: &str,
    ) -> Result<ToolAnswer> {
        let call = Call::parse(name, arguments);
        if let Err(unknown @ BadCall::UnknownTool(_)) = &call {
            return Err(Error::new(Kind::NotFound, "tool_not_found", unknown.to_string()));
        }
        let session = conversation.session.id;
        let mut cause = conversation.bot_cause();
        cause.actor.name = format!("{} via {}", cause.actor.name, caller.key().name);
        let user = ToolUser {
            conversation,
            activity: Activity::Conversation,
            cause,
            reads: &Reads::default(),
        };
        retrying(|| async {
            let decided = self.decide(&user, &call).await?;
            let (mut tx, _) = self.lock_session(session).await?;
            let commit = decided.store(&mut tx).await?;
            sessions::note_reads(&mut tx, session, &decided.outcome.reads).await?;
            tx.commit().await?;
            let outcome = decided.publish().await;
            Ok(ToolAnswer { ok: outcome.ok, result: outcome.text, commit })
        })
        .await
    }

    pub(crate) async fn decide(
        &self,
        user: &ToolUser<'_>,
        call: &Result<Call, BadCall>,
    ) -> Result<Decided> {
        let call = match call {
            Ok(call) => call,
            Err(bad) => return Ok(Decided { outcome: Outcome::refusal(bad), staged: None }),
        };
        let Conversation { bot, session } = user.conversation;
        let rights = Rights::new(session.setup.audience(), user.activity, &bot.settings);
        let mut desk = self.desk(bot).await?;
        desk.load(&call.needs(&rights)).await?;
        let mut reads = sessions::reads(&self.db, session.id).await?;
        reads.extend(user.reads.clone());
        let mut outcome = call.run(&Workspace {
            tree: &desk.tree,
            rights: &rights,
            limits: &bot.limits,
            capacity: self.roots.capacity,
            reads: &reads,
            page_chars: self.models.page_chars(bot),
        });
        let staged = match outcome.edit.take() {
            Some(edit) if edit.needs_review => {
                outcome = Outcome::refusal("only an admin may make this change.");
                None
            }
            Some(edit) => desk.stage(edit.changes, user.cause.clone(), edit.message).await?,
            None => None,
        };
        Ok(Decided { outcome, staged: staged.map(|staged| (desk, staged)) })
    }
}

impl Decided {
    /// Returns the commit, if the tool made one.
    pub async fn store(&self, tx: &mut Tx) -> Result<Option<ObjectId>> {
        let Some((_, staged)) = &self.staged else { return Ok(None) };
        staged.store(tx).await.map(|()| Some(staged.id()))
    }

    pub async fn publish(self) -> Outcome {
        if let Some((mut desk, staged)) = self.staged {
            desk.publish(staged).await;
        }
        self.outcome
    }
}
