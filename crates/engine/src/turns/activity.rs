//! What a session is busy with, for a client that has no stream to follow.

use serde::{Deserialize, Serialize};
use soulkeep_core::ids::TurnId;
use soulkeep_store::jobs::{self, Work};
use soulkeep_store::sessions::Session;
use soulkeep_store::turns::{self, TurnStatus};
use utoipa::ToSchema;

use super::Turns;
use crate::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    Idle,
    /// For a server, or for a free place at the model.
    Waiting,
    Compacting,
    Answering,
    /// A call of the model failed, and is being made again.
    Retrying,
    /// For the results of the application's tools.
    AwaitingTools,
}

#[derive(Debug)]
pub struct SessionActivity {
    pub state: SessionState,
    /// The first that is not over.
    pub turn_id: Option<TurnId>,
    /// Its reply so far.
    pub text: String,
}

impl Turns {
    /// Only the server that runs a turn knows its text, and that it retries.
    pub async fn activity(&self, session: &Session) -> Result<SessionActivity> {
        let front = jobs::at_front(&self.db, session.id.uuid()).await?;
        let turn = turns::unfinished(&self.db, session.id).await?.into_iter().next();
        let streamed = turn.as_ref().and_then(|turn| self.streams.standing(turn.id));
        let state = match (front.map(|job| job.work), &turn, &streamed) {
            (None, None, _) => SessionState::Idle,
            (Some(Work::AwaitTools), ..) => SessionState::AwaitingTools,
            (Some(Work::Compact { .. } | Work::CompactIfFull), ..) => SessionState::Compacting,
            _ if self.compaction.under_way.has(session.id) => SessionState::Compacting,
            (_, _, Some((state, _))) => *state,
            (_, Some(turn), _) if turn.status == TurnStatus::Running => SessionState::Answering,
            _ => SessionState::Waiting,
        };
        let stored = turn.as_ref().and_then(|turn| turn.reply.clone());
        let text = streamed.map(|(_, text)| text).or(stored).unwrap_or_default();
        Ok(SessionActivity { state, turn_id: turn.map(|turn| turn.id), text })
    }
}
