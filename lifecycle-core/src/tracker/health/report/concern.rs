//! What needs a person.

use alloc::{string::String, vec::Vec};

use crate::{
    Error, Overdue, State, States, Timestamp, machine::NamedState, rules::standard::Obstacle,
};

pub(crate) const MAX_LISTED: usize = 100;

/// The first 100 items of a list, and the length of the whole list.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Listing<T> {
    total: u64,
    items: Vec<T>,
}

impl<T> Listing<T> {
    pub(super) const EMPTY: Self = Self { total: 0, items: Vec::new() };

    /// How many there are, listed or not.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.total == 0
    }

    /// Those that are listed.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// Itself, unless it is empty: a rare concern is shown only when there is one.
    pub(super) fn filled(&self) -> Option<&Self> {
        (!self.is_empty()).then_some(self)
    }

    pub(super) fn map<U>(&self, change: impl FnMut(&T) -> U) -> Listing<U> {
        Listing { total: self.total, items: self.items.iter().map(change).collect() }
    }

    /// Says how many there are, when only the first were added.
    pub(super) fn set_total(&mut self, total: u64) {
        self.total = self.total.max(total);
    }

    /// Counts `item`, and keeps the earliest. Those with equal times stay in the order they came.
    pub(super) fn add(&mut self, item: T, time_of: impl Fn(&T) -> Timestamp) {
        self.total += 1;
        let place = self.items.partition_point(|listed| time_of(listed) <= time_of(&item));
        self.items.insert(place, item);
        self.items.truncate(MAX_LISTED);
    }
}

/// An operation that is still unknown after its reconcile-by time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OverdueUnknown {
    pub(super) id: String,
    pub(super) owner: String,
    pub(super) reconcile_by: Timestamp,
}

impl OverdueUnknown {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Who must reconcile it.
    pub fn owner(&self) -> &str {
        &self.owner
    }

    /// When they were to have done so.
    pub fn reconcile_by(&self) -> Timestamp {
        self.reconcile_by
    }
}

/// An operation that has been queued, running, parked, canceling, open or in one state for too long.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissedDeadline<S = State> {
    pub(super) id: String,
    pub(super) state: NamedState<S>,
    pub(super) overdue: Overdue,
    pub(super) deadline: Timestamp,
}

impl<S> MissedDeadline<S> {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The operation's state.
    pub fn state(&self) -> S
    where
        S: States,
    {
        self.state.get()
    }

    /// Which deadline it missed.
    pub fn overdue(&self) -> Overdue {
        self.overdue
    }

    /// When that deadline was.
    pub fn deadline(&self) -> Timestamp {
        self.deadline
    }
}

/// An external action that may or may not have happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EffectInDoubt<S = State> {
    pub(super) id: String,
    pub(super) state: NamedState<S>,
    pub(super) effect: String,
    pub(super) begun_at: Timestamp,
}

impl<S> EffectInDoubt<S> {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The operation's state.
    pub fn state(&self) -> S
    where
        S: States,
    {
        self.state.get()
    }

    /// The effect's name.
    pub fn effect(&self) -> &str {
        &self.effect
    }

    /// When the effect was first begun.
    pub fn begun_at(&self) -> Timestamp {
        self.begun_at
    }
}

/// An open operation whose last news is dated in the future, so that its deadlines will be late.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FutureDated<S = State> {
    pub(super) id: String,
    pub(super) state: NamedState<S>,
    pub(super) dated: Timestamp,
}

impl<S> FutureDated<S> {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The operation's state.
    pub fn state(&self) -> S
    where
        S: States,
    {
        self.state.get()
    }

    /// The time that has not come yet.
    pub fn dated(&self) -> Timestamp {
        self.dated
    }
}

/// An open operation that will not go on by itself, though it has missed no deadline of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stranded {
    pub(super) id: String,
    pub(super) obstacle: Obstacle,
    pub(super) since: Timestamp,
}

impl Stranded {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What holds it up.
    pub fn obstacle(&self) -> Obstacle {
        self.obstacle
    }

    /// When it last got any further.
    pub fn since(&self) -> Timestamp {
        self.since
    }

    /// What to do about it, in English.
    pub fn way_out(&self) -> &str {
        self.obstacle.way_out()
    }
}

/// News that contradicts the record, and that nobody has dealt with. An amendment deals with it, and
/// so does [`dismiss_conflicts`](crate::Tracker::dismiss_conflicts).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict<S = State> {
    pub(super) id: String,
    pub(super) entry: u64,
    pub(super) at: Timestamp,
    pub(super) state: NamedState<S>,
    pub(super) claimed: NamedState<S>,
}

impl<S> Conflict<S> {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The number of the entry that records it.
    pub fn entry(&self) -> u64 {
        self.entry
    }

    /// When it was recorded.
    pub fn at(&self) -> Timestamp {
        self.at
    }

    /// The state that the operation was in, and kept.
    pub fn state(&self) -> S
    where
        S: States,
    {
        self.state.get()
    }

    #[cfg(feature = "__console")]
    #[doc(hidden)]
    pub fn state_names(&self) -> [impl core::fmt::Display + use<S>; 2] {
        [self.state, self.claimed]
    }

    /// The state that the news claimed.
    pub fn claimed(&self) -> S
    where
        S: States,
    {
        self.claimed.get()
    }
}

/// A stored operation that could not be read.
#[derive(Clone, Debug)]
pub struct UnreadableRow {
    pub(super) id: String,
    pub(super) error: Error,
}

impl UnreadableRow {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Why not. It serializes as its message.
    pub fn error(&self) -> &Error {
        &self.error
    }
}
