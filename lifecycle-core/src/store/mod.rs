//! What a database must offer to hold operations. Applications use a `Tracker`; this module is
//! for those who write a store.
//!
//! A store keeps opaque bytes and decides nothing. [`Store`] is all that is required; [`Query`] and
//! [`Outbox`] add lists and notifications. A database with only get and compare-and-set needs just
//! [`KeyValue`].
//!
//! An operation's bytes are its [head](Write::head), its [values](Write::values) and its
//! [log](Write::log). "The first release" in these pages is 0.1.0, whose hosts may share a store
//! with newer ones.
//!
//! Every provided method has a default that gives right results, if more slowly, or says that the
//! store cannot do it. A wrapper round another store should forward them all.

pub(crate) mod blob;
mod blobs;
mod cell;
mod columns;
mod commit;
#[cfg(feature = "conformance")]
pub mod conformance;
mod family;
mod forward;
mod key_value;
mod lease;
mod machines;
mod memory;
mod outbox;
mod plan;
mod query;
mod search;
mod ticker;
mod timed;

use alloc::{boxed::Box, format, sync::Arc, vec, vec::Vec};
use core::{
    future::{Future, ready},
    pin::Pin,
    time::Duration,
};

pub use blobs::attach_blob;
pub(crate) use blobs::{Detached, detach_blobs};
pub use columns::{LogRow, Projection};
pub use commit::{Commit, Write};
pub use family::{Child, Membership};
pub use key_value::{KeyValue, KeyValueStore, Swap};
pub use lease::{Leased, Sender, Settlement, Verdict};
pub use machines::MachineSort;
pub use memory::MemoryStore;
pub use outbox::{Backlog, Outbox, Pending};
pub use plan::Plan;
pub use query::Query;
pub use search::{Condition, Order};
pub(crate) use ticker::Countdown;
pub(crate) use timed::Timed;

pub use crate::rules::family::Standing;

use crate::{Digest, Error, StoreFault, Timestamp};

/// What a store's methods return. Write `Box::pin(async move { .. })`, or
/// `Box::pin(std::future::ready(result))` in a store that is not `Sync`.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send + 'a>>;

/// The default of [`Store::time_limit`].
pub const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Keeps operations, each under its job's kind and its id.
///
/// Fail with [`Error::store`] when nothing was written, and with [`Error::maybe_committed`] when
/// anything may have been.
pub trait Store {
    /// Reads what is stored under each id, in the order asked.
    ///
    /// A store that [keeps blobs](Self::keeps_blobs) [attaches](attach_blob) all of an operation's
    /// blobs to its values, and reads head, values and blobs as they were at one moment.
    ///
    /// A tracker calls [`load_without_blobs`](Self::load_without_blobs) first, and this only when
    /// it needs blobs that it has not cached.
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>>;

