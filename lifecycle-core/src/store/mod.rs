//! What a database must offer to hold operations. Applications use a `Tracker`; this module is
//! for those who write a store.
//!
//! A store keeps opaque bytes and decides nothing. [`Store`] keeps operations by id, [`Query`] finds
//! them, and [`Outbox`] keeps their notifications. A database with ordered keys gets all three from
//! [`Ordered`], which is far smaller. One with only get and compare-and-set needs just [`KeyValue`].
//!
//! An operation's bytes are its [head](Write::head), its [values](Write::values), its
//! [blobs](Store::blobs) and its [log](Write::log).

pub(crate) mod blob;
mod cell;
mod columns;
mod commit;
mod family;
mod forward;
mod key_value;
mod lease;
mod machines;
mod memory;
mod ordered;
mod outbox;
mod plan;
mod query;
mod reserved;
mod search;
mod server_clock;
pub(crate) mod tap;
mod ticker;
mod timed;
mod walk;

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::{future::Future, pin::Pin, time::Duration};

pub use columns::{LogRow, Projection};
pub use commit::{Commit, Write};
pub use family::{Child, Membership};
pub use key_value::{KeyValue, KeyValueStore, Swap};
pub use lease::{Leased, Sender, Settlement, Verdict};
pub use machines::MachineSort;
pub use memory::MemoryStore;
pub use ordered::{Batch, Direction, Limits, Ordered, OrderedStore, Pair, Scan};
pub use outbox::{Backlog, Outbox, Pending};
pub use plan::Plan;
pub use query::Query;
pub use reserved::Reserved;
pub use search::{Condition, Order};
pub use server_clock::ServerClock;
pub(crate) use ticker::Countdown;
pub(crate) use timed::Timed;
pub use walk::{Candidate, Choice, Walk};

pub use crate::rules::family::Standing;

use crate::{Digest, Error, Timestamp};

/// What a store's methods return. Write `Box::pin(async move { .. })`, or
/// `Box::pin(std::future::ready(result))` in a store that is not `Sync`.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send + 'a>>;

/// The default of [`Store::time_limit`].
pub const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Keeps operations, each under its job's kind and its id.
///
/// Fail with [`Error::store`] when nothing was written, and with [`Error::maybe_committed`] when
/// anything may have been.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a store",
    label = "it does not implement `store::Store`",
    note = "use `MemoryStore` or a store crate; for a database of your own, implement `store::Ordered` and wrap it in `OrderedStore`"
)]
pub trait Store {
    /// Reads what is stored under each id, in the order asked. It reads no [blobs](Self::blobs).
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>>;

    /// Applies each commit whose [expected version](Commit::expected_version) and
    /// [head](Commit::expected_head) are still the stored ones, and answers for each in order. No two are for the same operation.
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
    /// After that the call's future is dropped, and the caller gets [`TimedOut`](crate::StoreFault::TimedOut): as
    /// [`MaybeCommitted`](crate::ErrorKind::MaybeCommitted) if the call writes. Close a connection
    /// whose future is dropped while an answer is owed on it.
    fn time_limit(&self) -> Duration {
        TIME_LIMIT
    }

    /// Whether commits fill an [`Outbox`]. Say `true` if you implement that trait: on any other
    /// store, a tracker refuses to write a job that has `#[lifecycle(outbox)]`.
    fn keeps_outbox(&self) -> bool;

    /// Reads one operation's blobs with these keys, in the order asked. The answer is `None` for one
    /// that the operation does not have, as when a commit has dropped it since the last load.
    ///
    /// A *blob* is a large value that is kept apart, so that a write which does not change it need
    /// not read or rewrite it. It belongs to one operation, and never changes. Its key is the
    /// SHA-256 of its bytes, which the tracker computes and checks. Commits
    /// [add](Write::added_blobs) and [drop](Write::dropped_blobs) blobs.
    fn blobs<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        keys: &'a [Digest],
    ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>>;

    /// The [version](Commit::version) of each operation, in the order asked, or `None` for one that is
    /// missing, purged or unreadable. Watchers poll with it, so it should be one statement. By default
    /// it [loads](Self::load) them.
    fn versions<'a>(
        &'a self,
        kind: &'a str,
        ids: &'a [&'a str],
    ) -> StoreFuture<'a, Vec<Option<u64>>> {
        let loaded = self.load(kind, ids);
        let version = |loaded| match loaded {
            Loaded::Found { version, .. } => Some(version),
            _ => None,
        };
        Box::pin(async move { Ok(loaded.await?.into_iter().map(version).collect()) })
    }

    /// For each parent's (id, [round](Membership::round)), in the order asked, how many of its children
    /// have each standing, as of one moment. A standing that none has may be left out.
    ///
    /// Stop counting a standing at `cap`, so that with a low one the cost does not grow with the family.
    /// A `cap` of `u64::MAX` decides no join, and may be answered over several moments, if no child
    /// is missed or counted twice.
    fn count_children<'a>(
        &'a self,
        kind: &'a str,
        parents: &'a [(&'a str, u64)],
        cap: u64,
    ) -> StoreFuture<'a, Vec<Vec<(Standing, u64)>>>;

    /// Whether a parent's (id, round) has a child that is [open](Standing::Open). It is asked each time
    /// that a child succeeds. One that is [waiting](Standing::Waiting) may count too. By default it goes by [`count_children`](Self::count_children).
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
    fn children<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: Option<(&'a str, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Child>>;

    /// Sets a child's standing to [canceled](Standing::Canceled), if it has a row that has not
    /// [ended](Standing::has_ended), and with that adds a [recount](Query::recounts) for its parent.
    ///
    /// It is called after the child was purged as unreadable, so that its parent does not wait for
    /// ever. The parent is not known then, so find the row by the child's kind and id. This is
    /// rare, and may be slow.
    fn abandon_child<'a>(&'a self, kind: &'a str, id: &'a str) -> StoreFuture<'a, ()>;

    /// What the database server's clock says now, or `None`, as by default, if the store has no
    /// server or does not know. Hosts whose own clocks are wrong can agree on it.
    ///
    /// A tracker may ask before every decision, so this must not wait. A [`ServerClock`] keeps the
    /// time between readings. An error of a second does no harm.
    fn server_time(&self) -> Option<Timestamp> {
        None
    }
}

/// A store with everything, for choosing one at run time as an `Arc<dyn FullStore>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a store with everything",
    note = "implement `store::Query` and `store::Outbox`, and make it `Send` and `Sync`"
)]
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
        /// The last [values](Write::values) written.
        values: Vec<u8>,
    },
    /// Something that cannot be taken apart into those. The error is this operation's alone, and
    /// the others of a batch or a list go on. A store that answers so must heed
    /// [`Commit::purges_unreadable`].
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
