//! The providers, through their public surface and against the strict fake.

#![allow(clippy::unwrap_used, reason = "a failed helper should fail its test")]

mod conversation;
mod failures;
mod golden;
mod mutation;
mod secrecy;
mod settings;
mod splitting;
mod streams;
mod support;
