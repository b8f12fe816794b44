//! One run: a scope's new history goes in, and one commit comes out with the cursor's move.

use std::collections::BTreeSet;

use chrono::Utc;
use soulkeep_core::access::{Activity, Audience, Rights, Scope};
use soulkeep_core::history::{ActorKind, Cause, Revision};
use soulkeep_core::text::{estimate_tokens, excerpt};
use soulkeep_core::titles;
use soulkeep_core::transcript::Usage;
use soulkeep_core::{compaction, dream, tools};
use soulkeep_store::bots::{self, Bot};
use soulkeep_store::dreams::{self, Dream, DreamStatus};
use soulkeep_store::jobs::{Job, Work};
use soulkeep_store::proposals;
use soulkeep_store::sessions::{SessionKind, Setup};
use soulkeep_store::summaries::{self, Cursor, Summary};
use uuid::Uuid;

use super::Dreams;
use super::task::DreamTask;
use super::working_copy::{Edits, WorkingCopy};
use crate::gateway::Purpose;
use crate::memory::{Look, retrying};
use crate::{Code, Error, Result, lookup};

const LOGGED_STEPS: usize = 30;

pub fn new_run(scope: &Scope) -> Dream {
    Dream {
        id: Uuid::now_v7(),
        scope: scope.clone(),
        status: DreamStatus::Done,
        summaries: 0,
        steps: 0,
        usage: Usage::default(),
        commit: None,
        proposals: Vec::new(),
        waiting_proposals: 0,
        accepted_proposals: 0,
        reverted_by: None,
        sessions: Vec::new(),
        note: None,
        error: None,
        started_at: Utc::now(),
        finished_at: Utc::now(),
    }
}

pub fn purpose(job: &Job) -> Purpose {
    Purpose::Dream { requested: job.work == Work::Dream { requested: true } }
}

struct Run<'a> {
    dreams: &'a Dreams,
    job: &'a Job,
    bot: &'a Bot,
    cursor: &'a Cursor,
    record: Dream,
}

impl Dreams {
    /// Says whether the run succeeded and left more to read.
    pub(super) async fn dream_scope(&self, job: &Job, bot: &Bot, cursor: &Cursor) -> Result<bool> {
        let waiting = summaries::undreamed(&self.db, bot.id, &cursor.scope).await?;
        if waiting.is_empty() {
            // Their sessions were deleted.
            let mut tx = self.queue.hold_alone(job).await?;
            summaries::advance(&mut tx, cursor, cursor.written, &[]).await?;
            return Ok(tx.commit().await.map(|()| false)?);
        }
        let mut run = Run { dreams: self, job, bot, cursor, record: new_run(&cursor.scope) };
        match run.attempt(&waiting).await {
            Ok(upto) => Ok(upto < cursor.written),
            Err(error) if error.interrupts() => Err(error),
            Err(error) => {
                tracing::warn!(code = error.code.as_str(), "a Dream failed");
                self.metrics.failed("dream", error.code.as_str());
                let mut tx = self.queue.hold_alone(job).await?;
                let failed = Dream {
                    status: DreamStatus::Failed,
                    error: Some(error.to_failure()),
                    ..run.record
                };
                dreams::insert(&mut tx, job, &failed).await?;
                let cursor = Cursor { failures: cursor.failures + 1, ..cursor.clone() };
                summaries::put_off_cursor(
                    &mut *tx,
                    &cursor,
                    Some(Utc::now() + dream::back_off(&bot.settings, cursor.failures)),
                )
                .await?;
                Ok(tx.commit().await.map(|()| false)?)
            }
        }
    }
}

