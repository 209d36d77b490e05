//! The store that works inside the caller's transaction.

use std::sync::Arc;

use lifecycle_core::{
    Digest, Error, StoreFault, Timestamp,
    store::{
        Backlog, Child, Commit, Committed, Leased, Loaded, Outbox, Pending, Plan, Query, Sender,
        Settlement, Standing, Store, StoreFuture,
    },
};
use rusqlite::Connection;

use crate::{
    atomic::{execute, in_savepoint},
    family,
    fault::{fault, unwritten},
    kinds, load, outbox, read, schema, search, write,
};

/// A store inside your own transaction, so that your rows and a transition commit or roll back
/// together.
///
/// Each call does its work at once, on the calling thread and with the connection's own settings,
/// so `block_on` is all it needs. A failed call writes nothing and leaves the transaction usable,
/// unless it fails as [`StoreFault::Aborted`]: then roll back and start again.
///
/// ```
/// use lifecycle_sqlite::{SqliteTransaction, rusqlite::Connection};
///
/// let mut connection = Connection::open_in_memory()?;
/// lifecycle_sqlite::migrate(&connection)?;
///
/// let transaction = connection.transaction()?;
/// let store = SqliteTransaction::new(&transaction)?;
/// // Write your own rows through `transaction`, and give `store` to a tracker.
/// transaction.commit()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SqliteTransaction<'a> {
    connection: &'a Connection,
}

impl<'a> SqliteTransaction<'a> {
    /// Joins a transaction, and takes the database's write lock if it does not hold it yet.
    /// Pass a `Transaction`, a `Savepoint`, or a connection on which you have run `BEGIN`.
    ///
    /// An update reads before it writes, and SQLite lets no transaction wait for the write lock
    /// once it has read. If you read first yourself, begin the transaction as
    /// [`Immediate`](rusqlite::TransactionBehavior::Immediate).
    ///
    /// It never migrates: call [`migrate`](crate::migrate) or open a store first.
    ///
    /// # Errors
    ///
    /// A [`StoreFault`]: `Foreign` if [`migrate`](crate::migrate) is still to run,
    /// `NewerSchema`, `Locked` if another connection keeps the lock, or `Aborted` if one has
    /// committed since this transaction first read.
    pub fn new(transaction: &'a Connection) -> Result<Self, Error> {
        let store = Self { connection: transaction };
        let connection = store.connection()?;
        if let Err(error) = execute(connection, "DELETE FROM lifecycle_schema WHERE 0", []) {
            match fault(&error) {
                // Such a connection can still read, and each write will say why it cannot.
                StoreFault::ReadOnly => {}
                StoreFault::Foreign => {
                    let reason = format!("{error}; call lifecycle_sqlite::migrate first");
                    return Err(Error::store(StoreFault::Foreign, reason));
                }
                _ => return Err(unwritten(error)),
            }
        }
        schema::require_all(schema::recorded_steps(connection)?)?;
        Ok(store)
    }

    /// Some errors make SQLite roll back by itself. A write after that would commit on its own.
    fn connection(&self) -> Result<&'a Connection, Error> {
        if self.connection.is_autocommit() {
            return Err(Error::store(
                StoreFault::Aborted,
                "no transaction is open on the connection",
            ));
        }
        Ok(self.connection)
    }

    fn ready<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> StoreFuture<'static, T> {
        Box::pin(std::future::ready(self.connection().and_then(work)))
    }

    fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> StoreFuture<'static, T> {
        self.ready(|connection| in_savepoint(connection, || work(connection)))
    }
}

