//! What a search asks of a store.

use alloc::{string::String, vec::Vec};
use core::ops::RangeInclusive;

use crate::{Cause, PauseReason, Timestamp};

/// One thing that an operation must satisfy to be found. A store is given these in a
/// [`Plan`](super::Plan).
///
/// A store answers a variant that it does not know with [`StoreFault::Other`](crate::StoreFault).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Condition {
    /// It has one of these [state tags](super::Projection::state_tag), which are distinct.
    States(Vec<u8>),
    /// It was canceled for this [cause](super::Projection::cause).
    Cause(Cause),
    /// It has this [pause reason](super::Projection::pause_reason). One that release 0.1.0 parked
    /// may have none on record, and then counts as waiting for a person.
    PauseReason(PauseReason),
    /// It has this [reference](super::Write::references).
    Reference {
        /// The reference's name.
        name: String,
        /// The reference's value.
        value: String,
    },
    /// It has a row among this parent's [children](super::Store::children).
    Parent {
        /// The parent's kind.
        kind: String,
        /// The parent's id.
        id: String,
    },
    /// It was [created](super::Projection::created_at) in this range.
    Created(RangeInclusive<Timestamp>),
    /// It last [moved](super::Projection::changed_at) in this range.
    Changed(RangeInclusive<Timestamp>),
    /// It has an [unsettled effect](super::Projection::has_unsettled_effects).
    UnsettledEffects,
    /// It is [flagged](super::Projection::is_flagged) as overdue.
    Flagged,
    /// It has a [conflict that nobody has dealt with](super::Query::conflicts).
    Conflicted,
    /// It is [ready](super::Projection::ready_at) at or before this time, and is ordered by when it
    /// became so. One that release 0.1.0 queued is ready from its last move.
    ReadyBy(Timestamp),
}

/// Which end a [search](super::Query::search) begins at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The lowest (time, id) comes first.
    Oldest,
    /// The highest (time, id) comes first.
    Newest,
}
