//! One run: a scope's new history goes in, and one commit comes out with the cursor's move.

use std::sync::Arc;

use chrono::Utc;
use soulkeep_core::access::{Activity, Audience, Operation, Rights, Scope, Verdict};
use soulkeep_core::history::{ActorKind, Cause, Revision};
use soulkeep_core::metadata::notice;
use soulkeep_core::text::{estimate_tokens, excerpt};
use soulkeep_core::transcript::{Message, ToolResult, Usage};
use soulkeep_core::{answer, compaction, dream, tools};
use soulkeep_models::{Model, Request};
use soulkeep_store::bots::{self, Bot};
use soulkeep_store::dreams::{self, Dream, DreamStatus};
use soulkeep_store::jobs::Job;
use soulkeep_store::proposals;
use soulkeep_store::sessions::{SessionKind, Setup};
use soulkeep_store::summaries::{self, Cursor, Summary};
use uuid::Uuid;

use super::workbench::{Work, WorkingCopy};
use crate::memory::retrying;
use crate::refusals::Prober;
use crate::{Engine, Error, Kind, Result};

const NOTE_CHARS: usize = 1_000;
const LOGGED_STEPS: usize = 30;
/// How often in a run refused text is looked for and left out.
const MAX_CLEANINGS: usize = 3;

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
        note: None,
        error: None,
        started_at: Utc::now(),
        finished_at: Utc::now(),
    }
}

struct Run<'a> {
    engine: &'a Engine,
    job: &'a Job,
    bot: &'a Bot,
    cursor: &'a Cursor,
    record: Dream,
}

