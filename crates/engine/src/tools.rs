//! Running the bot's tools: the rules are in `core`, and this adds the lock and the transaction.

use serde::Serialize;
use soulkeep_core::access::{Activity, Rights};
use soulkeep_core::history::{ActorKind, Cause, ObjectId};
use soulkeep_core::limits::Limits;
use soulkeep_core::scan::Screening;
use soulkeep_core::tools::{BadCall, Call, Outcome, Reads, Request, Workspace};
use soulkeep_core::tree::{RootLimits, Tree};
use soulkeep_store::bots::Bot;
use soulkeep_store::proposals::{self, NewProposal};
use soulkeep_store::{Tx, messages, screening, sessions};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::keys::Caller;
use crate::mcp::is_outside;
use crate::memory::{Desk, Proposed, Staged, blocking, retrying};
use crate::search::Searcher;
use crate::sessions::Conversation;
use crate::{Engine, Error, Kind, Result};

pub(crate) const TOO_MANY_PROPOSALS: &str =
    "this change needs an admin's review, and too many are already waiting.";

#[derive(Debug, Serialize, ToSchema)]
pub struct ToolAnswer {
    /// False for a refusal.
    pub ok: bool,
    /// What the model would be told.
    pub result: String,
    pub commit: Option<ObjectId>,
    /// Set when the change waits for an admin.
    pub proposal: Option<Uuid>,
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
    effect: Effect,
}

enum Effect {
    None,
    Commit(Box<(Desk, Staged)>),
    Propose(Box<NewProposal>),
    AlreadyProposed(Uuid),
}

impl Conversation {
    pub(crate) fn rights(&self, activity: Activity) -> Rights {
        Rights::new(self.session.setup.audience(), activity, &self.bot.settings)
    }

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
        let call = Request::parse(name, arguments);
        let Conversation { bot, session } = conversation;
        if let Err(unknown @ BadCall::UnknownTool(_)) = &call {
            // An MCP server that is attached to its own bot must not call itself for ever.
            if !session.is_mcp()
                && is_outside(&self.epoch(session, session.epoch).await?.snapshot, name)
            {
                let Outcome { ok, text, .. } = self.call_outside(bot, name, arguments).await?;
                return Ok(ToolAnswer { ok, result: text, commit: None, proposal: None });
            }
            return Err(Error::new(Kind::NotFound, "tool_not_found", unknown.to_string()));
        }
        let session = conversation.session.id;
        let message_id = messages::last_from_user(&self.db, session).await?;
        let mut cause = Cause { message_id, ..conversation.bot_cause() };
        match conversation.session.is_mcp() {
            true => cause.actor = caller.cause().actor,
            false => cause.actor.name = format!("{} via {}", cause.actor.name, caller.key().name),
        }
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
            let proposal = decided.proposal();
            let outcome = decided.publish().await;
            Ok(ToolAnswer { ok: outcome.ok, result: outcome.text, commit, proposal })
        })
        .await
    }

    pub(crate) async fn decide(
        &self,
        user: &ToolUser<'_>,
        call: &Result<Request, BadCall>,
    ) -> Result<Decided> {
        let Conversation { bot, session } = user.conversation;
        let rights = user.conversation.rights(user.activity);
        let call = match call {
            Ok(Request::Files(call)) => call,
            Ok(Request::Search(arguments)) => {
                let seeker =
                    Searcher { rights: &rights, scope: &session.scope, turn: user.cause.turn_id };
                return self.search_tool(bot, &seeker, arguments).await.map(Decided::from);
            }
            Err(bad) => return Ok(Outcome::refusal(bad).into()),
        };
        let (needs, project) = (call.needs(&rights), &session.setup.project);
        let run = |mut reads: Reads, screening| {
            reads.extend(user.reads.clone());
            self.toolbox(bot, rights, reads, screening, project.clone()).for_call(call.clone())
        };
        let reads = sessions::reads(&self.db, session.id);
        if let (Some(name), Some(need)) = (project, call.project_need()) {
            let run = run(reads.await?, screening::load(&self.db, bot.id).await?);
            let files = self.project_files(bot, name, |_| need).await?;
            let mut outcome = blocking(move || run(&files.tree)).await?;
            outcome
                .text
                .extend(files.warnings.iter().map(|warning| format!("\n[{}]", warning.detail)));
            return Ok(outcome.into());
        }
        let (reads, desk) = tokio::join!(reads, self.desk(bot));
        let mut desk = desk?;
        let run = run(reads?, desk.screening.clone());
        desk.load(&needs).await?;
        let mut outcome = desk.ponder(run).await?;
        let effect = match outcome.edit.take() {
            None => Effect::None,
            Some(edit) if edit.needs_review => {
                match self.propose(bot.id, &mut desk.tree, edit, user.cause.clone()).await? {
                    Proposed::New(proposal) => Effect::Propose(proposal),
                    Proposed::AlreadyWaiting(id) => Effect::AlreadyProposed(id),
                    Proposed::TooMany => {
                        outcome = Outcome::refusal(TOO_MANY_PROPOSALS);
                        Effect::None
                    }
                }
            }
            Some(edit) => {
                let staged = desk.stage(edit.changes, user.cause.clone(), edit.message).await?;
                Effect::Commit(Box::new((desk, staged)))
            }
        };
        Ok(Decided { outcome, effect })
    }
}

