//! Making snapshots, showing them, and telling when one is out of date.

use std::collections::hash_map::{Entry, HashMap};

use serde::Serialize;
use soulkeep_core::access::{Activity, Rights};
use soulkeep_core::history::ObjectId;
use soulkeep_core::ids::SessionId;
use soulkeep_core::personality::Personalities;
use soulkeep_core::prompt::{self, Layer, PromptInput, Snapshot};
use soulkeep_core::tools::ProjectNeed;
use soulkeep_core::transcript::ToolDefinition;
use soulkeep_core::warning::Warning;
use soulkeep_store::bots::{self, Bot};
use soulkeep_store::epochs::{self, Epoch};
use soulkeep_store::sessions::{Session, Setup};
use soulkeep_store::summaries;
use utoipa::ToSchema;

use super::{Conversation, NewSession, SessionView};
use crate::memory::Desk;
use crate::{Engine, Error, Result};

#[derive(Debug, Serialize, ToSchema)]
pub struct SnapshotView {
    pub epoch: i32,
    /// Exactly what the model gets as its system prompt.
    pub system: String,
    pub tools: Vec<ToolDefinition>,
    pub hash: String,
    /// The memory commit that it was made from.
    pub commit: ObjectId,
    pub layers: Vec<Layer>,
    pub warnings: Vec<Warning>,
    /// What stands in for the messages that earlier compactions took out.
    pub summary: Option<String>,
}

impl SnapshotView {
    fn new(epoch: i32, snapshot: Snapshot, summary: Option<String>) -> Self {
        let hash = snapshot.hash();
        let Snapshot { system, tools, commit, layers, warnings, .. } = snapshot;
        Self { epoch, system, tools, hash, commit, layers, warnings, summary }
    }
}

impl Engine {
    pub async fn snapshot(&self, session: &Session, epoch: Option<i32>) -> Result<SnapshotView> {
        let epoch = self.epoch(session, epoch.unwrap_or(session.epoch)).await?;
        Ok(SnapshotView::new(epoch.number, epoch.snapshot, epoch.summary))
    }

    /// The snapshot that a new session would get.
    pub async fn preview_prompt(&self, bot: &Bot, new: NewSession) -> Result<SnapshotView> {
        Ok(SnapshotView::new(
            1,
            self.fresh_snapshot(bot, &self.checked_setup(bot, new).await?).await?,
            None,
        ))
    }

    /// The snapshot that compacting the session now would give it.
    pub async fn next_snapshot(
        &self,
        Conversation { bot, session }: &Conversation,
    ) -> Result<SnapshotView> {
        let snapshot = self.snapshot_for(bot, &session.setup, Some(session.id)).await?;
        Ok(SnapshotView::new(session.epoch + 1, snapshot, None))
    }

    pub(crate) async fn epoch(&self, session: &Session, number: i32) -> Result<Epoch> {
        epochs::get(&self.db, session.id, number).await?.ok_or_else(|| Error::not_found("epoch"))
    }

    pub(crate) async fn fresh_snapshot(&self, bot: &Bot, setup: &Setup) -> Result<Snapshot> {
        self.snapshot_for(bot, setup, None).await
    }

    /// A `session` that exists already carries its own summary, and needs no other of itself.
    pub(crate) async fn snapshot_for(
        &self,
        bot: &Bot,
        setup: &Setup,
        session: Option<SessionId>,
    ) -> Result<Snapshot> {
        let mut recent = match setup.scope() {
            Some(scope) => summaries::recent(&self.db, bot.id, &scope, session).await?,
            None => Vec::new(),
        };
        // What this session is shown ends up in summaries that are filed for everyone.
        if !recent.is_empty()
            && Rights::new(setup.audience(), Activity::Dream, &bot.settings).shares_unasked()
        {
            let scopes = bots::memory_scope_history(&self.db, bot.id).await?;
            recent.retain(|summary| !scopes.was_personal(summary.since));
        }
        let recent = recent.into_iter().map(|summary| summary.text).collect();
        let outside_tools = self.outside_tools(bot).await?;
        self.assemble(&mut self.desk(bot).await?, bot, setup, recent, outside_tools).await
    }

    pub(crate) async fn with_staleness(
        &self,
        bot: &Bot,
        sessions: Vec<Session>,
    ) -> Result<Vec<SessionView>> {
        let ids: Vec<_> = sessions.iter().map(|session| session.id).collect();
        let frozen = epochs::current(&self.db, &ids).await?;
        let outside_tools = self.outside_tools(bot).await?;
        let mut desk = self.desk(bot).await?;
        let (mut views, mut current) = (Vec::new(), HashMap::new());
        for session in sessions {
            // A session that was deleted meanwhile has no snapshot.
            let Some(frozen) = frozen.get(&session.id) else { continue };
            let current = match current.entry(Setup { chat: None, ..session.setup.clone() }) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(
                    self.assemble(
                        &mut desk,
                        bot,
                        &session.setup,
                        Vec::new(),
                        outside_tools.clone(),
                    )
                    .await?
                    .sources,
                ),
            };
            views.push(SessionView { stale: frozen.sources.changed_in(current), session });
        }
        Ok(views)
    }

    pub(crate) fn personalities<'a>(&'a self, bot: &'a Bot) -> Personalities<'a> {
        Personalities { of_bot: &bot.settings.personalities, configured: &self.personalities }
    }

    pub(crate) async fn assemble(
        &self,
        desk: &mut Desk,
        bot: &Bot,
        setup: &Setup,
        recent_history: Vec<String>,
        outside_tools: Vec<ToolDefinition>,
    ) -> Result<Snapshot> {
        let rights = Rights::new(setup.audience(), Activity::Conversation, &bot.settings);
        desk.load(&prompt::needs(&desk.tree, &rights)).await?;
        let project = match &setup.project {
            Some(name) => Some(
                self.project_files(bot, name, |project| {
                    ProjectNeed::Contents(prompt::project_needs(&project.overrides))
                })
                .await?,
            ),
            None => None,
        };
        let screening = desk.screening.clone();
        let personality = setup
            .personality
            .as_deref()
            .and_then(|name| self.personalities(bot).text(name))
            .map(str::to_owned);
        let (commit, instruction_cap) = (desk.head(), self.models.instruction_cap(bot));
        let window = self.models.window(bot);
        let (bot, setup) = (bot.clone(), setup.clone());
        desk.ponder(move |tree| {
            prompt::assemble(&PromptInput {
                bot_name: bot.name.as_str(),
                limits: &bot.limits,
                settings: &bot.settings,
                rights: &rights,
                commit,
                tree,
                project: project.as_ref(),
                screening: &screening,
                instruction_cap,
                window,
                recent_history: &recent_history,
                platform_hint: setup.platform_hint.as_deref(),
                outside_tools: &outside_tools,
                instructions: setup.instructions.as_deref(),
                personality: personality.as_deref(),
            })
        })
        .await
    }
}
