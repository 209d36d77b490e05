//! A connection that the store's threads and its callers take turns on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::Connection;

/// A connection that any thread may use when no other is.
#[derive(Clone)]
pub(crate) struct SharedConnection(Arc<Mutex<Connection>>);

impl SharedConnection {
    pub(crate) fn new(connection: Connection) -> Self {
        Self(Arc::new(Mutex::new(connection)))
    }

    /// The connection, if it is free. One that a failed rollback left in a transaction is not,
    /// since it would show rows that were never committed.
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, Connection>> {
        self.0.try_lock().ok().filter(|connection| connection.is_autocommit())
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
