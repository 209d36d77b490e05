//! The stores: on a pool, and inside a transaction.

use std::fmt;

use futures_util::lock::Mutex;
use lifecycle_core::{
    Error, Timestamp,
    store::{Commit, Committed, Loaded, Outbox, Pending, Query, Selector, Store, StoreFuture},
};
use sqlx::{PgConnection, PgPool, Postgres, Transaction};

use crate::{commit, link::Session, outbox, read, schema};

/// Keeps operations in PostgreSQL, through the application's pool. Clones share the pool.
///
/// An update takes one connection and two statements, and holds no lock between them. The pool's
/// default isolation level makes no difference to its result. It works behind PgBouncer in
/// transaction mode, with `max_prepared_statements` set there or with sqlx's statement cache off.
///
/// A write whose future is dropped may still commit, whole. Repeat it with the same event id.
#[derive(Clone, Debug)]
pub struct PostgresStore {
    pool: PgPool,
}

impl PostgresStore {
    /// Finds the tables on the pool's `search_path`, and creates them if there are none. Any number
    /// of hosts may do so at once.
    ///
    /// Where the [`MIGRATIONS`](crate::MIGRATIONS) have been run this only reads, so it needs no right
    /// to create tables and works on a standby.
    ///
    /// ```no_run
    /// use lifecycle_postgres::{PostgresStore, sqlx::PgPool};
    ///
    /// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
    /// let pool = PgPool::connect("postgres://localhost/shop").await?;
    /// let store = PostgresStore::open(pool).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`NewerSchema`] if a newer release made the tables, [`Foreign`] if something else has their
    /// names, [`ReadOnly`] if they are missing and may not be created, [`Disconnected`] if the
    /// server cannot be reached, and [`Other`] if the database's encoding cannot hold all text.
    ///
    /// [`NewerSchema`]: lifecycle_core::StoreFault::NewerSchema
    /// [`Foreign`]: lifecycle_core::StoreFault::Foreign
    /// [`ReadOnly`]: lifecycle_core::StoreFault::ReadOnly
    /// [`Disconnected`]: lifecycle_core::StoreFault::Disconnected
    /// [`Other`]: lifecycle_core::StoreFault::Other
    pub async fn open(pool: PgPool) -> Result<Self, Error> {
        schema::prepare(&pool).await?;
        Ok(Self { pool })
    }

    /// The pool that it was opened on.
    pub fn pool(&self) -> &PgPool {
        &self.pool
    }
}

/// A store whose writes commit or roll back with the application's transaction.
///
/// A refused command leaves the transaction usable, and at `READ COMMITTED` so does a lost race.
/// At stricter levels the server answers a lost race by giving the transaction up, which is
/// [`Aborted`](lifecycle_core::StoreFault::Aborted).
///
/// Roll back after any [store error](lifecycle_core::ErrorKind::Store) or a dropped write.
/// PostgreSQL answers `COMMIT` in a failed transaction by rolling back, without an error.
pub struct PostgresTransaction<'t> {
    connection: Mutex<&'t mut PgConnection>,
}

impl<'t> PostgresTransaction<'t> {
    /// Works inside `transaction`. Drop it to have the transaction back.
    ///
    /// `opened` must be on the same database and `search_path`. It shows that the tables have been
    /// checked, which saves a round trip in every transaction.
    pub fn new(opened: &PostgresStore, transaction: &'t mut Transaction<'_, Postgres>) -> Self {
        let _ = opened;
        Self { connection: Mutex::new(transaction) }
    }
}

impl fmt::Debug for PostgresTransaction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresTransaction").finish_non_exhaustive()
    }
}

/// The required methods of [`Store`], on the link that the expression gives.
macro_rules! store_methods {
    ($self:ident => $link:expr) => {
        fn load<'a>(&'a $self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
            Box::pin(read::load($link, kind, ids))
        }

        fn commit(&$self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
            Box::pin(commit::commit($link, commits))
        }

        fn log<'a>(
            &'a $self,
            kind: &'a str,
            id: &'a str,
            after: u64,
            limit: usize,
        ) -> StoreFuture<'a, Vec<Vec<u8>>> {
            Box::pin(read::log($link, kind, id, after, limit))
        }
    };
}

macro_rules! impl_query_and_outbox {
    ($store:ty, $self:ident => $link:expr) => {
        impl Query for $store {
            fn list<'a>(
                &'a $self,
                kind: &'a str,
                selector: Selector<'a>,
                after: Option<&'a str>,
                limit: usize,
            ) -> StoreFuture<'a, Vec<String>> {
                Box::pin(read::list($link, kind, selector, after, limit))
            }

            fn count<'a>(&'a $self, kind: &'a str, selector: Selector<'a>) -> StoreFuture<'a, u64> {
                Box::pin(read::count($link, kind, selector))
            }

            fn due<'a>(
                &'a $self,
                kind: &'a str,
                until: Timestamp,
                after: Option<(Timestamp, &'a str)>,
                limit: usize,
            ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
                Box::pin(read::due($link, kind, until, after, limit))
            }
        }

        impl Outbox for $store {
            fn pending<'a>(
                &'a $self,
                kind: &'a str,
                after: Option<(&'a str, u64)>,
                limit: usize,
            ) -> StoreFuture<'a, Vec<Pending>> {
                Box::pin(outbox::pending($link, kind, after, limit))
            }

            fn acknowledge<'a>(
                &'a $self,
                kind: &'a str,
                id: &'a str,
                number: u64,
            ) -> StoreFuture<'a, ()> {
                Box::pin(outbox::acknowledge($link, kind, id, number))
            }
        }
    };
}

impl Store for PostgresStore {
    store_methods!(self => Session::new(&self.pool));

    fn session(&self) -> Option<Box<dyn Store + Send + Sync + '_>> {
        Some(Box::new(Session::new(&self.pool)))
    }
}

impl Store for Session<'_> {
    store_methods!(self => self);
}

impl Store for PostgresTransaction<'_> {
    store_methods!(self => &self.connection);

    fn in_transaction(&self) -> bool {
        true
    }
}

impl_query_and_outbox!(PostgresStore, self => Session::new(&self.pool));
impl_query_and_outbox!(PostgresTransaction<'_>, self => &self.connection);
