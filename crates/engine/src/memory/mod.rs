//! Memory: Postgres is the origin, and each bot's folder on this server is a clone of it.

mod clone;
mod desk;
mod files;
mod history;
mod replay;
mod review;
mod sizes;
mod sweep;
mod undo;
mod watcher;

pub(crate) use clone::Roots;
pub(crate) use desk::{Desk, Staged, retrying};
pub use files::{FileContent, FileInfo, FileList, FileWrite, Precondition, Versions, Written};
pub use history::{BlameLine, Commit, CommitDetail, CommitQuery, Diff};
pub use replay::Conflict;
pub(crate) use replay::FilePatch;
pub(crate) use review::Proposed;
pub use review::{Proposal, ProposalStatus};
pub use sizes::SizeStep;
pub use undo::{Restore, Undone};
pub(crate) use watcher::Recent;
pub use watcher::WatchMode;

/// For work that reads the disk or takes more than an instant.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> crate::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(crate::Error::internal)
}
