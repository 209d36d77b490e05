//! Deadlines that only draw attention, for any machine. Each machine's rules say when they fall.

use alloc::vec::Vec;

use crate::{
    Action, Timestamp,
    base::{
        named::{Coded, named_enum},
        wire::wire_struct,
    },
    engine::{Engine, Origin},
};

named_enum! {
    /// A deadline whose passing changes no state. A sweep flags it once, for a person to act on.
    pub enum Overdue {
        /// It has waited too long for a worker.
        Queued = 0 "queued",
        /// It has waited too long at a pause.
        Parked = 1 "parked",
        /// It is still open, too long after a cancel request.
        Cancel = 2 "cancel",
        /// It is still unknown after its reconcile-by time.
        Reconcile = 3 "reconcile",
        /// One segment has been running for too long, heartbeats or not.
        Running = 4 "running",
        /// It is still open, too long after its creation.
        Total = 5 "total",
        /// It has been in a state of an own machine for longer than the state's `overdue` allows, or
        /// past a timeout that has no retry left, or that the provider's answer is late for.
        Stay = 6 "stay",
    }
}

/// A deadline that applies now, and when it falls.
pub(crate) type Deadline = (Overdue, Timestamp);

/// The missed deadlines that are on record, so that each is flagged once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Flags {
    raised: Vec<Overdue>,
}

wire_struct!(Flags { raised });

impl Flags {
    pub const NONE: Self = Self { raised: Vec::new() };

    pub fn is_empty(&self) -> bool {
        self.raised.is_empty()
    }

    pub fn contains(&self, which: Overdue) -> bool {
        self.raised.contains(&which)
    }

    /// The earliest of `deadlines` that is still to be flagged.
    pub fn next_due(&self, deadlines: impl Iterator<Item = Deadline>) -> Option<Timestamp> {
        deadlines.filter(|(which, _)| !self.contains(*which)).map(|(_, due)| due).min()
    }

    /// One of `deadlines` that has passed and is still to be flagged.
    pub fn next_missed(
        &self,
        mut deadlines: impl Iterator<Item = Deadline>,
        now: Timestamp,
    ) -> Option<Overdue> {
        deadlines.find(|(which, due)| *due <= now && !self.contains(*which)).map(|(which, _)| which)
    }

    /// Puts a missed deadline in the history.
    pub fn raise(&mut self, which: Overdue, engine: &mut Engine, origin: &Origin<'_>) {
        engine.append(engine.stay(Action::Flag).with_code(which.code()), origin);
        self.raised.push(which);
    }

    /// Forgets the flags that `starts_again` selects, so that those deadlines can be flagged again.
    pub fn lower(&mut self, starts_again: impl Fn(Overdue) -> bool) {
        self.raised.retain(|which| !starts_again(*which));
    }
}