impl Engine {
    /// Says whether the run succeeded and left more to read.
    pub(super) async fn dream_scope(&self, job: &Job, bot: &Bot, cursor: &Cursor) -> Result<bool> {
        let waiting = summaries::undreamed(&self.db, bot.id, &cursor.scope).await?;
        if waiting.is_empty() {
            // Their sessions were deleted.
            let mut tx = self.hold_alone(job).await?;
            summaries::advance(&mut tx, cursor, cursor.written, &[]).await?;
            return Ok(tx.commit().await.map(|()| false)?);
        }
        let mut run = Run { engine: self, job, bot, cursor, record: new_run(&cursor.scope) };
        match run.attempt(&waiting).await {
            Ok(upto) => Ok(upto < cursor.written),
            Err(error) if error.interrupts() => Err(error),
            Err(error) => {
                tracing::warn!(code = error.code, "a Dream failed");
                self.metrics.failed("dream", &error.code);
                let mut tx = self.hold_alone(job).await?;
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
        let Self { engine, cursor, .. } = *self;
        let scopes = bots::memory_scope_history(&engine.db, self.bot.id).await?;
        let is_private = |summary: &Summary| scopes.was_personal(summary.since);
        let waiting =
            waiting.chunk_by(|a, b| is_private(a) == is_private(b)).next().unwrap_or(waiting);
        let bot = &self.bot_for(waiting).await?;
        let model = engine.models.for_dreams(bot)?;
        engine.check_budget(bot).await?;
        let mut room = dream::history_budget(model.window(), cursor.failures);
        let fitting = waiting.iter().map_while(|summary| {
            room = room.checked_sub(estimate_tokens(&summary.text))?;
            Some(())
        });
        let read = &waiting[..fitting.count().max(1)];
        self.record.summaries = read.len() as i32;

        let audience = cursor.scope.audience();
        let rights = Rights::new(audience.clone(), Activity::Dream, &bot.settings);
        if !dream::covers(&bot.settings, &audience) {
            // A visitor's words from before the scope changed have nowhere to go.
            let (mut tx, upto) = (engine.hold_alone(self.job).await?, last_position(waiting));
            summaries::advance(&mut tx, cursor, upto, &[]).await?;
            return Ok(tx.commit().await.map(|()| upto)?);
        }
        let kind =
            if audience == Audience::Group { SessionKind::Group } else { SessionKind::Direct };
        let setup = Setup { kind, person: rights.person().cloned(), ..Setup::default() };
        let outside_tools = engine.outside_tools(bot).await?;
        let mut desk = engine.desk(bot).await?;
        let snapshot = engine.assemble(&mut desk, bot, &setup, Vec::new(), outside_tools).await?;
        let (base_seq, tree) = (desk.resolve(&Revision::HEAD).await?.seq, desk.tree.clone());
        let mut toolbox =
            engine.toolbox(bot, rights.clone(), snapshot.shown, desk.screening.clone(), None);
        drop(desk);
        toolbox.page_chars = tools::page_chars(model.window());
        let cause = Cause::by(ActorKind::Dream, bot.name.as_str());
        let mut bench = WorkingCopy {
            engine,
            bot,
            scope: &cursor.scope,
            rights,
            cause,
            toolbox,
            tree,
            work: Work::default(),
        };

        // Only a caller's summary can be this long.
        let entry = |summary: &Summary| {
            (
                bot.settings.time_zone.local(summary.time),
                compaction::piece(&summary.text, model.window() / 2).0.to_owned(),
            )
        };
        let files = bench.call("list_files", "{}").await?.text;
        let task = dream::task(&bench.rights, &files, &read.iter().map(entry).collect::<Vec<_>>());
        self.converse(model, &mut bench, (snapshot.system, snapshot.stable_bytes), task).await?;
        retrying(|| self.store(&bench, base_seq, read)).await
    }

    /// The bot as it is now, in the scope that held when the words of `read` were said.
    async fn bot_for(&self, read: &[Summary]) -> Result<Bot> {
        let bot = self.engine.bot_by_id(self.bot.id).await?;
        let scopes = bots::memory_scope_history(&self.engine.db, bot.id).await?;
        let since = read.iter().map(|summary| summary.since).min().unwrap_or_default();
        Ok(Bot { settings: scopes.settings_for(since, &bot.settings), ..bot })
    }

    async fn converse(
        &mut self,
        model: &Model,
        bench: &mut WorkingCopy<'_>,
        (mut system, stable_bytes): (String, usize),
        task: Message,
    ) -> Result<()> {
        let (settings, cache_key) = (&self.bot.settings, self.record.id.to_string());
        let (definitions, mut messages) = (tools::definitions(), vec![Arc::new(task)]);
        let (mut last, mut cleanings) = (false, 0);
        loop {
            self.engine.yield_to_turns(self.job).await?;
            let request = Request {
                system: &system,
                stable_bytes,
                tools: &definitions,
                messages: &messages,
                cache_key: &cache_key,
            };
            self.record.steps += 1;
            let completion = match model.complete(&request, &mut |_| {}).await {
                Err(error)
                    if cleanings < MAX_CLEANINGS && error.blames_request(self.cursor.failures) =>
                {
                    let mut prober = Prober::new(self.engine, self.bot, model);
                    if !prober.clean_request(&mut system, &mut messages).await? {
                        return Err(error.into());
                    }
                    cleanings += 1;
                    continue;
                }
                result => result?,
            };
            self.record.usage += completion.usage;
            self.engine.charge(self.bot, completion.usage).await?;
            let calls = completion.reply.calls.clone();
            if completion.cut_short {
                return Err(Error::new(
                    Kind::ModelFailed,
                    "model_failed",
                    "the model reached its output limit; raise max_output",
                ));
            }
            if calls.is_empty() && !completion.answer.has_call_markup {
                self.record.note = Some(excerpt(&completion.answer.text, NOTE_CHARS))
                    .filter(|note| !note.is_empty());
                return Ok(());
            }
            let steps_left = i64::from(settings.dream_max_steps) - i64::from(self.record.steps);
            let tokens_left = i64::from(settings.dream_max_tokens)
                - self.record.usage.input_tokens
                - self.record.usage.output_tokens;
            if last || steps_left <= 0 || tokens_left <= 0 {
                let detail = "the model was still calling tools when the run reached its bound; raise dream_max_steps or dream_max_tokens";
                return Err(Error::new(Kind::ModelFailed, "dream_too_long", detail));
            }
            last = steps_left == 1 || tokens_left <= completion.usage.input_tokens;
            messages.push(Arc::new(Message::Assistant(completion.reply)));
            if calls.is_empty() {
                messages.push(Arc::new(answer::call_as_text()));
            }
            for (n, call) in (1..).zip(&calls) {
                let mut outcome = bench.call(&call.name, &call.arguments).await?;
                if last && n == calls.len() {
                    outcome.text += &format!(
                        "\n{}",
                        notice("No more tool calls are possible. Say what you did.")
                    );
                }
                messages.push(Arc::new(Message::Tool(ToolResult {
                    call_id: call.id.clone(),
                    text: outcome.text,
                    is_error: !outcome.ok,
                })));
            }
        }
    }

    /// The commit, the proposals, the record and the cursor's move are one transaction.
    async fn store(&self, bench: &WorkingCopy<'_>, base_seq: i64, read: &[Summary]) -> Result<i64> {
        let Work { log, proposals, .. } = &bench.work;
        let mut desk = self.engine.desk(self.bot).await?;
        let changes = desk.replay(bench.steps(), base_seq).await?;
        // Files may have been renamed, and settings changed, since the tools judged these changes.
        let settings = self.bot_for(read).await?.settings;
        let rights = Rights::new(self.cursor.scope.audience(), Activity::Dream, &settings);
        if changes.iter().any(|it| rights.decide(Operation::Write, &it.path) != Verdict::Allow) {
            let detail = "a file was moved or a setting changed meanwhile, so that this run may no longer make its changes; nothing was saved, and the next run starts over";
            return Err(Error::new(Kind::Conflict, "rights_changed", detail));
        }
        let log: Vec<String> =
            log.iter().take(LOGGED_STEPS).map(|line| format!("- {}", excerpt(line, 120))).collect();
        let message = format!("Dream: tidy the memory\n\n{}", log.join("\n"));
        let staged = desk.stage(changes, bench.cause.clone(), message).await?;

        let mut tx = self.engine.hold_alone(self.job).await?;
        let commit = staged.store(&mut tx).await?;
        let upto = last_position(read);
        if !summaries::advance(&mut tx, self.cursor, upto, read).await? {
            return Err(Error::new(
                Kind::Conflict,
                "history_erased",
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
        desk.publish(staged).await;
        Ok(upto)
    }
}

fn last_position(summaries: &[Summary]) -> i64 {
    summaries.last().map_or(0, |summary| summary.position)
}
