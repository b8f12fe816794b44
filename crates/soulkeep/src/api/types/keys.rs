//! API keys.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use soulkeep_core::ids::BotId;
use soulkeep_core::names::PersonId;
use soulkeep_engine::access::{self, KeyRole};
use utoipa::ToSchema;
use uuid::Uuid;

use super::Extensible;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Key {
    pub id: Uuid,
    pub name: String,
    #[schema(value_type = KeyRole)]
    pub role: Extensible<KeyRole>,
    /// The ids of the bots that it is limited to; null is every bot.
    #[schema(value_type = Option<Vec<Uuid>>)]
    pub bots: Option<Vec<BotId>>,
    /// It comes from a server's configuration, and works only while it is there.
    pub configured: bool,
    /// No other admin key reaches every bot, so revoking this one locks everyone out.
    #[serde(default)]
    #[schema(required = true)]
    pub is_last_admin: bool,
    /// The one person for whom it speaks, if it is bound to one.
    pub person: Option<PersonId>,
    pub created_at: DateTime<Utc>,
    pub expires_at: Option<DateTime<Utc>>,
    pub revoked_at: Option<DateTime<Utc>>,
}

impl From<access::Key> for Key {
    fn from(row: access::Key) -> Self {
        Self {
            id: row.id,
            name: row.name,
            role: row.role.into(),
            bots: row.bots,
            configured: row.configured,
            is_last_admin: false,
            person: row.person,
            created_at: row.created_at,
            expires_at: row.expires_at,
            revoked_at: row.revoked_at,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct IssuedKey {
    #[serde(flatten)]
    pub record: Key,
    /// The secret, shown this once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl From<access::IssuedKey> for IssuedKey {
    fn from(issued: access::IssuedKey) -> Self {
        Self { record: issued.record.into(), key: issued.key }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SignInLink {
    /// To be opened once, on this server's address. It is a secret, and shown this once.
    pub path: Option<String>,
    pub expires_at: DateTime<Utc>,
}
