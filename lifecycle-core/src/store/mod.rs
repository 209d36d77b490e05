//! What a database must offer to hold operations. Applications use a `Tracker`; this module is
//! for those who write a store.
//!
//! A store keeps opaque bytes and decides nothing. [`Store`] is all that is required; [`Query`]
//! and [`Outbox`] add lists and notifications. A database with only get and compare-and-set needs
//! just [`KeyValue`].

mod cell;
mod commit;
mod key_value;
mod memory;

use alloc::{boxed::Box, string::String, sync::Arc, vec::Vec};
use core::{future::Future, pin::Pin};

pub use commit::{Commit, LogRow, Projection, Write};
pub use key_value::{KeyValue, KeyValueStore, Swap};
pub use memory::MemoryStore;

use crate::{Cause, Error, Timestamp};

/// What a store's methods return. Write `Box::pin(async move { .. })`, or
/// `Box::pin(std::future::ready(result))` in a store that is not `Sync`.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send + 'a>>;

/// Keeps operations, each under its job's kind and its id.
///
/// Fail with [`Error::store`] when nothing was written, and with [`Error::maybe_committed`] when
/// anything may have been.
pub trait Store {
    /// Reads what is stored under each id, in the order asked.
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>>;

    /// Applies each commit whose [expected version](Commit::expected_version) is still the stored
    /// one, and answers for each in order. No two are for the same operation.
    ///
    /// One commit's head, values, log rows, references and outbox rows are written together or not
    /// at all. A conflict on one commit does not stop the others.
    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>>;

    /// Reads the [bytes](LogRow::bytes) of up to `limit` log rows numbered above `after`, in order.
    /// Rows are numbered from 1. An operation that is missing or purged has none.
    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>>;

    /// A handle for the loads and commits of one update, for a store where it pays to keep them on
    /// one connection. No application code is awaited while it lives.
    fn session(&self) -> Option<Box<dyn Store + Send + Sync + '_>> {
        None
    }

    /// Whether commits join a transaction that the caller may still roll back. A tracker then runs
    /// no hook and emits no telemetry of its own accord.
    fn in_transaction(&self) -> bool {
        false
    }
}

/// Finds operations by their [`Projection`]. Purged ones are never found.
pub trait Query: Store {
    /// Up to `limit` selected ids that sort above `after`, in the order of their bytes.
    fn list<'a>(
        &'a self,
        kind: &'a str,
        selector: Selector<'a>,
        after: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>>;

    /// How many operations are selected.
    fn count<'a>(&'a self, kind: &'a str, selector: Selector<'a>) -> StoreFuture<'a, u64>;

    /// Up to `limit` (due time, id) pairs that are due at or before `until` and sort above `after`,
    /// in order.
    fn due<'a>(
        &'a self,
        kind: &'a str,
        until: Timestamp,
        after: Option<(Timestamp, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>>;
}

/// Keeps a copy of each log row that is marked [`notifies`](LogRow::notifies), until it is
/// acknowledged. Purging an operation leaves its copies.
pub trait Outbox: Store {
    /// Up to `limit` waiting rows whose (id, number) sorts above `after`, in order.
    fn pending<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Pending>>;

    /// Removes one row. It is no error if the row is already gone.
    fn acknowledge<'a>(&'a self, kind: &'a str, id: &'a str, number: u64) -> StoreFuture<'a, ()>;
}

/// A store with everything, for choosing one at run time as an `Arc<dyn FullStore>`.
pub trait FullStore: Query + Outbox + Send + Sync {}

impl<S: Query + Outbox + Send + Sync + ?Sized> FullStore for S {}

/// What [`Store::load`] found under one id.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Loaded {
    /// Nothing was ever stored.
    Missing,
    /// A tombstone.
    Purged,
    /// An operation.
    Found {
        /// The [version](Commit::version) of the last commit.
        version: u64,
        /// The last [head](Write::head) written.
        head: Vec<u8>,
        /// The last [values](Write::values) written.
        values: Vec<u8>,
    },
    /// Something that cannot be taken apart into those. The error is this operation's alone, and
    /// the others of a batch or a list go on.
    Unreadable(Error),
}

