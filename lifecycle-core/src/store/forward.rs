//! A reference, a box or an `Arc` of a store is that store. Every method is listed here, since
//! one that was left out would fall back to its default without a word.

use alloc::{boxed::Box, string::String, sync::Arc, vec::Vec};

use super::{
    Backlog, Child, Commit, Committed, Condition, Leased, Loaded, Order, Outbox, Pending, Query,
    Selector, Sender, Settlement, Standing, Store, StoreFuture,
};
use crate::{Digest, Timestamp};

macro_rules! forward {
    ($trait:ident $methods:tt) => {
        forward!($trait for &S, $methods);
        forward!($trait for Box<S>, $methods);
        forward!($trait for Arc<S>, $methods);
    };
    ($trait:ident for $pointer:ty, {
        $(fn $method:ident($($argument:ident: $type:ty),*) -> $answer:ty;)+
    }) => {
        #[allow(clippy::needless_lifetimes, reason = "one pattern serves every method")]
        impl<S: $trait + ?Sized> $trait for $pointer {$(
            fn $method<'a>(&'a self, $($argument: $type),*) -> $answer {
                (**self).$method($($argument),*)
            }
        )+}
    };
}

forward!(Store {
    fn load(kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>>;
    fn commit(commits: Vec<Commit>) -> StoreFuture<'a, Vec<Committed>>;
    fn log(kind: &'a str, id: &'a str, after: u64, limit: usize) -> StoreFuture<'a, Vec<Vec<u8>>>;
    fn session() -> Option<Box<dyn Store + Send + Sync + 'a>>;
    fn in_transaction() -> bool;
    fn keeps_outbox() -> bool;
    fn keeps_blobs() -> bool;
    fn load_without_blobs(kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>>;
    fn blobs(kind: &'a str, id: &'a str, keys: &'a [Digest])
        -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>>;
    fn purge_unreadable(kind: &'static str, id: &'a str, now: Timestamp)
        -> StoreFuture<'a, Committed>;
    fn versions(kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Option<u64>>>;
    fn commit_together(commits: Vec<Commit>) -> StoreFuture<'a, Committed>;
    fn count_children(kind: &'a str, parents: &'a [(&'a str, u64)], cap: u64)
        -> StoreFuture<'a, Vec<Vec<(Standing, u64)>>>;
    fn has_open_child(kind: &'a str, parent: &'a (&'a str, u64)) -> StoreFuture<'a, bool>;
    fn children(kind: &'a str, id: &'a str, after: Option<(&'a str, &'a str)>, limit: usize)
        -> StoreFuture<'a, Vec<Child>>;
    fn abandon_child(kind: &'a str, id: &'a str) -> StoreFuture<'a, ()>;
    fn server_time() -> Option<Timestamp>;
});

forward!(Query {
    fn list(kind: &'a str, selector: Selector<'a>, after: Option<&'a str>, limit: usize)
        -> StoreFuture<'a, Vec<String>>;
    fn count(kind: &'a str, selector: Selector<'a>) -> StoreFuture<'a, u64>;
    fn due(kind: &'a str, until: Timestamp, after: Option<(Timestamp, &'a str)>, limit: usize)
        -> StoreFuture<'a, Vec<(Timestamp, String)>>;
    fn state_tags(kind: &'a str) -> StoreFuture<'a, Option<Vec<u8>>>;
    fn drop_tombstones(kind: &'a str, before: Timestamp, limit: usize) -> StoreFuture<'a, u64>;
    fn search(
        kind: &'a str, conditions: &'a [Condition], order: Order,
        after: Option<(Timestamp, &'a str)>, limit: usize
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>>;
    fn count_by_state(kind: &'a str, conditions: &'a [Condition]) -> StoreFuture<'a, Vec<(u8, u64)>>;
    fn conflicts(kind: &'a str, limit: usize) -> StoreFuture<'a, Vec<(String, Vec<u8>)>>;
    fn backlog(kind: &'a str) -> StoreFuture<'a, Option<Backlog>>;
});

forward!(Outbox {
    fn pending(kind: &'a str, after: Option<(&'a str, u64)>, limit: usize)
        -> StoreFuture<'a, Vec<Pending>>;
    fn acknowledge(kind: &'a str, id: &'a str, number: u64) -> StoreFuture<'a, ()>;
    fn lease(kind: &'a str, sender: &'a Sender, limit: usize) -> StoreFuture<'a, Option<Leased>>;
    fn settle(kind: &'a str, sender: &'a Sender, settlements: Vec<Settlement>)
        -> StoreFuture<'a, Vec<bool>>;
    fn list_set_aside(kind: &'a str, after: Option<(&'a str, u64)>, limit: usize)
        -> StoreFuture<'a, Vec<Pending>>;
    fn put_back(kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64>;
    fn discard(kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64>;
});
