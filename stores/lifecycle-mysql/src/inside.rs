//! Reads and writes on the connection of the caller's transaction.
//!
//! That connection cannot be closed when a future is dropped, so it must be fit for use at every
//! wait. Hence a batch is changed by a single statement, and no argument is bound: sqlx loses its
//! place among the server's answers if it is dropped while preparing.

use std::{sync::Arc, time::Duration};

use futures_util::lock::Mutex;
use lifecycle_core::{
    Error, ErrorKind, StoreFault, Timestamp,
    store::{Batch, Committed, Limits, Ordered, Pair, Scan, StoreFuture},
};
use sqlx::{MySqlConnection, mysql::MySqlRow};

use crate::{
    fault::{classify, failed},
    locks::{self, IfLocked, Locked},
    scans,
    server::Server,
    sql::{deletes, groups, literal, run, run_all},
};

/// Fails if no transaction is open, where each statement would commit by itself.
const REQUIRE_TRANSACTION: &str = "SAVEPOINT lifecycle; RELEASE SAVEPOINT lifecycle";

/// After a deadlock the server has left the transaction, though sqlx and the caller are still in
/// it. This makes the writes that follow fail, where they would have committed one by one.
const REFUSE_WRITES: &str = "START TRANSACTION READ ONLY";

/// sqlx logs the text of a slow statement. So a write's text, which has the values, is first put in
/// a variable, which waits for no lock or disk, and then this runs it.
const RUN_WRITE: &str = "PREPARE lifecycle FROM @lifecycle; SET @lifecycle = NULL; \
    EXECUTE lifecycle; DEALLOCATE PREPARE lifecycle";

/// The SQL for one change beyond its hexadecimal digits, as in `(x'''',x''''),`.
const PUNCTUATION: usize = 14;

pub(crate) struct Inside<'t> {
    pub(crate) connection: Mutex<&'t mut MySqlConnection>,
    pub(crate) server: Arc<Server>,
    pub(crate) time_limit: Duration,
}