/// Errors are compared by their kinds.
impl PartialEq for Loaded {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Missing, Self::Missing) | (Self::Purged, Self::Purged) => true,
            (
                Self::Found { version, head, values },
                Self::Found { version: a, head: b, values: c },
            ) => (version, head, values) == (a, b, c),
            (Self::Unreadable(one), Self::Unreadable(other)) => one.kind() == other.kind(),
            _ => false,
        }
    }
}

impl Eq for Loaded {}

/// What became of one [`Commit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Committed {
    /// All of it was written.
    Written,
    /// The stored version was not the expected one, and none of it was written.
    Conflict,
}

/// Which operations of a kind a [`Query`] is about. Each variant is one index range.
///
/// A store answers a variant that it does not know with [`StoreFault::Other`](crate::StoreFault).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selector<'a> {
    /// Every one.
    All,
    /// Those with this [state tag](Projection::state_tag).
    State(u8),
    /// Those canceled for this [cause](Projection::cause).
    Cause(Cause),
    /// Those with an [unsettled effect](Projection::has_unsettled_effects).
    UnsettledEffects,
    /// Those with this [reference](Write::references).
    Reference {
        /// The reference's name.
        name: &'a str,
        /// The reference's value.
        value: &'a str,
    },
}

/// An outbox row that has not been acknowledged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pending {
    pub(crate) id: String,
    pub(crate) number: u64,
    pub(crate) bytes: Vec<u8>,
}

impl Pending {
    /// The row of operation `id` with this [number](LogRow::number) and these
    /// [bytes](LogRow::bytes).
    pub fn new(id: String, number: u64, bytes: Vec<u8>) -> Self {
        Self { id, number, bytes }
    }
}

macro_rules! forward_through {
    ($($pointer:ty),+) => {$(
        impl<S: Store + ?Sized> Store for $pointer {
            fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
                (**self).load(kind, ids)
            }

            fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
                (**self).commit(commits)
            }

            fn log<'a>(
                &'a self,
                kind: &'a str,
                id: &'a str,
                after: u64,
                limit: usize,
            ) -> StoreFuture<'a, Vec<Vec<u8>>> {
                (**self).log(kind, id, after, limit)
            }

            fn session(&self) -> Option<Box<dyn Store + Send + Sync + '_>> {
                (**self).session()
            }

            fn in_transaction(&self) -> bool {
                (**self).in_transaction()
            }
        }

        impl<S: Query + ?Sized> Query for $pointer {
            fn list<'a>(
                &'a self,
                kind: &'a str,
                selector: Selector<'a>,
                after: Option<&'a str>,
                limit: usize,
            ) -> StoreFuture<'a, Vec<String>> {
                (**self).list(kind, selector, after, limit)
            }

            fn count<'a>(&'a self, kind: &'a str, selector: Selector<'a>) -> StoreFuture<'a, u64> {
                (**self).count(kind, selector)
            }

            fn due<'a>(
                &'a self,
                kind: &'a str,
                until: Timestamp,
                after: Option<(Timestamp, &'a str)>,
                limit: usize,
            ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
                (**self).due(kind, until, after, limit)
            }
        }

        impl<S: Outbox + ?Sized> Outbox for $pointer {
            fn pending<'a>(
                &'a self,
                kind: &'a str,
                after: Option<(&'a str, u64)>,
                limit: usize,
            ) -> StoreFuture<'a, Vec<Pending>> {
                (**self).pending(kind, after, limit)
            }

            fn acknowledge<'a>(
                &'a self,
                kind: &'a str,
                id: &'a str,
                number: u64,
            ) -> StoreFuture<'a, ()> {
                (**self).acknowledge(kind, id, number)
            }
        }
    )+};
}

forward_through!(&S, Box<S>, Arc<S>);
