//! Finding operations, and looking after a whole kind.

use alloc::{string::String, vec::Vec};

use super::{Backlog, Condition, Order, Store, StoreFuture, answer, unsupported};
use crate::{Cause, Timestamp};

/// Finds operations by their [`Projection`](super::Projection). Purged ones are never found.
pub trait Query: Store {
    /// Up to `limit` selected ids that sort above `after`, in the order of their bytes.
    ///
    /// For several conditions, or an order by time, a tracker calls [`search`](Self::search).
    fn list<'a>(
        &'a self,
        kind: &'a str,
        selector: Selector<'a>,
        after: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>>;

    /// How many operations are selected.
    ///
    /// For several conditions, a tracker calls [`count_by_state`](Self::count_by_state).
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

    /// The [state tags](super::Projection::state_tag) that at least one operation has, in rising
    /// order, or `None` if the store cannot tell, as by default.
    ///
    /// It lets a tracker find, with [`Selector::State`], the operations in a state that their
    /// machine no longer has. Take one step along the index for each tag, not for each operation.
    fn state_tags<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        let _ = kind;
        answer(None)
    }

    /// Removes up to `limit` tombstones that were [purged](super::Commit::purged_at) before
    /// `before`, and says how many. Fewer than `limit` means that no more can go now. Their ids
    /// then load as [missing](super::Loaded::Missing), and can be created again.
    ///
    /// A tombstone stays while its id has [`Outbox`](super::Outbox) rows, waiting or set aside: a
    /// new operation would number its rows from 1 again, and the two would be confused.
    ///
    /// # Errors
    ///
    /// By default it fails as [`StoreFault::Unsupported`](crate::StoreFault::Unsupported).
    fn drop_tombstones<'a>(
        &'a self,
        kind: &'a str,
        before: Timestamp,
        limit: usize,
    ) -> StoreFuture<'a, u64> {
        let _ = (kind, before, limit);
        unsupported("drop tombstones")
    }

    /// Up to `limit` (time, id) pairs of the operations that satisfy all `conditions`, in `order`,
    /// starting past `after`. The time is the creation's, which is also the first log row's, unless
    /// a condition [names another](Condition::ReadyBy).
    ///
    /// A page should cost one index range when there is no condition, or one that is a
    /// [reference](Condition::Reference), a [pause reason](Condition::PauseReason) or
    /// [`ReadyBy`](Condition::ReadyBy).
    ///
    /// # Errors
    ///
    /// By default it fails as [`StoreFault::Unsupported`](crate::StoreFault::Unsupported).
    fn search<'a>(
        &'a self,
        kind: &'a str,
        conditions: &'a [Condition],
        order: Order,
        after: Option<(Timestamp, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        let _ = (kind, conditions, order, after, limit);
        unsupported("search")
    }

    /// How many of the operations that satisfy all `conditions` have each
    /// [state tag](super::Projection::state_tag), in any order. A tag that none has may be left out.
    ///
    /// # Errors
    ///
    /// By default it fails as [`StoreFault::Unsupported`](crate::StoreFault::Unsupported).
    fn count_by_state<'a>(
        &'a self,
        kind: &'a str,
        conditions: &'a [Condition],
    ) -> StoreFuture<'a, Vec<(u8, u64)>> {
        let _ = (kind, conditions);
        unsupported("search")
    }

    /// Up to `limit` conflicts that nobody has dealt with, in order of time and then of id. By
    /// default there are none.
    ///
    /// Such a conflict is a log row whose [action](super::LogRow::action) is `conflict`, and whose
    /// operation has no later row with `conflict`, `amend` or `dismiss`. Give the operation's id
    /// and the row's [bytes](super::LogRow::bytes).
    fn conflicts<'a>(
        &'a self,
        kind: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, Vec<u8>)>> {
        let _ = (kind, limit);
        answer(Vec::new())
    }

    /// Sums up the kind's [`Outbox`](super::Outbox), or gives `None` if the store cannot, as by
    /// default. It is on this trait because a health report needs only this trait.
    fn backlog<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Option<Backlog>> {
        let _ = kind;
        answer(None)
    }
}

/// Which operations of a kind to [list](Query::list) or [count](Query::count). Each variant is one
/// index range. A search takes [`Condition`]s instead, which combine.
///
/// A store answers a variant that it does not know with [`StoreFault::Other`](crate::StoreFault).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selector<'a> {
    /// Every one.
    All,
    /// Those with this [state tag](super::Projection::state_tag).
    State(u8),
    /// Those canceled for this [cause](super::Projection::cause).
    Cause(Cause),
    /// Those with an [unsettled effect](super::Projection::has_unsettled_effects).
    UnsettledEffects,
    /// Those with this [reference](super::Write::references).
    Reference {
        /// The reference's name.
        name: &'a str,
        /// The reference's value.
        value: &'a str,
    },
}
