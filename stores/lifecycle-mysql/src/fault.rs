//! Says which fault a driver's error is, and whether the write may have happened.

use lifecycle_core::{Error, StoreFault};
use sqlx::mysql::MySqlDatabaseError;

/// The error of a statement that commits nothing.
pub(crate) fn failed(error: sqlx::Error) -> Error {
    Error::store(classify(&error), error)
}

/// The error of statements that end with `COMMIT`.
///
/// A lost connection, a `KILL` or a failure of the log can come between committing and answering.
/// Only a refusal proves that nothing was written. A Galera cluster refuses with a deadlock.
pub(crate) fn failed_at_commit(error: sqlx::Error) -> Error {
    use StoreFault::{Aborted, Foreign, Locked, ReadOnly};
    match classify(&error) {
        fault @ (Aborted | Foreign | Locked | ReadOnly) => Error::store(fault, error),
        fault => Error::maybe_committed(fault, error),
    }
}

/// The numbers are those of the two servers' lists of error messages.
pub(crate) fn classify(error: &sqlx::Error) -> StoreFault {
    use sqlx::Error as Driver;

    let answer = error.as_database_error().and_then(|answer| answer.try_downcast_ref());
    let Some(number) = answer.map(MySqlDatabaseError::number) else {
        return match error {
            Driver::Io(_) | Driver::Tls(_) | Driver::Protocol(_) => StoreFault::Disconnected,
            Driver::PoolTimedOut | Driver::PoolClosed => StoreFault::Disconnected,
            Driver::ColumnDecode { .. } => StoreFault::Foreign,
            _ => StoreFault::Other,
        };
    };
    match number {
        // LOCK_WAIT_TIMEOUT
        1205 => StoreFault::Locked,
        // DISK_FULL, RECORD_FILE_FULL
        1021 | 1114 => StoreFault::Full,
        // OPEN_AS_READONLY, TABLEACCESS_DENIED_ERROR, OPTION_PREVENTS_STATEMENT (a replica's answer),
        // CANT_EXECUTE_IN_READ_ONLY_TRANSACTION, READ_ONLY_MODE
        1036 | 1142 | 1290 | 1792 | 1836 => StoreFault::ReadOnly,
        // BAD_FIELD_ERROR, NO_SUCH_TABLE, KEY_DOES_NOT_EXITS
        1054 | 1146 | 1176 => StoreFault::Foreign,
        // NOT_KEYFILE, CRASHED_ON_USAGE, INDEX_CORRUPT, TABLE_CORRUPT
        1034 | 1194 | 1712 | 1877 => StoreFault::Corrupt,
        // CON_COUNT_ERROR, UNKNOWN_COM_ERROR (a Galera node that is cut off), SERVER_SHUTDOWN,
        // ABORTING_CONNECTION, the NET errors, MariaDB's CONNECTION_KILLED, and MySQL's
        // SESSION_WAS_KILLED and CLIENT_INTERACTION_TIMEOUT
        1040 | 1047 | 1053 | 1152 | 1154..=1161 | 1927 | 3169 | 4031 => StoreFault::Disconnected,
        // CHECKREAD (MariaDB's lost race at REPEATABLE READ), LOCK_DEADLOCK, SP_DOES_NOT_EXIST (a
        // savepoint outside a transaction), and MySQL's TRANSACTION_ROLLBACK_DURING_COMMIT
        1020 | 1213 | 1305 | 3101 => StoreFault::Aborted,
        _ => StoreFault::Other,
    }
}
