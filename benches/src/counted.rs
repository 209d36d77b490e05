//! A store that counts the reads that reach it.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use lifecycle_core::{
    Digest, Timestamp,
    store::{
        Backlog, Child, Commit, Committed, Loaded, Outbox, Pending, Query,
        Plan, Standing, Store, StoreFuture,
    },
};

use crate::database::AnyStore;

pub struct Counted {
    inner: AnyStore,
    calls: AtomicUsize,
}

impl Counted {
    pub fn new(inner: AnyStore) -> Self {
        Self { inner, calls: AtomicUsize::new(0) }
    }

    /// The calls since the last time that it was asked.
    pub fn take_calls(&self) -> usize {
        self.calls.swap(0, Relaxed)
    }
}

macro_rules! counted {
    ($(fn $method:ident($($argument:ident: $type:ty),*) -> $answer:ty;)+) => {$(
        fn $method<'a>(&'a self, $($argument: $type),*) -> StoreFuture<'a, $answer> {
            self.calls.fetch_add(1, Relaxed);
            self.inner.$method($($argument),*)
        }
    )+};
}

impl Store for Counted {
    counted! {
        fn load(kind: &'a str, ids: &'a [&'a str]) -> Vec<Loaded>;
        fn load_without_blobs(kind: &'a str, ids: &'a [&'a str]) -> Vec<Loaded>;
        fn blobs(kind: &'a str, id: &'a str, keys: &'a [Digest]) -> Vec<Option<Arc<[u8]>>>;
        fn commit(commits: Vec<Commit>) -> Vec<Committed>;
        fn log(kind: &'a str, id: &'a str, after: u64, limit: usize) -> Vec<Vec<u8>>;
        fn count_children(kind: &'a str, parents: &'a [(&'a str, u64)], cap: u64) -> Vec<Vec<(Standing, u64)>>;
        fn children(kind: &'a str, id: &'a str, after: Option<(&'a str, &'a str)>, limit: usize) -> Vec<Child>;
    }

    fn keeps_outbox(&self) -> bool {
        true
    }

    fn keeps_blobs(&self) -> bool {
        self.inner.keeps_blobs()
    }
}

impl Query for Counted {
    counted! {
        fn due(kind: &'a str, until: Timestamp, after: Option<(Timestamp, &'a str)>, limit: usize)
            -> Vec<(Timestamp, String)>;
        fn state_tags(kind: &'a str) -> Option<Vec<u8>>;
        fn search(
            kind: &'a str, plan: &'a Plan, limit: usize
        ) -> Vec<(Timestamp, String)>;
        fn count_by_state(kind: &'a str, plan: &'a Plan) -> Vec<(u8, u64)>;
        fn conflicts(kind: &'a str, limit: usize) -> Vec<(String, Vec<u8>)>;
        fn backlog(kind: &'a str) -> Option<Backlog>;
    }
}

impl Outbox for Counted {
    counted! {
        fn pending(kind: &'a str, after: Option<(&'a str, u64)>, limit: usize) -> Vec<Pending>;
        fn acknowledge(kind: &'a str, id: &'a str, number: u64) -> ();
    }
}
