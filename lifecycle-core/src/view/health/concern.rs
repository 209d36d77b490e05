//! What needs a person.

use alloc::{string::String, vec::Vec};

use crate::{Error, Overdue, PauseId, State, Timestamp, standard::WAY_OUT};

const MAX_LISTED: usize = 100;

/// The first 100 items of a list, and how long all of it is.
#[derive(Clone, Debug)]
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

/// An operation that has been queued, running, parked, canceling or open for too long.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissedDeadline {
    pub(super) id: String,
    pub(super) state: State,
    pub(super) overdue: Overdue,
    pub(super) deadline: Timestamp,
}

impl MissedDeadline {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The operation's state.
    pub fn state(&self) -> State {
        self.state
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
pub struct EffectInDoubt {
    pub(super) id: String,
    pub(super) state: State,
    pub(super) effect: String,
    pub(super) begun_at: Timestamp,
}

impl EffectInDoubt {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The operation's state.
    pub fn state(&self) -> State {
        self.state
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
pub struct FutureDated {
    pub(super) id: String,
    pub(super) state: State,
    pub(super) dated: Timestamp,
}

impl FutureDated {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The operation's state.
    pub fn state(&self) -> State {
        self.state
    }

    /// The time that has not come yet.
    pub fn dated(&self) -> Timestamp {
        self.dated
    }
}

/// An operation that failed at a pause with no retry left. It can be neither decided nor purged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stranded {
    pub(super) id: String,
    pub(super) pause: PauseId,
}

impl Stranded {
    /// The operation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The pause that is still pending.
    pub fn pause(&self) -> PauseId {
        self.pause
    }

    /// What to do about it, in English.
    pub fn way_out(&self) -> &str {
        WAY_OUT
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
