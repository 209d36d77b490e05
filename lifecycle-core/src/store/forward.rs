//! A reference, a box or an `Arc` of a store is that store. Every method is listed here, since
//! one that was left out would fall back to its default without a word.
//!
//! After the `=` is how [`Timed`] passes the call on, with the number of operations that it names.

use alloc::{boxed::Box, string::String, sync::Arc, vec::Vec};
use core::time::Duration;

use super::{
    Backlog, Child, Commit, Committed, FullStore, Leased, Loaded, Outbox, Pending, Plan, Query,
    Reserved, Sender, Settlement, Standing, Store, StoreFuture,
    tap::{Payload, Tapped},
    timed::{Timed, size_of},
};
use crate::{Digest, Timestamp};

macro_rules! forward {
    ($trait:ident as $delegate:ident $methods:tt) => {
        forward!($trait exported $delegate $methods);
        forward!($trait for &S, $methods);
        forward!($trait for Box<S>, $methods);
        forward!($trait for Arc<S>, $methods);
        forward!($trait timed $methods);
    };
    ($trait:ident exported $delegate:ident {
        $(fn $method:ident($($argument:ident: $type:ty),*) -> $answer:ty = $how:ident($($about:expr),*);)+
    }) => {
        #[doc(hidden)]
        #[macro_export]
        macro_rules! $delegate {
            ($newtype:ty) => {
                #[allow(clippy::needless_lifetimes, reason = "one pattern serves every method")]
                impl $trait for $newtype {$(
                    fn $method<'a>(&'a self, $($argument: $type),*) -> $answer {
                        $trait::$method(&self.0, $($argument),*)
                    }
                )+}
            };
        }
    };
    ($trait:ident timed {
        $(fn $method:ident($($argument:ident: $type:ty),*) -> $answer:ty = $how:ident($($about:expr),*);)+
    }) => {
        #[allow(clippy::needless_lifetimes, reason = "one pattern serves every method")]
        #[diagnostic::do_not_recommend]
        impl<S: $trait> $trait for Timed<S> {$(
            fn $method<'a>(&'a self, $($argument: $type),*) -> $answer {
                self.$how($($about,)* || self.store.$method($($argument),*))
            }
        )+}
    };
    ($trait:ident for $pointer:ty, {
        $(fn $method:ident($($argument:ident: $type:ty),*) -> $answer:ty = $how:ident($($about:expr),*);)+
    }) => {
        #[allow(clippy::needless_lifetimes, reason = "one pattern serves every method")]
        #[diagnostic::do_not_recommend]
        impl<S: $trait + ?Sized> $trait for $pointer {$(
            fn $method<'a>(&'a self, $($argument: $type),*) -> $answer {
                (**self).$method($($argument),*)
            }
        )+}
    };
}

forward!(Store as __delegate_store_methods {
    fn load(kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> = read(ids.len());
    fn commit(commits: Vec<Commit>) -> StoreFuture<'a, Vec<Committed>>
        = tapped(size_of(&commits), Tapped::new(&commits, Payload::Commits));
    fn log(kind: &'a str, id: &'a str, after: u64, limit: usize) -> StoreFuture<'a, Vec<Vec<u8>>>
        = read(1);
    fn session() -> Option<Box<dyn Store + Send + Sync + 'a>> = timed_too();
    fn in_transaction() -> bool = plain();
    fn time_limit() -> Duration = plain();
    fn keeps_outbox() -> bool = plain();
    fn blobs(kind: &'a str, id: &'a str, keys: &'a [Digest])
        -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> = read(1);
    fn versions(kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Option<u64>>>
        = read(ids.len());
    fn count_children(kind: &'a str, parents: &'a [(&'a str, u64)], cap: u64)
        -> StoreFuture<'a, Vec<Vec<(Standing, u64)>>> = read(parents.len());
    fn has_open_child(kind: &'a str, parent: &'a (&'a str, u64)) -> StoreFuture<'a, bool> = read(1);
    fn children(kind: &'a str, id: &'a str, after: Option<(&'a str, &'a str)>, limit: usize)
        -> StoreFuture<'a, Vec<Child>> = read(1);
    fn abandon_child(kind: &'a str, id: &'a str) -> StoreFuture<'a, ()> = write(1);
    fn server_time() -> Option<Timestamp> = plain();
});

forward!(Query as __delegate_query_methods {
    fn due(kind: &'a str, until: Timestamp, after: Option<(Timestamp, &'a str)>, limit: usize)
        -> StoreFuture<'a, Vec<(Timestamp, String)>> = read(1);
    fn recounts(kind: &'a str, after: Option<(&'a str, u64)>, limit: usize)
        -> StoreFuture<'a, Vec<(String, u64)>> = read(1);
    fn clear_recounts(kind: &'a str, recounts: &'a [(&'a str, u64)]) -> StoreFuture<'a, ()>
        = write(recounts.len());
    fn state_tags(kind: &'a str) -> StoreFuture<'a, Vec<u8>> = read(1);
    fn drop_tombstones(kind: &'a str, before: Timestamp, limit: usize) -> StoreFuture<'a, u64>
        = write(1);
    fn search(
        kind: &'a str, plan: &'a Plan, limit: usize
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> = read(1);
    fn reserve(kind: &'a str, plan: &'a Plan, limit: usize) -> StoreFuture<'a, Reserved<'a>>
        = reserving();
    fn for_workers() -> Option<Arc<dyn FullStore>> = plain();
    fn count_by_state(kind: &'a str, plan: &'a Plan) -> StoreFuture<'a, Vec<(u8, u64)>>
        = read(1);
    fn conflicts(kind: &'a str, limit: usize) -> StoreFuture<'a, Vec<(String, Vec<u8>)>> = read(1);
    fn backlog(kind: &'a str) -> StoreFuture<'a, Backlog> = read(1);
    fn commit_together(commits: Vec<Commit>) -> StoreFuture<'a, Committed>
        = tapped(size_of(&commits), Tapped::new(&commits, Payload::Commits));
});

forward!(Outbox as __delegate_outbox_methods {
    fn lease(kind: &'a str, sender: &'a Sender, limit: usize) -> StoreFuture<'a, Leased>
        = write(1);
    fn settle(kind: &'a str, sender: &'a Sender, settlements: Vec<Settlement>)
        -> StoreFuture<'a, Vec<bool>>
        = tapped(settlements.len(), Tapped::new(&settlements, Payload::Settlements));
    fn list_set_aside(kind: &'a str, after: Option<(&'a str, u64)>, limit: usize)
        -> StoreFuture<'a, Vec<Pending>> = read(1);
    fn put_back(kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64>
        = write(rows.len());
    fn discard(kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64>
        = write(rows.len());
});

/// Makes a store of a tuple struct whose first field is one, by passing on every method of
/// [`Store`], [`Query`] and [`Outbox`]. A crate can so give an
/// [`OrderedStore`](super::OrderedStore) a name and constructors of its own.
///
/// ```
/// use lifecycle_core::{MemoryStore, delegate_store, store::FullStore};
///
/// struct ShopStore(MemoryStore);
/// delegate_store!(ShopStore);
///
/// let store: &dyn FullStore = &ShopStore(MemoryStore::new());
/// ```
#[macro_export]
macro_rules! delegate_store {
    ($newtype:ty) => {
        const _: () = {
            use ::std::{sync::Arc, time::Duration};
            use $crate::{Digest, Timestamp, store::*};

            $crate::__delegate_store_methods!($newtype);
            $crate::__delegate_query_methods!($newtype);
            $crate::__delegate_outbox_methods!($newtype);
        };
    };
}
