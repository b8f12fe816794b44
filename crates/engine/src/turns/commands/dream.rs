//! `/dream`, `/dream-log` and `/dream-restore`.

use soulkeep_core::access::Activity;
use soulkeep_core::commands::DreamCommand;
use soulkeep_core::history::{ActorKind, Cause};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::phrases;
use soulkeep_core::text::{grouped, head};
use soulkeep_store::bots::Bot;
use soulkeep_store::dreams::{self, Dream, DreamStatus};
use soulkeep_store::jobs::Job;
use soulkeep_store::turns::Turn;

use super::Commands;
use crate::conversation::Conversation;
use crate::memory::retrying;
use crate::{Kind, Result};

const RUNS_LISTED: i64 = 10;
const DIFF_CHARS: usize = 3_000;

impl Commands {
    pub(super) async fn dream(
        &self,
        job: &Job,
        conversation: &Conversation,
        turn: Turn,
        command: DreamCommand,
    ) -> Result<()> {
        let Conversation { bot, session } = conversation;
        let language = bot.settings.language;
        if !session.setup.person.as_ref().is_some_and(|person| person.is_owner()) {
            return self.answer(job, turn, phrases::OWNER_ONLY.say(language).to_owned()).await;
        }
        let find = async |name: &Option<String>, standing: bool| {
            dreams::by_commit(
                &self.db,
                bot.id,
                &name.as_deref().unwrap_or_default().to_lowercase(),
                standing,
            )
            .await
        };
        let reply = match &command {
            DreamCommand::Run => {
                // A command never becomes a message, so that id is free, and the same on each attempt.
                let runs = self.dreams.request_once(bot, turn.message_id.uuid()).await?.runs;
                Some(
                    listing(bot, &runs)
                        .unwrap_or_else(|| phrases::NOTHING_TO_DREAM.say(language).to_owned()),
                )
            }
            DreamCommand::Log(name) => {
                let shown = find(name, false).await?;
                let runs = match name {
                    None => dreams::list(&self.db, bot.id, None, RUNS_LISTED).await?,
                    Some(_) => Vec::from_iter(shown.clone()),
                };
                let diff = self.visible_diff(conversation, shown).await?;
                listing(bot, &runs).map(|listing| listing + &diff)
            }
            DreamCommand::Restore(name) => match find(name, true).await? {
                Some(run) => match self.restore(job, conversation, &turn, &run).await {
                    Err(error) if error.kind() == Kind::Conflict && !error.interrupts() => {
                        Some(phrases::DREAM_CONFLICTS.say(language).to_owned())
                    }
                    restored => return restored,
                },
                None => None,
            },
        };
        let reply = reply.unwrap_or_else(|| phrases::NO_SUCH_DREAM.say(language).to_owned());
        self.answer(job, turn, reply).await
    }

    /// Undoes `run`, and ends `turn` in the same transaction.
    async fn restore(
        &self,
        job: &Job,
        Conversation { bot, session }: &Conversation,
        turn: &Turn,
        run: &Dream,
    ) -> Result<()> {
        let cause = Cause {
            session_id: Some(session.id),
            turn_id: Some(turn.id),
            ..Cause::by(ActorKind::Api, "owner")
        };
        let commit = Vec::from_iter(run.commit.map(|commit| commit.short()));
        let reply = phrases::DREAM_RESTORED.fill(bot.settings.language, &commit);
        retrying(|| async {
            let undo = self.dreams.stage_undo(bot, run, cause.clone()).await?;
            let (mut tx, _) = self.queue.hold(job).await?;
            undo.store(&mut tx).await?;
            let publishing = async { drop(undo.publish().await) };
            self.conclude_then(tx, job, turn.clone(), reply.clone(), publishing).await
        })
        .await
    }

    /// Not even the owner's chat shows another person's private files.
    async fn visible_diff(
        &self,
        conversation: &Conversation,
        run: Option<Dream>,
    ) -> Result<String> {
        let Some(commit) = run.and_then(|run| run.commit) else { return Ok(String::new()) };
        let detail = self.history.commit(&conversation.bot, &commit.into()).await?;
        let rights = conversation.rights(Activity::Conversation);
        let open = |path: &String| MemoryPath::parse(path).is_ok_and(|path| rights.may_read(&path));
        Ok(match detail.commit.paths.iter().all(open) {
            true => format!(
                "\n\n{}\n````diff\n{}\n````",
                commit.short(),
                head(detail.diff.diff.trim_end(), DIFF_CHARS)
            ),
            false => format!(
                "\n\n{}: {}",
                commit.short(),
                phrases::DREAM_IS_PRIVATE.say(conversation.bot.settings.language)
            ),
        })
    }
}

fn listing(bot: &Bot, runs: &[Dream]) -> Option<String> {
    let language = bot.settings.language;
    let line = |run: &Dream| {
        let status = match run.status {
            DreamStatus::Done => phrases::DREAM_DONE,
            DreamStatus::Failed => phrases::DREAM_FAILED,
            DreamStatus::Undone => phrases::DREAM_UNDONE,
        };
        let cause =
            run.error.as_ref().map(|error| format!(" ({})", error.code)).unwrap_or_default();
        let values = [
            bot.settings.time_zone.local(run.started_at).format("%Y-%m-%d %H:%M").to_string(),
            run.scope.to_string(),
            format!("{}{cause}", status.say(language)),
            grouped((run.usage.input_tokens + run.usage.output_tokens).unsigned_abs() as usize),
            run.commit
                .map_or_else(|| phrases::NONE.say(language).to_owned(), |commit| commit.short()),
        ];
        phrases::DREAM_RUN.fill(language, &values)
    };
    (!runs.is_empty()).then(|| runs.iter().map(line).collect::<Vec<_>>().join("\n"))
}
