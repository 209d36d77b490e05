//! A store with every feature, on any database with ordered keys and an atomic batch.
//!
//! An operation's [record] decides every commit, and its history, indexes, children and outbox rows
//! are [keys] that change in the same batch. docs/reference/format-ordered.md specifies them.

mod batch;
mod call;
mod commit;
mod contract;
mod families;
mod keys;
mod load;
mod memo;
mod outbox;
mod pieces;
mod purge;
mod record;
mod search;

use alloc::{boxed::Box, string::String, sync::Arc, vec::Vec};
use core::{fmt, time::Duration};

pub use contract::{Batch, Direction, Limits, Ordered, Pair, Scan};

use self::{call::Call, memo::Memo};
use super::{
    Backlog, Child, Commit, Committed, FullStore, Leased, Loaded, Outbox, Pending, Plan, Query,
    Sender, Settlement, Standing, Store, StoreFuture,
};
use crate::{Digest, Timestamp};

/// A store on any [`Ordered`] database, with searches, sweeps, families and an outbox.
///
/// A write costs what it changes. Large values, long histories and purges are cut to fit the
/// database's [`Limits`]. What has to be atomic and does not fit, such as very many children created
/// in one call, is refused as [`Limit`](crate::ErrorKind::Limit).
///
/// Make one and share it, or clone it: it remembers what it last read, which saves a read in each
/// write.
#[derive(Clone, Default)]
pub struct OrderedStore<O> {
    database: O,
    memo: Arc<Memo>,
}

impl<O> OrderedStore<O> {
    /// Keeps operations in `database`. Every key that it reads or writes begins with `lc` and a zero
    /// byte, so the database may hold others.
    pub fn new(database: O) -> Self {
        Self { database, memo: Arc::default() }
    }

    /// The database, for calls of your own.
    pub fn database(&self) -> &O {
        &self.database
    }
}

impl<O> fmt::Debug for OrderedStore<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OrderedStore").finish_non_exhaustive()
    }
}

/// Hands each method to the one of the same name on a [`Call`].
macro_rules! calls {
    ($(fn $method:ident($($argument:ident: $type:ty),*) -> $answer:ty;)+) => {$(
        #[allow(clippy::needless_lifetimes, reason = "one pattern serves every method")]
        fn $method<'a>(&'a self, $($argument: $type),*) -> StoreFuture<'a, $answer> {
            fn erased<'a>(call: Call<'a>, $($argument: $type),*) -> StoreFuture<'a, $answer> {
                Box::pin(async move {
                    call.$method($($argument),*).await.map_err(|error| call.failure(error))
                })
            }
            erased(Call::new(&self.database, &self.memo), $($argument),*)
        }
    )+};
}

impl<O: Ordered> Store for OrderedStore<O> {
    calls! {
        fn load(kind: &'a str, ids: &'a [&'a str]) -> Vec<Loaded>;
        fn commit(commits: Vec<Commit>) -> Vec<Committed>;
        fn log(kind: &'a str, id: &'a str, after: u64, limit: usize) -> Vec<Vec<u8>>;
        fn blobs(kind: &'a str, id: &'a str, keys: &'a [Digest]) -> Vec<Option<Arc<[u8]>>>;
        fn versions(kind: &'a str, ids: &'a [&'a str]) -> Vec<Option<u64>>;
        fn count_children(kind: &'a str, parents: &'a [(&'a str, u64)], cap: u64)
            -> Vec<Vec<(Standing, u64)>>;
        fn has_open_child(kind: &'a str, parent: &'a (&'a str, u64)) -> bool;
        fn children(kind: &'a str, id: &'a str, after: Option<(&'a str, &'a str)>, limit: usize)
            -> Vec<Child>;
        fn abandon_child(kind: &'a str, id: &'a str) -> ();
    }

    fn keeps_outbox(&self) -> bool {
        true
    }

    fn in_transaction(&self) -> bool {
        self.database.in_transaction()
    }

    fn time_limit(&self) -> Duration {
        self.database.time_limit()
    }

    fn server_time(&self) -> Option<Timestamp> {
        self.database.server_time()
    }
}

/// It reserves no work, so hosts race for it. A reservation would be a durable write that hosts race
/// for in just the same way, while a lost claim writes nothing.
impl<O: Ordered> Query for OrderedStore<O> {
    fn for_workers(&self) -> Option<Arc<dyn FullStore>> {
        let database = self.database.for_workers()?;
        Some(Arc::new(OrderedStore { database, memo: Arc::clone(&self.memo) }))
    }

    calls! {
        fn search(kind: &'a str, plan: &'a Plan, limit: usize) -> Vec<(Timestamp, String)>;
        fn count_by_state(kind: &'a str, plan: &'a Plan) -> Vec<(u8, u64)>;
        fn due(kind: &'a str, until: Timestamp, after: Option<(Timestamp, &'a str)>, limit: usize)
            -> Vec<(Timestamp, String)>;
        fn recounts(kind: &'a str, after: Option<(&'a str, u64)>, limit: usize)
            -> Vec<(String, u64)>;
        fn clear_recounts(kind: &'a str, recounts: &'a [(&'a str, u64)]) -> ();
        fn state_tags(kind: &'a str) -> Vec<u8>;
        fn drop_tombstones(kind: &'a str, before: Timestamp, limit: usize) -> u64;
        fn conflicts(kind: &'a str, limit: usize) -> Vec<(String, Vec<u8>)>;
        fn backlog(kind: &'a str) -> Backlog;
        fn commit_together(commits: Vec<Commit>) -> Committed;
    }
}

impl<O: Ordered> Outbox for OrderedStore<O> {
    calls! {
        fn lease(kind: &'a str, sender: &'a Sender, limit: usize) -> Leased;
        fn settle(kind: &'a str, sender: &'a Sender, settlements: Vec<Settlement>) -> Vec<bool>;
        fn list_set_aside(kind: &'a str, after: Option<(&'a str, u64)>, limit: usize)
            -> Vec<Pending>;
        fn put_back(kind: &'a str, rows: &'a [(&'a str, u64)]) -> u64;
        fn discard(kind: &'a str, rows: &'a [(&'a str, u64)]) -> u64;
    }
}
