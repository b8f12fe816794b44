//! The summary of a session whose context may hold something that has since been forgotten.

use soulkeep_core::dream;
use soulkeep_core::text::estimate_tokens;
use soulkeep_store::hidden;

use super::{Compaction, Summariser};
use crate::Result;
use crate::conversation::{Conversation, transcript_line};
use crate::gateway::Purpose;

/// How far back it reads. Recall still finds what was said before.
const MESSAGES: i64 = 400;
const MOST_TOKENS: usize = 60_000;

impl Compaction {
    /// Made from the session's latest messages that are not hidden, and from no earlier summary.
    pub(super) async fn summarise_anew(
        &self,
        Conversation { bot, session }: &Conversation,
        purpose: Purpose,
    ) -> Result<Option<String>> {
        let said = hidden::remembered(&self.db, session.id, MESSAGES).await?;
        let mut room = self.models.window(bot).min(MOST_TOKENS);
        let chars = room / 4;
        let mut lines = Vec::from_iter(said.iter().map_while(|said| {
            let line = transcript_line(bot, said, chars);
            room = room.checked_sub(estimate_tokens(&line))?;
            Some(line)
        }));
        lines.reverse();
        let text = lines.concat();
        if estimate_tokens(&text) <= dream::SHORT_TOKENS {
            return Ok(Some(text).filter(|text| !text.is_empty()));
        }
        let model = &self.gateway.choose(bot, purpose, session.scope.person())?;
        Summariser { db: &self.db, model, session: session.id }.fold(None, &text).await.map(Some)
    }
}