impl Store for SqliteTransaction<'_> {
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        self.ready(|connection| load::load(connection, kind, ids))
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        self.write(|connection| write::commit_all(connection, &commits))
    }

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        self.ready(|connection| read::log(kind, id, after, limit).run(connection))
    }

    fn in_transaction(&self) -> bool {
        true
    }

    fn keeps_outbox(&self) -> bool {
        true
    }

    fn blobs<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        keys: &'a [Digest],
    ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> {
        self.ready(|connection| load::blobs(connection, kind, id, keys))
    }

    fn count_children<'a>(
        &'a self,
        kind: &'a str,
        parents: &'a [(&'a str, u64)],
        cap: u64,
    ) -> StoreFuture<'a, Vec<Vec<(Standing, u64)>>> {
        self.ready(|connection| family::count(connection, kind, parents, cap).map_err(unwritten))
    }

    fn children<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: Option<(&'a str, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Child>> {
        self.ready(|connection| {
            family::list(connection, (kind, id), after.unwrap_or_default(), limit)
                .map_err(unwritten)
        })
    }

    fn abandon_child<'a>(&'a self, kind: &'a str, id: &'a str) -> StoreFuture<'a, ()> {
        self.write(|connection| family::abandon(connection, kind, id).map_err(unwritten))
    }
}

impl Query for SqliteTransaction<'_> {
    fn commit_together(&self, commits: Vec<Commit>) -> StoreFuture<'_, Committed> {
        self.write(|connection| write::commit_together(connection, &commits))
    }

    fn due<'a>(
        &'a self,
        kind: &'a str,
        until: Timestamp,
        after: Option<(Timestamp, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        self.ready(|connection| read::due(kind, until, after, limit).run(connection))
    }

    fn recounts<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, u64)>> {
        self.ready(|connection| {
            family::recounts(connection, kind, after.unwrap_or_default(), limit).map_err(unwritten)
        })
    }

    fn clear_recounts<'a>(
        &'a self,
        kind: &'a str,
        recounts: &'a [(&'a str, u64)],
    ) -> StoreFuture<'a, ()> {
        self.write(|connection| {
            family::clear_recounts(connection, kind, recounts).map_err(unwritten)
        })
    }

    fn state_tags<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Vec<u8>> {
        self.ready(|connection| kinds::state_tags(connection, kind))
    }

    fn drop_tombstones<'a>(
        &'a self,
        kind: &'a str,
        before: Timestamp,
        limit: usize,
    ) -> StoreFuture<'a, u64> {
        self.write(|connection| write::drop_tombstones(connection, kind, before, limit))
    }

    fn search<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        self.ready(|connection| search::page(kind, plan, limit)?.run(connection))
    }

    fn count_by_state<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
    ) -> StoreFuture<'a, Vec<(u8, u64)>> {
        self.ready(|connection| search::count_by_state(kind, plan)?.run(connection))
    }

    fn conflicts<'a>(
        &'a self,
        kind: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, Vec<u8>)>> {
        self.ready(|connection| search::conflicts(kind, limit).run(connection))
    }

    fn backlog<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Backlog> {
        self.ready(|connection| outbox::backlog(connection, kind).map_err(unwritten))
    }
}

impl Outbox for SqliteTransaction<'_> {
    fn lease<'a>(
        &'a self,
        kind: &'a str,
        sender: &'a Sender,
        limit: usize,
    ) -> StoreFuture<'a, Leased> {
        self.write(|connection| outbox::lease(connection, kind, sender, limit).map_err(unwritten))
    }

    fn settle<'a>(
        &'a self,
        kind: &'a str,
        sender: &'a Sender,
        settlements: Vec<Settlement>,
    ) -> StoreFuture<'a, Vec<bool>> {
        self.write(|connection| {
            outbox::settle(connection, kind, sender, &settlements).map_err(unwritten)
        })
    }

    fn list_set_aside<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Pending>> {
        self.ready(|connection| read::set_aside(kind, after, limit).run(connection))
    }

    fn put_back<'a>(&'a self, kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64> {
        self.write(|connection| outbox::put_back(connection, kind, rows).map_err(unwritten))
    }

    fn discard<'a>(&'a self, kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64> {
        self.write(|connection| outbox::discard(connection, kind, rows).map_err(unwritten))
    }
}
