//! Commits as plain values, passed between the git clone, Postgres and the API.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::Invalid;
use crate::path::MemoryPath;

/// The id of a git commit, tree or blob.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String)]
pub struct ObjectId(pub [u8; 20]);

impl ObjectId {
    pub fn parse(raw: &str) -> Result<Self, Invalid> {
        let mut bytes = [0; 20];
        hex::decode_to_slice(raw, &mut bytes)
            .map_err(|_| Invalid("a git id is 40 hexadecimal digits".into()))?;
        Ok(Self(bytes))
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl TryFrom<String> for ObjectId {
    type Error = Invalid;

    fn try_from(raw: String) -> Result<Self, Invalid> {
        Self::parse(&raw)
    }
}

impl From<ObjectId> for String {
    fn from(id: ObjectId) -> Self {
        id.to_string()
    }
}

/// The values are git's own type numbers, and are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ObjectKind {
    Commit = 1,
    Tree = 2,
    Blob = 3,
}

/// A git object's uncompressed content, without git's header.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GitObject {
    pub id: ObjectId,
    pub kind: ObjectKind,
    pub data: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActorKind {
    Api,
    Bot,
    Host,
    Dream,
    System,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Actor {
    pub kind: ActorKind,
    pub name: String,
}

/// Who made a change, and because of which message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Cause {
    pub actor: Actor,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<Uuid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<Uuid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message_id: Option<Uuid>,
}

impl Cause {
    pub fn by(kind: ActorKind, name: impl Into<String>) -> Self {
        let actor = Actor { kind, name: name.into() };
        Self { actor, session_id: None, turn_id: None, message_id: None }
    }

    pub fn system() -> Self {
        Self::by(ActorKind::System, "soulkeep")
    }
}

/// A regular file in a commit's tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileEntry {
    pub path: MemoryPath,
    pub blob: ObjectId,
    pub bytes: u64,
}

/// One file's part in a commit to be made. A move is a deletion and a write of the same bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: MemoryPath,
    /// `None` deletes the file.
    pub content: Option<Vec<u8>>,
}

/// One file's part in a commit that was made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PathChange {
    pub path: MemoryPath,
    /// Set when the file was renamed; the old path then also has a deletion of its own.
    pub renamed_from: Option<MemoryPath>,
    /// `None` when the file was deleted.
    pub blob: Option<ObjectId>,
    pub bytes: u64,
    /// The file's blob in each parent that had it (under `renamed_from`, if set).
    pub earlier: Vec<ObjectId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewCommit {
    pub id: ObjectId,
    pub time: DateTime<Utc>,
    /// Without the trailers that carry `cause`. Never holds NUL.
    pub message: String,
    pub cause: Cause,
    /// For a merge, only the files that differ from every parent.
    pub changes: Vec<PathChange>,
}

/// Everything that the origin needs in order to move its head.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Push {
    pub head: ObjectId,
    pub objects: Vec<GitObject>,
    /// Parents before children.
    pub commits: Vec<NewCommit>,
    /// How the files of `head` differ from those of the origin's previous head.
    pub written: Vec<FileEntry>,
    pub removed: Vec<MemoryPath>,
}

/// Where a bot's origin stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    pub head: ObjectId,
    /// Grows with every push. Each stored object is tagged with the version that brought it.
    pub version: i64,
}
