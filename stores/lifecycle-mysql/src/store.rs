//! The stores: on a pool, and inside a transaction.

use std::{fmt, sync::Arc, time::Duration};

use futures_util::lock::Mutex;
use lifecycle_core::{
    Error, delegate_store,
    store::{Ordered, OrderedStore},
};
use sqlx::{MySql, MySqlPool, Transaction};

use crate::{inside::Inside, on_pool::OnPool, schema::IfMissing};

/// Keeps operations in MySQL 8 or MariaDB 10.6, or later, through the application's pool. Clones
/// share the pool.
///
/// Each read and each write is a transaction of its own, whatever the pool's isolation level and
/// `autocommit`. A write that gives way in a deadlock is repeated.
///
/// A write whose future is dropped may still commit, whole. Repeat it with the same event id.
#[derive(Clone)]
pub struct MySqlStore(OrderedStore<OnPool>);

delegate_store!(MySqlStore);

impl MySqlStore {
    /// Finds the store's table in the pool's database, or creates it. Any number of hosts may do so
    /// at once. Where the table is there, `open` needs no right to create one.
    ///
    /// ```no_run
    /// use lifecycle_mysql::{MySqlStore, sqlx::MySqlPool};
    ///
    /// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
    /// let pool = MySqlPool::connect("mysql://localhost/shop").await?;
    /// let store = MySqlStore::open(pool).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Foreign`] if something else has the table's name, [`ReadOnly`] if it may not be created,
    /// [`Disconnected`] if the server cannot be reached, and [`Other`] if the pool names no database
    /// or `max_allowed_packet` is under 1 MiB.
    ///
    /// [`Foreign`]: lifecycle_core::StoreFault::Foreign
    /// [`ReadOnly`]: lifecycle_core::StoreFault::ReadOnly
    /// [`Disconnected`]: lifecycle_core::StoreFault::Disconnected
    /// [`Other`]: lifecycle_core::StoreFault::Other
    pub async fn open(pool: MySqlPool) -> Result<Self, Error> {
        OnPool::open(pool, IfMissing::Create).await.map(OrderedStore::new).map(Self)
    }

    /// Opens a store that is already there, and never creates one. It is for a tool that looks into
    /// an application's database.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open). A missing table is [`Foreign`](lifecycle_core::StoreFault::Foreign).
    pub async fn open_existing(pool: MySqlPool) -> Result<Self, Error> {
        OnPool::open(pool, IfMissing::Fail).await.map(OrderedStore::new).map(Self)
    }

    /// Sets how long the trackers that are then made on it wait for one call, in place of 30 seconds.
    /// See [`Store::time_limit`](lifecycle_core::store::Store::time_limit).
    #[must_use]
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        let mut database = self.0.database().clone();
        database.time_limit = time_limit;
        Self(OrderedStore::new(database))
    }

    /// Starts a transaction at `READ COMMITTED`, in which a [`MySqlTransaction`] can lose a race and
    /// go on. The server's default is stricter.
    ///
    /// # Errors
    ///
    /// Those of the pool's own `begin`.
    pub async fn begin(&self) -> sqlx::Result<Transaction<'static, MySql>> {
        let begin = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; START TRANSACTION";
        self.pool().begin_with(begin).await
    }

    /// The pool that it was opened on.
    pub fn pool(&self) -> &MySqlPool {
        &self.0.database().pool
    }

    /// The table as keys and values, for wrapping or testing it.
    pub fn database(&self) -> impl Ordered + Clone + use<> {
        self.0.database().clone()
    }
}

impl fmt::Debug for MySqlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MySqlStore").field("pool", self.pool()).finish_non_exhaustive()
    }
}

/// A store whose writes commit or roll back with the application's transaction.
///
/// A refused command leaves the transaction usable, and at `READ COMMITTED` so does a lost race. At
/// `REPEATABLE READ` a lost race is [`Aborted`](lifecycle_core::StoreFault::Aborted), as a deadlock
/// is at any level: roll back and start again.
///
/// A write that is dropped is in the transaction whole, or not at all. For that its changes, apart
/// from large values, must fit in one statement. More than two fifths of `max_allowed_packet` are
/// refused as [`Limit`](lifecycle_core::ErrorKind::Limit).
pub struct MySqlTransaction<'t>(OrderedStore<Inside<'t>>);

delegate_store!(MySqlTransaction<'_>);

impl<'t> MySqlTransaction<'t> {
    /// Works inside `transaction`. Drop it to have the transaction back.
    ///
    /// `opened` must be on the same database.
    pub fn new(opened: &MySqlStore, transaction: &'t mut Transaction<'_, MySql>) -> Self {
        let OnPool { server, time_limit, .. } = opened.0.database();
        Self(OrderedStore::new(Inside {
            connection: Mutex::new(&mut **transaction),
            server: Arc::clone(server),
            time_limit: *time_limit,
        }))
    }
}

impl fmt::Debug for MySqlTransaction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MySqlTransaction").finish_non_exhaustive()
    }
}
