//! Who may make a request: keys, sign-ins to the console, and repeats of a request.

mod bots;
mod caller;
mod idempotency;
mod keys;
mod sign_ins;

pub(crate) use bots::{find_bot, find_bot_even_if_deleted, narrowed, reachable_bots};
pub use caller::{Caller, Need};
pub use idempotency::{Attempt, Idempotency, Reservation, Ticket};
pub(crate) use keys::random_token;
pub use keys::{IssuedKey, Key, KeyRole, Keys, NewKey, Rotation};
pub use sign_ins::{LINK_LIFETIME, SIGN_IN_LIFETIME, SignIns};
