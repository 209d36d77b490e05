//! The stores: on a pool, and inside a transaction.

use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use lifecycle_core::{
    Digest, Error, Timestamp,
    store::{
        Backlog, Child, Commit, Committed, FullStore, Leased, Loaded, Outbox, Pending, Plan, Query,
        Reserved, Sender, Settlement, Standing, Store, StoreFuture, TIME_LIMIT,
    },
};
use sqlx::{PgPool, Postgres, Transaction};

use crate::{
    commit, family, kinds,
    link::{Inside, Link, Session},
    load,
    outbox::{self, lease, set_aside},
    read, schema, search,
    server::Server,
    tombstones,
    workers::WorkersPool,
};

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
    server: Arc<Server>,
    time_limit: Duration,
    /// It is made when a registry first works a job.
    workers: Arc<OnceLock<WorkersPool>>,
    is_for_workers: bool,
}

impl PostgresStore {
    /// Finds the tables on the pool's `search_path`, creates them if there are none, and runs the
    /// [`MIGRATIONS`](crate::MIGRATIONS) that they lack. Any number of hosts may do so at once.
    ///
    /// A migration happens whole or not at all, and holds up other hosts while it runs. Where none is
    /// due, `open` needs no right to change the tables, and works on a standby.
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
    /// names, [`ReadOnly`] if they may not be created or migrated, [`Locked`] if something keeps them
    /// from being migrated, [`Disconnected`] if the server cannot be reached, and [`Other`] if the
    /// database's encoding cannot hold all text. The message has the cure.
    ///
    /// [`NewerSchema`]: lifecycle_core::StoreFault::NewerSchema
    /// [`Foreign`]: lifecycle_core::StoreFault::Foreign
    /// [`ReadOnly`]: lifecycle_core::StoreFault::ReadOnly
    /// [`Disconnected`]: lifecycle_core::StoreFault::Disconnected
    /// [`Locked`]: lifecycle_core::StoreFault::Locked
    /// [`Other`]: lifecycle_core::StoreFault::Other
    pub async fn open(pool: PgPool) -> Result<Self, Error> {
        schema::migrate(&pool).await?;
        Self::on(pool).await
    }

    /// Opens a store that is already there, and never creates or migrates anything. It is for a tool
    /// that looks into an application's database.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open). Tables that are missing or still to be migrated are
    /// [`Foreign`](lifecycle_core::StoreFault::Foreign).
    pub async fn open_existing(pool: PgPool) -> Result<Self, Error> {
        schema::require_all(&pool).await?;
        Self::on(pool).await
    }

    async fn on(pool: PgPool) -> Result<Self, Error> {
        schema::check_grants(&pool).await?;
        let (server, workers) = Default::default();
        let store = Self { pool, server, time_limit: TIME_LIMIT, workers, is_for_workers: false };
        store.link().keep_time().await?;
        Ok(store)
    }

    /// Sets how long the trackers that are then made on it wait for one call, in place of 30 seconds.
    /// See [`Store::time_limit`].
    #[must_use]
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// The pool that it was opened on.
    pub fn pool(&self) -> &PgPool {
        &self.pool
    }

    fn link(&self) -> Session<'_> {
        let pool = match self.is_for_workers {
            true => {
                self.workers.get_or_init(|| WorkersPool::beside(&self.pool)).following(&self.pool)
            }
            false => &self.pool,
        };
        Session::new(pool, &self.server)
    }
}

/// A store whose writes commit or roll back with the application's transaction.
///
/// A refused command leaves the transaction usable, and at `READ COMMITTED` so does a lost race.
/// At stricter levels the server answers a lost race by giving the transaction up, which is
/// [`Aborted`](lifecycle_core::StoreFault::Aborted).
///
/// A call that creates children takes several statements. If it is dropped midway, the
/// transaction's commit fails. Any other write that is dropped is in the transaction whole, or not
/// at all.
///
/// Roll back after a [store error](lifecycle_core::ErrorKind::Store): PostgreSQL answers `COMMIT`
/// in a failed transaction by rolling back, without an error.
pub struct PostgresTransaction<'t> {
    link: Inside<'t>,
    time_limit: Duration,
}

impl<'t> PostgresTransaction<'t> {
    /// Works inside `transaction`. Drop it to have the transaction back.
    ///
    /// `opened` must be on the same database and `search_path`, and its role must have no right on
    /// the tables that the transaction's lacks. What it has learnt saves a round trip in each one.
    pub fn new(opened: &PostgresStore, transaction: &'t mut Transaction<'_, Postgres>) -> Self {
        Self {
            link: Inside::new(transaction, Arc::clone(&opened.server)),
            time_limit: opened.time_limit,
        }
    }
}

impl fmt::Debug for PostgresTransaction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresTransaction").finish_non_exhaustive()
    }
}