impl Run<'_> {
    /// Returns where the cursor now stands.
    async fn attempt(&mut self, waiting: &[Summary]) -> Result<i64> {
        let Self { dreams, cursor, .. } = *self;
        let scopes = bots::memory_scope_history(&dreams.db, self.bot.id).await?;
        let is_private = |summary: &Summary| scopes.was_personal(summary.since);
        let waiting =
            waiting.chunk_by(|a, b| is_private(a) == is_private(b)).next().unwrap_or(waiting);
        let bot = &self.bot_for(waiting).await?;
        let model = &dreams.gateway.choose(bot, purpose(self.job), cursor.scope.person())?;
        let mut room = dream::history_budget(model.window(), cursor.failures);
        let fitting = waiting.iter().map_while(|summary| {
            room = room.checked_sub(estimate_tokens(&summary.text))?;
            Some(())
        });
        let read = &waiting[..fitting.count().max(1)];
        self.record.summaries = read.len() as i32;
        let sessions = BTreeSet::from_iter(read.iter().filter_map(|summary| summary.session_id));
        self.record.sessions = sessions.into_iter().map(Into::into).collect();

        let audience = cursor.scope.audience();
        let rights = Rights::new(audience.clone(), Activity::Dream, &bot.settings);
        if !dream::covers(&bot.settings, &audience) {
            // A visitor's words from before the scope changed have nowhere to go.
            let (mut tx, upto) = (dreams.queue.hold_alone(self.job).await?, last_position(waiting));
            summaries::advance(&mut tx, cursor, upto, &[]).await?;
            return Ok(tx.commit().await.map(|()| upto)?);
        }
        let kind =
            if audience == Audience::Group { SessionKind::Group } else { SessionKind::Direct };
        let setup = Setup { kind, person: rights.person().cloned(), ..Setup::default() };
        let outside_tools = dreams.mcp_servers.tools(bot).await?;
        if !model.takes_tools() {
            let detail = "a Dream needs a model that takes tools; name one in the setting dream_model. The history is kept for it";
            return Err(Error::new(Code::NoModel, detail));
        }
        let mut view = dreams.memory.read(bot, rights.selection(), Look::Selected).await?;
        // The bot's own model may take no tools, and then has other guidance.
        let mut dreamer = bot.clone();
        if !dreams.models.takes_tools(bot) {
            dreamer.model.clone_from(&bot.settings.dream_model);
        }
        let snapshot = dreams
            .snapshots
            .assemble(&mut view, &dreamer, &setup, Vec::new(), outside_tools)
            .await?;
        let (base_seq, tree) = (view.resolve(&Revision::HEAD).await?.seq, view.tree);
        let mut tool_context =
            dreams.tools.context(bot, rights.clone(), snapshot.shown.clone(), view.screening, None);
        tool_context.page_chars = tools::page_chars(model.window());
        let cause = Cause::by(ActorKind::Dream, bot.name.as_str());
        let mut copy = WorkingCopy {
            dreams,
            bot,
            scope: &cursor.scope,
            rights,
            cause,
            tool_context,
            tree,
            edits: Edits::default(),
        };

        // Only a caller's summary can be this long.
        let entry = |summary: &Summary| {
            (
                bot.settings.time_zone.local(summary.time),
                compaction::piece(&summary.text, model.window() / 2).0.to_owned(),
            )
        };
        let files = copy.call("list_files", "{}").await?.text;
        let task = dream::task(&copy.rights, &files, &read.iter().map(entry).collect::<Vec<_>>());
        DreamTask::new(model, &mut copy, &mut self.record, cursor, snapshot, task).run().await?;
        copy.check_all_saved()?;
        retrying(|| self.store(&copy, base_seq, read)).await
    }

    /// The bot as it is now, in the scope that held when the words of `read` were said.
    async fn bot_for(&self, read: &[Summary]) -> Result<Bot> {
        let bot = lookup::bot(&self.dreams.db, self.bot.id).await?;
        let scopes = bots::memory_scope_history(&self.dreams.db, bot.id).await?;
        let since = read.iter().map(|summary| summary.since).min().unwrap_or_default();
        Ok(Bot { settings: scopes.settings_for(since, &bot.settings), ..bot })
    }

    /// The commit, the proposals, the record and the cursor's move are one transaction.
    async fn store(&self, copy: &WorkingCopy<'_>, base_seq: i64, read: &[Summary]) -> Result<i64> {
        let Edits { log, proposals, .. } = &copy.edits;
        let mut locked =
            self.dreams.memory.lock(self.bot, copy.rights.selection(), Look::Selected).await?;
        let changes = locked.replay(copy.patches(), base_seq).await?;
        // Settings may have changed since the tools judged these changes.
        let settings = self.bot_for(read).await?.settings;
        let rights = Rights::new(self.cursor.scope.audience(), Activity::Dream, &settings);
        let log: Vec<String> =
            log.iter().take(LOGGED_STEPS).map(|line| format!("- {}", excerpt(line, 120))).collect();
        let message = format!("{}\n\n{}", titles::of_dream(&changes), log.join("\n"));
        let staged = locked.stage(changes, copy.cause.clone(), message, Some(&rights)).await?;

        let mut tx = self.dreams.queue.hold_alone(self.job).await?;
        let commit = staged.store(&mut tx).await?;
        let upto = last_position(read);
        if !summaries::advance(&mut tx, self.cursor, upto, read).await? {
            return Err(Error::new(
                Code::HistoryErased,
                "a session that this run had read was deleted meanwhile, so nothing was saved",
            ));
        }
        for proposal in proposals {
            proposals::insert(&mut tx, proposal).await?;
        }
        let proposals = proposals.iter().map(|proposal| proposal.id).collect();
        dreams::insert(&mut tx, self.job, &Dream { commit, proposals, ..self.record.clone() })
            .await?;
        tx.commit().await?;
        locked.publish(staged).await;
        Ok(upto)
    }
}

fn last_position(summaries: &[Summary]) -> i64 {
    summaries.last().map_or(0, |summary| summary.position)
}
