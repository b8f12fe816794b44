//! Connections to Postgres, on which every wait has an end.
//!
//! sqlx's own pool waits without a deadline for each connection that comes back to it, so a few
//! silent ones would fill it for good. That wait also costs every statement a second round trip.

mod connection;
mod errors;
mod open;
mod pool;
mod watchdog;

pub use connection::Connection;
pub use errors::{
    is_deadlock, is_duplicate, is_orphan, is_out_of_space, is_read_only, is_transient,
    was_rolled_back,
};
pub use open::{OpenError, open, ping, promptly};
pub use pool::{Db, Tx};
pub(crate) use watchdog::silent;
