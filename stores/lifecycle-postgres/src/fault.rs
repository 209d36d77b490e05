//! Says which fault a driver's error is, and whether the write may have happened.

use lifecycle_core::{BoxError, Error, StoreFault};
use sqlx::postgres::{PgDatabaseError, PgSeverity};

/// What was being asked of the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// A write that takes effect only at a later `COMMIT`.
    Write,
    /// A write that takes effect at once.
    Commit,
}

pub(crate) fn failed(error: sqlx::Error, access: Access) -> Error {
    let fault = classify(&error, access);
    if access == Access::Commit && !was_rolled_back(&error) {
        Error::maybe_committed(fault, explained(error))
    } else {
        Error::store(fault, explained(error))
    }
}

/// The server's words for a statement that was taken for another do not point to the pooler.
/// Nor do the pool's point to its commonest cause.
fn explained(error: sqlx::Error) -> BoxError {
    if matches!(error, sqlx::Error::PoolTimedOut) {
        let cause = "the server is away, or every connection is in use, as when each job holds one \
            while it asks for another; raise the pool's max_connections above the concurrency";
        return format!("{error}; {cause}").into();
    }
    let is_mix_up = server_error(&error).is_some_and(|answer| match answer.code() {
        // duplicate_prepared_statement, invalid_sql_statement_name, invalid_binary_representation
        "42P05" | "26000" | "22P03" => true,
        // protocol_violation. A pooler uses it for faults of its own too, but names no routine.
        "08P01" => answer.routine().is_some(),
        _ => false,
    });
    if !is_mix_up {
        return error.into();
    }
    let cure = "behind a transaction pooler, have it track prepared statements \
        (PgBouncer's max_prepared_statements), or set sqlx's statement_cache_capacity to 0";
    format!("{error}; {cure}").into()
}

/// The codes are those of the appendix "PostgreSQL Error Codes" in the server's manual.
pub(crate) fn classify(error: &sqlx::Error, access: Access) -> StoreFault {
    use sqlx::Error as Driver;

    let Some(answer) = server_error(error) else {
        return match error {
            Driver::Io(_) | Driver::Tls(_) | Driver::Protocol(_) => StoreFault::Disconnected,
            Driver::PoolTimedOut | Driver::PoolClosed => StoreFault::Disconnected,
            Driver::ColumnDecode { .. } => StoreFault::Foreign,
            _ => StoreFault::Other,
        };
    };
    match answer.code() {
        // lock_not_available
        "55P03" => StoreFault::Locked,
        // disk_full
        "53100" => StoreFault::Full,
        // read_only_sql_transaction, which is also a standby's answer
        "25006" => StoreFault::ReadOnly,
        // insufficient_privilege
        "42501" if access != Access::Read => StoreFault::ReadOnly,
        // undefined_table, undefined_column, datatype_mismatch, wrong_object_type
        "42P01" | "42703" | "42804" | "42809" => StoreFault::Foreign,
        // data_corrupted, index_corrupted
        "XX001" | "XX002" => StoreFault::Corrupt,
        _ if ends_connection(answer) => StoreFault::Disconnected,
        // serialization_failure, deadlock_detected, in_failed_sql_transaction
        "40001" | "40P01" | "25P02" => StoreFault::Aborted,
        _ => StoreFault::Other,
    }
}

/// Whether the server undid the statement only to let another transaction go on.
pub(crate) fn gave_way(error: &sqlx::Error) -> bool {
    was_rolled_back(error) && classify(error, Access::Read) == StoreFault::Aborted
}

/// Whether the statement certainly did not commit. Only an `ERROR` that the statement itself caused
/// proves that.
fn was_rolled_back(error: &sqlx::Error) -> bool {
    server_error(error).is_some_and(|answer| !ends_connection(answer) && !can_follow_commit(answer))
}

/// Whether the cause lies outside the statement, and so can strike between committing and answering.
fn can_follow_commit(answer: &PgDatabaseError) -> bool {
    match answer.code() {
        // disk_full: a commit that cannot be logged stops the server, which is no `ERROR`.
        "53100" => false,
        // statement_completion_unknown, internal_error
        "40003" | "XX000" => true,
        // Insufficient resources, operator intervention (a cancel or a timeout), and system errors.
        code => ["53", "57", "58"].iter().any(|class| code.starts_with(class)),
    }
}

/// Class 08 is a connection exception, as a pooler reports for the server behind it.
fn ends_connection(answer: &PgDatabaseError) -> bool {
    answer.severity() != PgSeverity::Error || answer.code().starts_with("08")
}

fn server_error(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}
