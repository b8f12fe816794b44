//! The rules of Soulkeep, with no I/O and no clock.
//!
//! Internal to the `soulkeep` binary: this crate offers no Rust API.

pub mod history;
pub mod path;
pub mod quota;
pub mod transcript;
pub mod warning;

/// A value that a caller sent and that breaks a rule. The text names the cause and the cure.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);