/// All that tools consult besides the files, owned so that they can run off the async threads.
#[derive(Clone)]
pub(crate) struct ToolContext {
    rights: Rights,
    limits: Limits,
    capacity: RootLimits,
    pub reads: Reads,
    pub page_chars: usize,
    screening: Screening,
    instruction_cap: usize,
    project: Option<String>,
}

impl Engine {
    pub(crate) fn toolbox(
        &self,
        bot: &Bot,
        rights: Rights,
        reads: Reads,
        screening: Screening,
        project: Option<String>,
    ) -> ToolContext {
        ToolContext {
            rights,
            limits: bot.limits,
            capacity: self.roots.capacity,
            reads,
            page_chars: self.models.page_chars(bot),
            screening,
            instruction_cap: self.models.instruction_cap(bot),
            project,
        }
    }
}

impl ToolContext {
    pub fn for_call(self, call: Call) -> impl FnOnce(&Tree) -> Outcome + Send + 'static {
        move |tree| {
            let Self {
                ref rights,
                ref limits,
                capacity,
                ref reads,
                page_chars,
                ref screening,
                instruction_cap,
                ..
            } = self;
            call.run(&Workspace {
                tree,
                rights,
                limits,
                capacity,
                reads,
                page_chars,
                screening,
                instruction_cap,
                project: self.project.as_deref(),
            })
        }
    }
}

impl From<Outcome> for Decided {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, effect: Effect::None }
    }
}

impl Decided {
    /// Returns the commit, if the tool made one.
    pub async fn store(&self, tx: &mut Tx) -> Result<Option<ObjectId>> {
        match &self.effect {
            Effect::Commit(commit) => commit.1.store(tx).await,
            Effect::Propose(proposal) => {
                Ok(proposals::insert(tx, proposal).await.map(|()| None)?)
            }
            Effect::None | Effect::AlreadyProposed(_) => Ok(None),
        }
    }

    pub fn commit(&self) -> Option<ObjectId> {
        match &self.effect {
            Effect::Commit(commit) => commit.1.commit(),
            _ => None,
        }
    }

    pub fn proposal(&self) -> Option<Uuid> {
        match &self.effect {
            Effect::Propose(proposal) => Some(proposal.id),
            Effect::AlreadyProposed(id) => Some(*id),
            Effect::None | Effect::Commit(_) => None,
        }
    }

    pub async fn publish(self) -> Outcome {
        if let Effect::Commit(commit) = self.effect {
            let (mut desk, staged) = *commit;
            desk.publish(staged).await;
        }
        self.outcome
    }
}
