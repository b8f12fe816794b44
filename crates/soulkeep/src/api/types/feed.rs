//! The feed of events.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::BotId;
use soulkeep_engine::feed::{self, FeedPage, Subject};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Event {
    /// Also the cursor that goes on after it.
    pub id: String,
    /// Such as `turn.finished`, `commit.created` or `proposal.created`.
    pub r#type: String,
    pub time: DateTime<Utc>,
    #[schema(value_type = Uuid)]
    pub bot_id: BotId,
    #[serde(flatten)]
    pub subject: Subject,
}

impl From<feed::Event> for Event {
    fn from(feed::Event { position, kind, time, bot_id, subject }: feed::Event) -> Self {
        Self { id: position.to_string(), r#type: kind, time, bot_id, subject }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct EventPage {
    pub items: Vec<Event>,
    /// Never null: ask with it later for what has happened since.
    pub next_cursor: String,
    /// Whether the next page may have events already.
    pub has_more: bool,
}

impl From<FeedPage> for EventPage {
    fn from(FeedPage { events, cursor, has_more }: FeedPage) -> Self {
        let items = events.into_iter().map(Into::into).collect();
        Self { items, next_cursor: cursor.to_string(), has_more }
    }
}