impl Inside<'_> {
    async fn run(
        &self,
        connection: &mut MySqlConnection,
        statements: Vec<String>,
    ) -> Result<Vec<MySqlRow>, Error> {
        let error = match run_all(connection, statements, self.server.room).await {
            Ok(rows) => return Ok(rows),
            Err(error @ sqlx::Error::Database(_)) => error,
            Err(error) => return Err(failed(error)),
        };
        // Whether an error ends the transaction depends on the server's settings.
        let probe = run(connection, REQUIRE_TRANSACTION.into()).await;
        if probe.is_err_and(|error| classify(&error) == StoreFault::Aborted) {
            run(connection, REFUSE_WRITES.into()).await.map_err(failed)?;
            return Err(Error::store(StoreFault::Aborted, error));
        }
        Err(failed(error))
    }

    /// One statement sees one moment at any isolation level.
    async fn scan(
        &self,
        connection: &mut MySqlConnection,
        scans: &[Scan],
    ) -> Result<Vec<Vec<Pair>>, Error> {
        let statements = scans::statements(scans, usize::MAX, self.server.room);
        if statements.len() > 1 {
            let cure = "the read does not fit in max_allowed_packet; name fewer operations";
            return Err(Error::store(StoreFault::Other, cure));
        }
        scans::answers(scans, &self.run(connection, statements).await?).map_err(failed)
    }

    /// At `REPEATABLE READ` the transaction goes on reading what a lost race has outdated, so
    /// deciding again would only lose again.
    async fn require_fresh_view(
        &self,
        connection: &mut MySqlConnection,
        lost: &[&Batch],
        locked: &Locked<'_>,
    ) -> Result<(), Error> {
        let expected = lost.iter().flat_map(|batch| &batch.expected);
        let scans: Vec<_> = expected.map(|(key, _)| Scan::key(key.clone())).collect();
        let seen = self.scan(connection, &scans).await?;
        let is_fresh = scans.iter().zip(&seen).all(|(scan, pairs)| {
            pairs.first().map(|(_, value)| &value[..]) == locked.value(&scan.start)
        });
        if is_fresh {
            return Ok(());
        }
        let cause = "another writer got there after the transaction's first read; \
            one that MySqlStore::begin starts would have gone on";
        Err(Error::store(StoreFault::Aborted, cause))
    }

    async fn write_batches(&self, batches: &[Batch]) -> Result<Vec<Committed>, Error> {
        let connection = &mut **self.connection.lock().await;
        let locking =
            [vec![REQUIRE_TRANSACTION.into()], locks::statements(batches, IfLocked::Wait)].concat();
        let rows = self.run(connection, locking).await?;
        let locked = Locked::new(&rows).map_err(failed)?;

        let (won, lost): (Vec<_>, Vec<_>) =
            batches.iter().partition(|batch| locked.judge(batch) == Committed::Written);
        if !lost.is_empty() {
            let unused = lost.iter().flat_map(|batch| locked.placeholders_of(batch));
            self.run(connection, deletes(unused).collect()).await?;
            self.require_fresh_view(connection, &lost, &locked).await?;
        }

        let changes = won.iter().map(|batch| rows_of(batch));
        let changes = groups(changes, usize::MAX, self.server.room, |rows| rows.len() + 1);
        let replaces = changes.into_iter().flat_map(|rows| {
            let replace = "REPLACE INTO lifecycle_keys (key_bytes, value_bytes) VALUES";
            [format!("SET @lifecycle = '{replace} {}'", rows.join(",")), RUN_WRITE.into()]
        });
        let deleted = won.iter().flat_map(|batch| &batch.changes).filter(|(_, it)| it.is_none());
        let statements: Vec<_> =
            replaces.chain(deletes(deleted.map(|(key, _)| &key[..]))).collect();
        let mut has_written = false;
        for statement in statements {
            let is_write = statement == RUN_WRITE;
            self.run(connection, vec![statement]).await.map_err(|error| match error.kind() {
                ErrorKind::Store(fault) if has_written && fault != StoreFault::Aborted => {
                    Error::maybe_committed(fault, cause_of(&error))
                }
                _ => error,
            })?;
            has_written |= is_write;
        }
        Ok(batches.iter().map(|batch| locked.judge(batch)).collect())
    }
}

/// Without the error's own words, which say that nothing was written.
fn cause_of(error: &Error) -> String {
    std::error::Error::source(error).map(ToString::to_string).unwrap_or_default()
}

/// A key to delete becomes a placeholder here, so that the one statement makes every change. The
/// quotes are doubled, since the rows go inside a string.
fn rows_of(batch: &Batch) -> String {
    let rows = batch.changes.iter().map(|(key, value)| {
        format!("({},{})", literal(key), value.as_deref().map_or_else(|| "NULL".into(), literal))
    });
    rows.collect::<Vec<_>>().join(",").replace('\'', "''")
}

impl Ordered for Inside<'_> {
    fn read<'a>(&'a self, scans: &'a [Scan]) -> StoreFuture<'a, Vec<Vec<Pair>>> {
        Box::pin(async move {
            let connection = &mut **self.connection.lock().await;
            if self.server.clock.is_in_doubt() {
                self.server.read_clock(connection).await.map_err(failed)?;
            }
            self.scan(connection, scans).await
        })
    }

    fn write<'a>(&'a self, batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>> {
        Box::pin(self.write_batches(batches))
    }

    /// A batch's statement gets an eighth of a packet for punctuation, and the rest for digits.
    fn limits(&self) -> Limits {
        let eighth = self.server.room / 8;
        Limits {
            batch_keys: eighth / PUNCTUATION,
            batch_bytes: 7 * eighth / 2,
            ..self.server.limits()
        }
    }

    fn in_transaction(&self) -> bool {
        true
    }

    fn time_limit(&self) -> Duration {
        self.time_limit
    }

    fn server_time(&self) -> Option<Timestamp> {
        self.server.clock.now()
    }
}
