//! Stores that stand in front of another, and change only what a test is about.
//!
//! Implement [`Wrapper`], overriding the calls of interest, and name the type in `impl_store!`.

#![allow(dead_code, reason = "each test binary uses a part")]
#![allow(clippy::needless_lifetimes, reason = "one pattern serves every method")]

use std::{sync::Arc, time::Duration};

use lifecycle_core::{Digest, Timestamp, store::*};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// Hands every call of the store traits to another macro.
macro_rules! with_calls {
    ($then:ident $($arguments:tt)*) => { $crate::wrapper::$then! { $($arguments)*
        Store {
            Read load(kind: &'a str, ids: &'a [&'a str]) -> Vec<Loaded>;
            Read blobs(kind: &'a str, id: &'a str, keys: &'a [Digest]) -> Vec<Option<Arc<[u8]>>>;
            Read log(kind: &'a str, id: &'a str, after: u64, limit: usize) -> Vec<Vec<u8>>;
            Read versions(kind: &'a str, ids: &'a [&'a str]) -> Vec<Option<u64>>;
            Write commit(commits: Vec<Commit>) -> Vec<Committed>;
            Read count_children(kind: &'a str, parents: &'a [(&'a str, u64)], cap: u64)
                -> Vec<Vec<(Standing, u64)>>;
            Read children(kind: &'a str, id: &'a str, after: Option<(&'a str, &'a str)>, limit: usize)
                -> Vec<Child>;
            Write abandon_child(kind: &'a str, id: &'a str) -> ();
        } {
            keeps_outbox -> bool;
            time_limit -> Duration;
            server_time -> Option<Timestamp>;
        }
        Query {
            Read due(kind: &'a str, until: Timestamp, after: Option<(Timestamp, &'a str)>, limit: usize)
                -> Vec<(Timestamp, String)>;
            Read recounts(kind: &'a str, after: Option<(&'a str, u64)>, limit: usize)
                -> Vec<(String, u64)>;
            Write clear_recounts(kind: &'a str, recounts: &'a [(&'a str, u64)]) -> ();
            Read state_tags(kind: &'a str) -> Vec<u8>;
            Write drop_tombstones(kind: &'a str, before: Timestamp, limit: usize) -> u64;
            Read search(kind: &'a str, plan: &'a Plan, limit: usize) -> Vec<(Timestamp, String)>;
            Read count_by_state(kind: &'a str, plan: &'a Plan) -> Vec<(u8, u64)>;
            Read conflicts(kind: &'a str, limit: usize) -> Vec<(String, Vec<u8>)>;
            Read backlog(kind: &'a str) -> Backlog;
            Write commit_together(commits: Vec<Commit>) -> Committed;
        } {}
        Outbox {
            Write lease(kind: &'a str, sender: &'a Sender, limit: usize) -> Leased;
            Write settle(kind: &'a str, sender: &'a Sender, settlements: Vec<Settlement>) -> Vec<bool>;
            Read list_set_aside(kind: &'a str, after: Option<(&'a str, u64)>, limit: usize)
                -> Vec<Pending>;
            Write put_back(kind: &'a str, rows: &'a [(&'a str, u64)]) -> u64;
            Write discard(kind: &'a str, rows: &'a [(&'a str, u64)]) -> u64;
        } {}
    }};
}

macro_rules! declare {
    ($($trait:ident {
        $($access:ident $call:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*
    } { $($setting:ident -> $value:ty;)* })*) => {
        pub trait Wrapper: Sync {
            fn inner(&self) -> &dyn FullStore;

            /// Every call that is not overridden goes through this.
            fn around<'a, T: Send + 'a>(
                &'a self,
                _: Access,
                call: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
            ) -> StoreFuture<'a, T> {
                call()
            }

            $($(fn $call<'a>(&'a self, $($argument: $type),*) -> StoreFuture<'a, $answer> {
                self.around(Access::$access, move || self.inner().$call($($argument),*))
            })*)*

            $($(fn $setting(&self) -> $value {
                self.inner().$setting()
            })*)*
        }
    };
}

macro_rules! implement {
    ($wrapper:ty; $($trait:ident {
        $($access:ident $call:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*
    } { $($setting:ident -> $value:ty;)* })*) => {$(
        #[allow(clippy::needless_lifetimes, reason = "one pattern serves every method")]
        impl $trait for $wrapper {
            $(fn $call<'a>(&'a self, $($argument: $type),*) -> StoreFuture<'a, $answer> {
                $crate::wrapper::Wrapper::$call(self, $($argument),*)
            })*

            $(fn $setting(&self) -> $value {
                $crate::wrapper::Wrapper::$setting(self)
            })*
        }
    )*};
}

/// Makes a full store of a [`Wrapper`].
macro_rules! impl_store {
    ($wrapper:ty) => {
        const _: () = {
            use std::{sync::Arc, time::Duration};

            use lifecycle_core::{Digest, Timestamp, store::*};

    $crate::wrapper::with_calls!(implement $wrapper;);
        };
    };
}

pub(crate) use {declare, impl_store, implement, with_calls};

with_calls!(declare);
