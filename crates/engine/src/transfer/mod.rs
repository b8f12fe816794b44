//! Sharing a bot, and moving one in.

mod archive;
mod export;
mod folder;
mod import;
mod source;
mod upload;

pub use export::{Contents, left_out};
pub use import::{Arrival, ImportOptions};
pub use upload::pack_upload;

/// How many imports and exports one server works on. Others wait.
pub(crate) const AT_ONCE: usize = 2;
