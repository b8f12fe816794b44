//! What a failure says about the database, and about trying again.

use crate::StoreError;

/// Whether the same statement may well succeed later.
pub fn is_transient(error: &StoreError) -> bool {
    match error {
        StoreError::Io(_)
        | StoreError::Tls(_)
        | StoreError::Protocol(_)
        | StoreError::PoolTimedOut
        | StoreError::PoolClosed => true,
        // Connection, read-only, idle timeout, deadlock, resources, lock timeout and shutdown.
        StoreError::Database(error) => error.code().is_some_and(|code| {
            ["08", "25006", "25P03", "40", "53", "55", "57"]
                .iter()
                .any(|class| code.starts_with(class))
        }),
        _ => false,
    }
}

/// Whether the statement is known to have changed nothing. A connection may break after a commit.
pub fn was_rolled_back(error: &StoreError) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| !["08", "57"].iter().any(|class| code.starts_with(class)))
}

/// Whether a row was refused because the bot or session that it belongs to has just been deleted.
pub fn is_orphan(error: &StoreError) -> bool {
    error.as_database_error().is_some_and(|error| error.is_foreign_key_violation())
}

/// Whether Postgres rolled the transaction back, so that another that it was blocking could go on.
pub fn is_deadlock(error: &StoreError) -> bool {
    has_code(error, "40P01")
}

pub fn is_duplicate(error: &StoreError) -> bool {
    error.as_database_error().is_some_and(|error| error.is_unique_violation())
}

pub fn is_out_of_space(error: &StoreError) -> bool {
    has_code(error, "53100")
}

/// Hosted databases turn so when their disk fills, and a standby always is.
pub fn is_read_only(error: &StoreError) -> bool {
    has_code(error, "25006")
}

fn has_code(error: &StoreError, wanted: &str) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == wanted)
}