/// The common methods of [`Store`], on the link that the expression gives.
macro_rules! store_methods {
    ($self:ident => $link:expr) => {
        fn load<'a>(&'a $self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
            Box::pin(load::load($link, kind, ids))
        }

        fn blobs<'a>(
            &'a $self,
            kind: &'a str,
            id: &'a str,
            keys: &'a [Digest],
        ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> {
            Box::pin(load::blobs($link, kind, id, keys))
        }

        fn versions<'a>(
            &'a $self,
            kind: &'a str,
            ids: &'a [&'a str],
        ) -> StoreFuture<'a, Vec<Option<u64>>> {
            Box::pin(load::versions($link, kind, ids))
        }

        fn count_children<'a>(
            &'a $self,
            kind: &'a str,
            parents: &'a [(&'a str, u64)],
            cap: u64,
        ) -> StoreFuture<'a, Vec<Vec<(Standing, u64)>>> {
            Box::pin(family::count($link, kind, parents, cap))
        }

        fn has_open_child<'a>(
            &'a $self,
            kind: &'a str,
            parent: &'a (&'a str, u64),
        ) -> StoreFuture<'a, bool> {
            Box::pin(family::has_open($link, kind, *parent))
        }

        fn children<'a>(
            &'a $self,
            kind: &'a str,
            id: &'a str,
            after: Option<(&'a str, &'a str)>,
            limit: usize,
        ) -> StoreFuture<'a, Vec<Child>> {
            Box::pin(family::list($link, kind, id, after, limit))
        }

        fn abandon_child<'a>(&'a $self, kind: &'a str, id: &'a str) -> StoreFuture<'a, ()> {
            Box::pin(family::abandon($link, kind, id))
        }

        fn keeps_outbox(&$self) -> bool {
            true
        }

        fn server_time(&$self) -> Option<Timestamp> {
            $link.server().clock.now()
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
    ($store:ty, $self:ident => $link:expr $(, { $($more:item)* })?) => {
        impl Query for $store {
            $($($more)*)?

            fn commit_together(&$self, commits: Vec<Commit>) -> StoreFuture<'_, Committed> {
                Box::pin(commit::commit_together($link, commits))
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

            fn recounts<'a>(
                &'a $self,
                kind: &'a str,
                after: Option<(&'a str, u64)>,
                limit: usize,
            ) -> StoreFuture<'a, Vec<(String, u64)>> {
                Box::pin(family::recounts($link, kind, after, limit))
            }

            fn clear_recounts<'a>(
                &'a $self,
                kind: &'a str,
                recounts: &'a [(&'a str, u64)],
            ) -> StoreFuture<'a, ()> {
                Box::pin(family::clear_recounts($link, kind, recounts))
            }

            fn state_tags<'a>(&'a $self, kind: &'a str) -> StoreFuture<'a, Vec<u8>> {
                Box::pin(kinds::state_tags($link, kind))
            }

            fn drop_tombstones<'a>(
                &'a $self,
                kind: &'a str,
                before: Timestamp,
                limit: usize,
            ) -> StoreFuture<'a, u64> {
                Box::pin(tombstones::drop_older($link, kind, before, limit))
            }

            fn search<'a>(
                &'a $self,
                kind: &'a str,
                plan: &'a Plan,
                limit: usize,
            ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
                Box::pin(search::search($link, kind, plan, limit))
            }

            fn count_by_state<'a>(
                &'a $self,
                kind: &'a str,
                plan: &'a Plan,
            ) -> StoreFuture<'a, Vec<(u8, u64)>> {
                Box::pin(search::count_by_state($link, kind, plan))
            }

            fn conflicts<'a>(
                &'a $self,
                kind: &'a str,
                limit: usize,
            ) -> StoreFuture<'a, Vec<(String, Vec<u8>)>> {
                Box::pin(search::conflicts($link, kind, limit))
            }

            fn backlog<'a>(&'a $self, kind: &'a str) -> StoreFuture<'a, Backlog> {
                Box::pin(outbox::backlog($link, kind))
            }
        }

        impl Outbox for $store {
            fn lease<'a>(
                &'a $self,
                kind: &'a str,
                sender: &'a Sender,
                limit: usize,
            ) -> StoreFuture<'a, Leased> {
                Box::pin(lease::lease($link, kind, sender, limit))
            }

            fn settle<'a>(
                &'a $self,
                kind: &'a str,
                sender: &'a Sender,
                settlements: Vec<Settlement>,
            ) -> StoreFuture<'a, Vec<bool>> {
                Box::pin(lease::settle($link, kind, sender, settlements))
            }

            fn list_set_aside<'a>(
                &'a $self,
                kind: &'a str,
                after: Option<(&'a str, u64)>,
                limit: usize,
            ) -> StoreFuture<'a, Vec<Pending>> {
                Box::pin(set_aside::list($link, kind, after, limit))
            }

            fn put_back<'a>(
                &'a $self,
                kind: &'a str,
                rows: &'a [(&'a str, u64)],
            ) -> StoreFuture<'a, u64> {
                Box::pin(set_aside::put_back($link, kind, rows))
            }

            fn discard<'a>(
                &'a $self,
                kind: &'a str,
                rows: &'a [(&'a str, u64)],
            ) -> StoreFuture<'a, u64> {
                Box::pin(set_aside::discard($link, kind, rows))
            }
        }
    };
}

impl Store for PostgresStore {
    store_methods!(self => self.link());

    fn time_limit(&self) -> Duration {
        self.time_limit
    }

    fn session(&self) -> Option<Box<dyn Store + Send + Sync + '_>> {
        Some(Box::new(self.link()))
    }
}

impl Store for Session<'_> {
    store_methods!(self => self);
}

impl Store for PostgresTransaction<'_> {
    store_methods!(self => &self.link);

    fn time_limit(&self) -> Duration {
        self.time_limit
    }

    fn in_transaction(&self) -> bool {
        true
    }
}

impl_query_and_outbox!(PostgresStore, self => self.link(), {
    fn reserve<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
        limit: usize,
    ) -> StoreFuture<'a, Reserved<'a>> {
        Box::pin(search::reserve(self.link(), kind, plan, limit))
    }

    fn for_workers(&self) -> Option<Arc<dyn FullStore>> {
        Some(Arc::new(Self { is_for_workers: true, ..self.clone() }))
    }
});
impl_query_and_outbox!(PostgresTransaction<'_>, self => &self.link);
