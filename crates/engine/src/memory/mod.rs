//! Memory: Postgres is the origin, and each bot's folder on this server is a clone of it.

mod clone;
mod desk;
mod files;
mod history;

pub(crate) use clone::Roots;
pub(crate) use desk::{Desk, Staged, retrying};
pub use files::{FileContent, FileInfo, FileList, FileWrite, Precondition, Versions, Written};
pub use history::Commit;
