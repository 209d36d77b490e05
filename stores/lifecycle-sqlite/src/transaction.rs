//! The store that works inside the caller's transaction.

use lifecycle_core::{
    Error, StoreFault, Timestamp,
    store::{Commit, Committed, Loaded, Outbox, Pending, Query, Selector, Store, StoreFuture},
};
use rusqlite::Connection;

use crate::{
    atomic::in_savepoint,
    fault::{fault, unwritten},
    read, schema,
    write::{Change, execute},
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
    /// # Errors
    ///
    /// A [`StoreFault`]: `Foreign` if [`migrate`](crate::migrate) has not made the tables,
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
        schema::check_version(connection)?;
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
}

fn write(connection: &Connection, change: &Change) -> Result<Vec<Committed>, Error> {
    in_savepoint(connection, || change.apply(connection))
}

impl Store for SqliteTransaction<'_> {
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        self.ready(|connection| read::load(connection, kind, ids))
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        self.ready(|connection| write(connection, &Change::Commits(commits)))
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
}

impl Query for SqliteTransaction<'_> {
    fn list<'a>(
        &'a self,
        kind: &'a str,
        selector: Selector<'a>,
        after: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>> {
        self.ready(|connection| read::list(kind, selector, after, limit)?.run(connection))
    }

    fn count<'a>(&'a self, kind: &'a str, selector: Selector<'a>) -> StoreFuture<'a, u64> {
        self.ready(|connection| Ok(read::count(kind, selector)?.run(connection)?.iter().sum()))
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
}

impl Outbox for SqliteTransaction<'_> {
    fn pending<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Pending>> {
        self.ready(|connection| read::pending(kind, after, limit).run(connection))
    }

    fn acknowledge<'a>(&'a self, kind: &'a str, id: &'a str, number: u64) -> StoreFuture<'a, ()> {
        let change = Change::Acknowledge { kind: kind.into(), id: id.into(), number };
        self.ready(|connection| write(connection, &change).map(drop))
    }
}
