//! Makes several statements take effect together, and says truly what a failure left behind.

use lifecycle_core::{Error, StoreFault};
use rusqlite::Connection;

use crate::fault::{fault, unwritten};

/// Runs `work` in a transaction of its own. Only a failed `COMMIT` can leave the result in doubt.
pub(crate) fn in_transaction<T>(
    connection: &Connection,
    work: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    // Taking the write lock first means that no later statement finds the database busy.
    let result = execute(connection, "BEGIN IMMEDIATE", []).map_err(unwritten).and_then(|()| {
        let value = work()?;
        execute(connection, "COMMIT", []).map_err(|error| failed_commit(connection, error))?;
        Ok(value)
    });
    if result.is_err() {
        roll_back(connection);
    }
    result
}

fn failed_commit(connection: &Connection, error: rusqlite::Error) -> Error {
    let fault = fault(&error);
    // A commit that was turned down leaves its transaction open, and one that ran out of room
    // never finished its last frame. After anything else, such as a failed sync, that frame may
    // be on the disk for the next recovery to find.
    if !connection.is_autocommit() || fault == StoreFault::Full {
        Error::store(fault, error)
    } else {
        Error::maybe_committed(fault, error)
    }
}

/// Runs `work` in the caller's transaction, and undoes only `work` if it fails.
pub(crate) fn in_savepoint<T>(
    connection: &Connection,
    work: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    let release = || execute(connection, "RELEASE lifecycle", []);
    execute(connection, "SAVEPOINT lifecycle", []).map_err(unwritten)?;
    work().and_then(|value| release().map(|()| value).map_err(unwritten)).map_err(|error| {
        if execute(connection, "ROLLBACK TO lifecycle", []).and_then(|()| release()).is_ok() {
            return error;
        }
        // SQLite has rolled everything back, as it may on a full disk or an I/O error. If it has
        // not, the caller must still be kept from committing half a change.
        roll_back(connection);
        Error::store(StoreFault::Aborted, error)
    })
}

/// Makes the reads that follow see one moment, until it is dropped.
pub(crate) fn snapshot(
    connection: &Connection,
) -> rusqlite::Result<Option<rusqlite::Transaction<'_>>> {
    connection.is_autocommit().then(|| connection.unchecked_transaction()).transpose()
}

fn roll_back(connection: &Connection) {
    if !connection.is_autocommit() {
        // The error that led here is the one to report. If this fails too, the next `BEGIN` does,
        // and that tries again.
        let _ = execute(connection, "ROLLBACK", []);
    }
}

pub(crate) fn execute(
    connection: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
) -> rusqlite::Result<()> {
    connection.prepare_cached(sql)?.execute(params).map(drop)
}
