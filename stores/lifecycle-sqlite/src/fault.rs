//! SQLite's errors, in the library's terms.

use lifecycle_core::{Error, ErrorKind, StoreFault};
use rusqlite::{Error as Sql, ErrorCode, ffi};

/// The error for a failure that certainly wrote nothing.
pub(crate) fn unwritten(error: Sql) -> Error {
    Error::store(fault(&error), error)
}

/// Whether another connection was in the way, so that the same call may work later.
pub(crate) fn is_locked<T>(result: &Result<T, Error>) -> bool {
    matches!(result, Err(error) if error.kind() == ErrorKind::Store(StoreFault::Locked))
}

/// rusqlite gives a code as an integer before 0.44, and as a `NonZero` since.
fn is_code(code: impl Into<i32>, wanted: i32) -> bool {
    code.into() == wanted
}

pub(crate) fn fault(error: &Sql) -> StoreFault {
    let failure = match error {
        Sql::SqliteFailure(failure, _) | Sql::SqlInputError { error: failure, .. } => failure,
        Sql::FromSqlConversionFailure(..)
        | Sql::IntegralValueOutOfRange(..)
        | Sql::InvalidColumnType(..)
        | Sql::Utf8Error(..) => return StoreFault::Corrupt,
        Sql::InvalidPath(_) | Sql::NulError(_) => return StoreFault::Disconnected,
        _ => return StoreFault::Other,
    };
    match failure.code {
        // The transaction read before another one committed, so waiting cannot help it.
        _ if is_code(failure.extended_code, ffi::SQLITE_BUSY_SNAPSHOT) => StoreFault::Aborted,
        ErrorCode::DatabaseBusy
        | ErrorCode::DatabaseLocked
        | ErrorCode::FileLockingProtocolFailed => StoreFault::Locked,
        ErrorCode::DiskFull => StoreFault::Full,
        ErrorCode::ReadOnly => StoreFault::ReadOnly,
        ErrorCode::NotADatabase => StoreFault::Foreign,
        ErrorCode::DatabaseCorrupt => StoreFault::Corrupt,
        ErrorCode::CannotOpen | ErrorCode::PermissionDenied => StoreFault::Disconnected,
        // A missing table, column or index has no code of its own.
        ErrorCode::Unknown if error.to_string().starts_with("no such ") => StoreFault::Foreign,
        _ => StoreFault::Other,
    }
}
