//! What a search found.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::{MessageId, SessionId};
use soulkeep_core::path::MemoryPath;
use soulkeep_engine::search;
use soulkeep_engine::sessions::Role;
use utoipa::ToSchema;

use super::Extensible;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Hit {
    pub snippet: String,
    /// When the message was said, or the file last changed.
    pub time: DateTime<Utc>,
    /// In a search of the whole bot, whose conversation a message is from: `person:ID`, `group:UUID` or `anonymous:UUID`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    #[serde(flatten)]
    #[schema(value_type = PlaceFields)]
    pub place: Extensible<HitPlace>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum HitPlace {
    File {
        path: MemoryPath,
        line: usize,
    },
    Message {
        session_id: SessionId,
        message_id: MessageId,
        role: Extensible<Role>,
        name: Option<String>,
    },
}

// One object, because generators of clients cannot merge a `oneOf` with the fields beside it.
/// A file's `path` and `line`, or a message's `session_id`, `message_id`, `role` and `name`.
#[derive(ToSchema)]
#[schema(as = HitPlace)]
#[expect(dead_code, reason = "only its schema is used")]
struct PlaceFields {
    #[schema(nullable = false)]
    path: Option<MemoryPath>,
    #[schema(nullable = false)]
    line: Option<usize>,
    #[schema(nullable = false)]
    session_id: Option<uuid::Uuid>,
    #[schema(nullable = false)]
    message_id: Option<uuid::Uuid>,
    #[schema(nullable = false)]
    role: Option<Role>,
    name: Option<String>,
}

impl From<search::Hit> for Hit {
    fn from(hit: search::Hit) -> Self {
        let place = match hit.place {
            search::HitPlace::File { path, line } => HitPlace::File { path, line },
            search::HitPlace::Message { session_id, message_id, role, name } => {
                HitPlace::Message { session_id, message_id, role: role.into(), name }
            }
        };
        Self { snippet: hit.snippet, time: hit.time, scope: None, place: place.into() }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Recalled {
    /// The block that goes before the message. Empty if there are no items.
    pub text: String,
    /// Oldest first.
    pub items: Vec<Hit>,
}

impl From<search::Recalled> for Recalled {
    fn from(search::Recalled { text, items }: search::Recalled) -> Self {
        Self { text, items: items.into_iter().map(Into::into).collect() }
    }
}
