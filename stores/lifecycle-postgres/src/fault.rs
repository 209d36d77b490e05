//! Says which fault a driver's error is, and whether the write may have happened.

use lifecycle_core::{Error, StoreFault};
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
        Error::maybe_committed(fault, error)
    } else {
        Error::store(fault, error)
    }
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

/// Only a plain `ERROR` proves it: a server may be told to stop between committing and answering.
fn was_rolled_back(error: &sqlx::Error) -> bool {
    // 40003 is statement_completion_unknown.
    server_error(error).is_some_and(|answer| !ends_connection(answer) && answer.code() != "40003")
}

/// Class 08 is a connection exception, as a pooler reports for the server behind it.
fn ends_connection(answer: &PgDatabaseError) -> bool {
    answer.severity() != PgSeverity::Error || answer.code().starts_with("08")
}

fn server_error(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}
