//! A pool's connection that is given back only if no answer is owed on it.

use std::time::{Duration, Instant};

use lifecycle_core::{Error, StoreFault};
use sqlx::{PgConnection, PgPool, Postgres, pool::PoolConnection};

use crate::{
    fault::{Access, failed},
    server::Server,
};

/// A statement that is given up sooner than this was not stuck, only unwanted.
const STUCK_AFTER: Duration = Duration::from_millis(200);

/// A server process that waits for a lock does not notice that its client has gone. While the lock
/// is held, each connection that we give up would leave one behind, until the server is full. This
/// has it look, where the server knows how (14 and later).
const NOTICE_CLOSING: &str = "SELECT set_config(name, '1s', false) FROM pg_settings
    WHERE name = 'client_connection_check_interval' AND setting = '0'";

/// A connection that is closed if it is dropped while [in use](Self::begin_use).
///
/// The pool would wait for the missing answer, with no limit, and be one connection short meanwhile.
pub(crate) struct Pooled<'s> {
    server: &'s Server,
    /// It is taken only by `drop`.
    connection: Option<PoolConnection<Postgres>>,
    in_use_since: Option<Instant>,
    /// Whether it is in a transaction that sqlx does not know of, and so must not go back to the pool.
    pub(crate) is_reserving: bool,
}

impl<'s> Pooled<'s> {
    pub(crate) async fn acquire(pool: &PgPool, server: &'s Server) -> Result<Self, Error> {
        let connection = pool.acquire().await.map_err(|error| failed(error, Access::Read))?;
        let mut pooled =
            Self { server, connection: Some(connection), in_use_since: None, is_reserving: false };
        if server.was_stuck_lately() {
            // A server on Windows refuses it, and a broken connection fails the next statement too.
            let _ = Box::pin(sqlx::raw_sql(NOTICE_CLOSING).execute(pooled.begin_use()?)).await;
            pooled.end_use();
        }
        Ok(pooled)
    }

    pub(crate) fn begin_use(&mut self) -> Result<&mut PgConnection, Error> {
        self.in_use_since = Some(Instant::now());
        let closed = || Error::store(StoreFault::Disconnected, "the connection was closed");
        self.connection.as_deref_mut().ok_or_else(closed)
    }

    /// Says that the server has answered.
    pub(crate) fn end_use(&mut self) {
        self.in_use_since = None;
    }
}

impl Drop for Pooled<'_> {
    fn drop(&mut self) {
        if self.in_use_since.is_some_and(|since| since.elapsed() >= STUCK_AFTER) {
            self.server.note_stuck();
        }
        if self.in_use_since.is_some() || self.is_reserving {
            drop(self.connection.take().map(PoolConnection::detach));
        }
    }
}
