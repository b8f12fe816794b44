//! What can go wrong with a clone.

use std::io;
use std::path::{Path, PathBuf};

use git2::ErrorClass;
use soulkeep_core::history::ObjectId;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::quota;

pub(crate) type Result<T> = std::result::Result<T, MemoryError>;

#[derive(Debug, thiserror::Error)]
pub enum MemoryError {
    #[error("the clone is damaged: {0}")]
    Damaged(String),
    #[error("{path} cannot be written, because {other} would be both a file and a folder")]
    PathClash { path: MemoryPath, other: String },
    #[error("{path} has {bytes} bytes, and a file holds at most {}", quota::FILE_BYTES)]
    TooLarge { path: MemoryPath, bytes: usize },
    #[error("the origin's object {0} does not match its id")]
    BadObject(ObjectId),
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("git failed: {}", .0.message())]
    Git(#[from] git2::Error),
}

impl MemoryError {
    /// Whether [`Root::rebuild`](crate::Root::rebuild) is the cure.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged(_))
    }

    /// A read that fails is damage, unless the machine is to blame.
    pub(crate) fn reading(error: git2::Error) -> Self {
        match error.class() {
            ErrorClass::Os | ErrorClass::NoMemory => Self::Git(error),
            _ => Self::Damaged(error.message().to_owned()),
        }
    }
}

/// Names the file that an operation failed on.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| MemoryError::Io { path: path.to_owned(), source })
    }
}

/// Reads "not there" as an answer rather than a failure.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
