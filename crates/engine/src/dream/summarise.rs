//! Bringing sessions that were never compacted into the history. Their epochs stay as they are.

use chrono::Utc;
use soulkeep_core::ids::TurnId;
use soulkeep_core::text::estimate_tokens;
use soulkeep_core::{dream, refusal};
use soulkeep_store::bots::{self, Bot};
use soulkeep_store::dreams::{self, Dream, DreamStatus};
use soulkeep_store::hidden;
use soulkeep_store::jobs::Job;
use soulkeep_store::messages::{self, Said};
use soulkeep_store::summaries::{self, Source, Uncovered};

use super::Dreams;
use super::run::{new_run, purpose};
use crate::compaction::{Declined, NoSummary, Summariser};
use crate::conversation::transcript_line;
use crate::{Code, Error, Kind, Result};

/// The rest of a longer backlog waits for the next job.
const PIECES_PER_JOB: usize = 8;
/// The step of the back-off that a failed summary waits.
const BACK_OFF_STEP: i32 = 4;

impl Dreams {
    /// A failure is recorded as a failed run of the session's scope.
    pub(super) async fn summarise_for_history(
        &self,
        job: &Job,
        bot: &Bot,
        mut session: Uncovered,
    ) -> Result<()> {
        for _ in 0..PIECES_PER_JOB {
            match self.summarise_piece(job, bot, &session).await {
                Ok(covered) if covered < session.said => session.summarised = covered,
                Err(error) if error.interrupts() => return Err(error),
                Err(error) if error.kind() != Kind::NotFound => {
                    let failed = Dream {
                        status: DreamStatus::Failed,
                        error: Some(error.to_failure()),
                        ..new_run(&session.scope)
                    };
                    let mut tx = self.queue.hold_alone(job).await?;
                    dreams::insert(&mut tx, job, &failed).await?;
                    let retry = Utc::now() + dream::back_off(&bot.settings, BACK_OFF_STEP);
                    summaries::put_off_sessions(&mut *tx, &[(session.id, Some(retry))]).await?;
                    return Ok(tx.commit().await?);
                }
                Ok(_) | Err(_) => break,
            }
        }
        Ok(())
    }

    /// Returns how many of the session's messages are now covered.
    async fn summarise_piece(&self, job: &Job, bot: &Bot, session: &Uncovered) -> Result<i32> {
        let model = &self.gateway.choose(bot, purpose(job), session.scope.person())?;
        // Three bytes are at most a token, and the last message may add as many tokens again.
        let tokens = (model.window() / 4).min(16_000);
        let mut said = messages::said(
            &self.db,
            session.id,
            session.summarised..session.said,
            tokens as i64 * 3,
        )
        .await?;
        // Words that were private never share a summary with later ones.
        let scopes = bots::memory_scope_history(&self.db, bot.id).await?;
        let spoken = |said: &Said| said.turn_id.map_or(said.id.uuid(), TurnId::uuid);
        let is_private = |said: &Said| scopes.was_personal(spoken(said));
        let alike =
            said.chunk_by(|a, b| is_private(a) == is_private(b)).next().map_or(0, <[_]>::len);
        said.truncate(alike);
        let mut text: String = said.iter().map(|said| transcript_line(bot, said, tokens)).collect();
        if estimate_tokens(&text) > dream::SHORT_TOKENS {
            let summariser = Summariser { db: &self.db, model, session: session.id };
            text = match summariser.piece(None, &text).await {
                Ok(summary) => summary,
                Err(NoSummary::Failed(error)) => return Err(error),
                Err(NoSummary::Declined(Declined::Filtered)) => refusal::LEFT_OUT.to_owned(),
                Err(NoSummary::Declined(Declined::Overflow | Declined::Rejected)) => {
                    let detail = "a piece of a session did not fit the model; check that its context is its real window";
                    return Err(Error::new(Code::ContextOverflow, detail));
                }
            };
        }
        let covered = said.last().map_or(session.said, |last| last.ordinal + 1);
        let mut tx = self.queue.hold_alone(job).await?;
        let follows = summaries::cover(&mut tx, session.id, covered).await?;
        let ids = Vec::from_iter(said.iter().map(|said| said.id));
        if follows != session.summarised || hidden::is_any(&mut *tx, &ids).await? {
            // Something was forgotten meanwhile, so it is read again.
            return Ok(follows);
        }
        if let (Some(last), Some(since)) = (said.last(), said.iter().map(spoken).min()) {
            summaries::append(
                &mut tx,
                bot.id,
                &session.scope,
                Some(Source { session: session.id, since, follows }),
                last.time,
                text.trim(),
            )
            .await?;
        }
        tx.commit().await?;
        Ok(covered)
    }
}
