//! Real files and the real git command, against an origin kept in memory.

#![allow(clippy::unwrap_used)]

mod crashes;
mod damage;
mod git_commands;
mod hand_edits;
mod interleaving;
mod replicas;
mod skipped;
mod support;
mod writes;