    /// Applies each commit whose [expected version](Commit::expected_version) is still the stored
    /// one, and answers for each in order. No two are for the same operation.
    ///
    /// One commit's head, values, blobs, log rows, references and outbox rows are written together
    /// or not at all. A conflict on one commit does not stop the others. A store may also refuse
    /// the call for being of the [wrong sort of machine](Commit::machine_sort).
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
    /// one connection. No application code is awaited while it lives. It must serve every method
    /// of this trait as the store does.
    fn session(&self) -> Option<Box<dyn Store + Send + Sync + '_>> {
        None
    }

    /// Whether commits join a transaction that the caller may still roll back. A tracker then runs
    /// no hook and emits no telemetry of its own accord.
    fn in_transaction(&self) -> bool {
        false
    }

    /// How long a tracker waits for one call, in real time. It asks once, when it is made. A call
    /// gets as long again for each 256 operations that it names, or 32 MiB that it writes.
    ///
    /// After that the call's future is dropped, and the caller gets [`StoreFault::TimedOut`]: as
    /// [`MaybeCommitted`](crate::ErrorKind::MaybeCommitted) if the call writes. Close a connection
    /// whose future is dropped while an answer is owed on it.
    fn time_limit(&self) -> Duration {
        TIME_LIMIT
    }

    /// Whether commits fill an [`Outbox`]. Say `true` if you implement that trait: on any other
    /// store, a tracker refuses to write a job that has `#[lifecycle(outbox)]`.
    fn keeps_outbox(&self) -> bool {
        false
    }

    /// Whether the store keeps blobs. By default it does not, and a tracker writes values whole.
    ///
    /// A *blob* is a large value that is kept apart, so that a write which does not change it need
    /// not read or rewrite it. It belongs to one operation, and never changes. Its key is the
    /// SHA-256 of its bytes, which the tracker computes and checks.
    ///
    /// Saying `true` promises to:
    ///
    /// - apply [`Write::added_blobs`] and [`Write::dropped_blobs`], whoever hands them over;
    /// - drop an operation's blobs when it is purged, even by a host of the first release;
    /// - attach them in [`load`](Self::load), and serve
    ///   [`load_without_blobs`](Self::load_without_blobs) and [`blobs`](Self::blobs);
    /// - compare [`Commit::expected_head`].
    ///
    /// An operation with no blobs should cost no further statement or round trip. The answer may
    /// turn from `false` to `true`, as when another host migrates the tables, but never back.
    fn keeps_blobs(&self) -> bool {
        false
    }

    /// As [`load`](Self::load), which is the default, but with no blob read or attached.
    fn load_without_blobs<'a>(
        &'a self,
        kind: &'a str,
        ids: &'a [&'a str],
    ) -> StoreFuture<'a, Vec<Loaded>> {
        self.load(kind, ids)
    }

    /// Reads one operation's blobs with these keys, in the order asked. The answer is `None` for
    /// one that the operation does not have, and by default for all.
    ///
    /// `None` need not mean damage: a commit may have dropped the blob since the head that names it
    /// was read. The caller then asks [`load`](Self::load), which reads head and blobs at one
    /// moment.
    fn blobs<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        keys: &'a [Digest],
    ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> {
        let _ = (kind, id);
        answer(vec![None; keys.len()])
    }

    /// Purges an operation at `now` if it still loads as [`Loaded::Unreadable`], and otherwise
    /// answers [`Committed::Conflict`]. A commit cannot do this, since such an operation has no
    /// version to expect.
    ///
    /// Only a store that ever loads something as `Unreadable` needs this. An operation that is
    /// [found](Loaded::Found) is purged by a commit, which must work whatever its bytes are.
    ///
    /// # Errors
    ///
    /// By default it fails as [`StoreFault::Unsupported`].
    fn purge_unreadable<'a>(
        &'a self,
        kind: &'static str,
        id: &'a str,
        now: Timestamp,
    ) -> StoreFuture<'a, Committed> {
        let _ = (kind, id, now);
        unsupported("purge what it cannot read")
    }

    /// The [version](Commit::version) of each operation, in the order asked, or `None` for one that is
    /// missing, purged or unreadable. Watchers poll with it, so it should be one statement. By default
    /// it [loads](Self::load_without_blobs) them.
    fn versions<'a>(
        &'a self,
        kind: &'a str,
        ids: &'a [&'a str],
    ) -> StoreFuture<'a, Vec<Option<u64>>> {
        let loaded = self.load_without_blobs(kind, ids);
        let version = |loaded| match loaded {
            Loaded::Found { version, .. } => Some(version),
            _ => None,
        };
        Box::pin(async move { Ok(loaded.await?.into_iter().map(version).collect()) })
    }

    /// Like [`commit`](Self::commit), but all of the commits apply or none does. A tracker uses it
    /// to create children together with the write that counts them in their parent.
    ///
    /// To keep families, implement this, [`count_children`](Self::count_children),
    /// [`children`](Self::children) and [`abandon_child`](Self::abandon_child), and apply
    /// [`Write::membership`].
    ///
    /// # Errors
    ///
    /// By default it fails as [`StoreFault::Unsupported`].
    fn commit_together(&self, commits: Vec<Commit>) -> StoreFuture<'_, Committed> {
        let _ = commits;
        unsupported(KEEP_FAMILIES)
    }

    /// For each parent's (id, [round](Membership::round)), in the order asked, how many of its children
    /// have each standing, as of one moment. A standing that none has may be left out.
    ///
    /// Stop counting a standing at `cap`, so that with a low one the cost does not grow with the family.
    ///
    /// # Errors
    ///
    /// By default it fails as [`StoreFault::Unsupported`].
    fn count_children<'a>(
        &'a self,
        kind: &'a str,
        parents: &'a [(&'a str, u64)],
        cap: u64,
    ) -> StoreFuture<'a, Vec<Vec<(Standing, u64)>>> {
        let _ = (kind, parents, cap);
        unsupported(KEEP_FAMILIES)
    }

    /// Whether a parent's (id, round) has a child that is [open](Standing::Open). It is asked each time
    /// that a child succeeds. By default it goes by [`count_children`](Self::count_children).
    fn has_open_child<'a>(
        &'a self,
        kind: &'a str,
        parent: &'a (&'a str, u64),
    ) -> StoreFuture<'a, bool> {
        let counts = self.count_children(kind, core::slice::from_ref(parent), 1);
        Box::pin(async move { Ok(counts.await?.concat().contains(&(Standing::Open, 1))) })
    }

    /// Up to `limit` of a parent's children, of every round, whose (kind, id) sorts above `after`, in
    /// the order of their bytes. A child's row outlasts the child, and goes when the parent is purged.
    ///
    /// # Errors
    ///
    /// By default it fails as [`StoreFault::Unsupported`].
    fn children<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: Option<(&'a str, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Child>> {
        let _ = (kind, id, after, limit);
        unsupported(KEEP_FAMILIES)
    }

    /// Sets a child's standing to [canceled](Standing::Canceled), if it has a row that has not
    /// [ended](Standing::has_ended). By default it does nothing.
    ///
    /// It is called after the child was purged as unreadable, so that its parent does not wait for
    /// ever. The parent is not known then, so find the row by the child's kind and id. This is
    /// rare, and may be slow.
    fn abandon_child<'a>(&'a self, kind: &'a str, id: &'a str) -> StoreFuture<'a, ()> {
        let _ = (kind, id);
        answer(())
    }

    /// What the database server's clock says now, or `None`, as by default, if the store has no
    /// server or does not know. Hosts whose own clocks are wrong can agree on it.
    ///
    /// A tracker may ask before every decision, so this must not wait. Note the server's time on
    /// opening and again now and then, from calls that are made anyway, and add the time since by
    /// a monotonic clock. An error of a second does no harm.
    fn server_time(&self) -> Option<Timestamp> {
        None
    }
}

const KEEP_FAMILIES: &str = "keep families; use the memory, SQLite or PostgreSQL store";

fn answer<'a, T: Send + 'a>(value: T) -> StoreFuture<'a, T> {
    Box::pin(ready(Ok(value)))
}

fn unsupported<'a, T: Send + 'a>(action: &str) -> StoreFuture<'a, T> {
    Box::pin(ready(Err(Error::store(StoreFault::Unsupported, format!("it cannot {action}")))))
}

/// A store with everything, for choosing one at run time as an `Arc<dyn FullStore>`.
pub trait FullStore: Query + Outbox + Send + Sync {}

impl<S: Query + Outbox + Send + Sync + ?Sized> FullStore for S {}

/// What [`Store::load`] found under one id.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Loaded {
    /// Nothing was ever stored, or its tombstone was dropped.
    Missing,
    /// A tombstone.
    Purged,
    /// An operation.
    Found {
        /// The [version](Commit::version) of the last commit.
        version: u64,
        /// The last [head](Write::head) written.
        head: Vec<u8>,
        /// The last [values](Write::values) written, with any blobs [attached](attach_blob).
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
    /// The stored version or head was not the expected one, and none of it was written.
    Conflict,
}
