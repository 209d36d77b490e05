//! Where a history has led. Everything here follows from its entries, so a packed operation does
//! not store it, and a head cannot disagree with its log.

use alloc::{string::String, vec::Vec};
use core::time::Duration;

use super::entry::{EntryRef, Substate, known_state};
use crate::{
    Action, Timestamp,
    base::wire::{Read, ensure, wire_struct},
    machine::{Machine, Tag},
};

/// What it takes to read or write the next entry. Its fields are those of the last one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cursor {
    pub number: u64,
    pub at: Timestamp,
    state: Tag,
    pub attempt: u32,
    confirmed: Option<Tag>,
    stay: u64,
}

wire_struct!(Cursor { number, at, state, attempt, confirmed, stay });

impl Cursor {
    pub const START: Self =
        Self { number: 0, at: Timestamp::MIN, state: Tag(0), attempt: 1, confirmed: None, stay: 0 };

    /// Moves past `entry`, and fills in its place in the history.
    #[inline]
    pub fn pass(&mut self, entry: &mut EntryRef<'_>, machine: &Machine) {
        entry.previous = (self.number > 0).then_some(self.state);
        let opens_attempt = entry.previous.is_none() || entry.attempt != self.attempt;
        let known = Some(entry.state).filter(|state| machine.unknown() != Some(*state));
        self.number = self.number.saturating_add(1);
        if opens_attempt || (known.is_some() && known != self.confirmed) {
            (self.confirmed, self.stay) = (known, self.number);
        }
        entry.is_move = opens_attempt || entry.state != self.state;
        (entry.number, entry.stay) = (self.number, self.stay);
        (self.at, self.state, self.attempt) = (entry.at, entry.state, entry.attempt);
    }
}

/// The time spent in one state, in the stays that are over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Dwell {
    state: Tag,
    substate: Substate,
    micros: u64,
}

wire_struct!(Dwell { state, substate, micros });

/// All that a decision needs to know of a history, however long that is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Summary {
    pub(super) cursor: Cursor,
    substate: Substate,
    previous: Option<Tag>,
    action: Action,
    actor: String,
    changed_in: u64,
    changed_at: Timestamp,
    created_at: Timestamp,
    active_at: Timestamp,
    previous_stay: u64,
    retries: u32,
    dwell: Vec<Dwell>,
}

wire_struct!(Summary {
    cursor,
    substate,
    previous,
    action,
    actor,
    changed_in,
    changed_at,
    created_at,
    active_at,
    previous_stay,
    retries,
    dwell,
});

/// Declares a method for each field that the other layers read.
macro_rules! readers {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $($field:ident).+;)+) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(&self) -> $type {
            self.$($field).+
        }
    )+};
}

impl Summary {
    readers! {
        /// The last entry's number; 0 before the creation.
        last_entry: u64 = cursor.number;
        last_entry_at: Timestamp = cursor.at;
        state: Tag = cursor.state;
        substate: Substate = substate;
        attempt: u32 = cursor.attempt;
        /// The last state of this attempt that was not `unknown`.
        confirmed: Option<Tag> = cursor.confirmed;
        /// The number of the entry that began the stay in the confirmed state.
        stay: u64 = cursor.stay;
        previous_stay: u64 = previous_stay;
        /// The state before the last move.
        previous: Option<Tag> = previous;
        /// What made the last move.
        action: Action = action;
        /// The number of the last move.
        changed_in: u64 = changed_in;
        changed_at: Timestamp = changed_at;
        created_at: Timestamp = created_at;
        /// The time of the last entry that was real news of the work.
        active_at: Timestamp = active_at;
        /// How many attempts count against `max_retries`.
        retries: u32 = retries;
    }

    /// Who made the last move.
    pub fn actor(&self) -> &str {
        &self.actor
    }

    /// The time spent in each state, in the stays that are over.
    pub fn dwell(&self) -> impl Iterator<Item = (Tag, Substate, Duration)> {
        self.dwell.iter().map(|it| (it.state, it.substate, Duration::from_micros(it.micros)))
    }
}

impl Summary {
    pub(super) const START: Self = Self {
        cursor: Cursor::START,
        substate: Substate::NONE,
        previous: None,
        action: Action::Accept,
        actor: String::new(),
        changed_in: 0,
        changed_at: Timestamp::MIN,
        created_at: Timestamp::MIN,
        active_at: Timestamp::MIN,
        previous_stay: 0,
        retries: 0,
        dwell: Vec::new(),
    };

    #[inline]
    pub(super) fn advance(&mut self, entry: &mut EntryRef<'_>, machine: &Machine) {
        let before = self.cursor;
        self.cursor.pass(entry, machine);
        if entry.action.shows_life() {
            self.active_at = entry.at;
        }
        if !entry.is_move {
            return;
        }
        match entry.previous {
            Some(state) => self.count_time_in(state, entry.at),
            None => self.created_at = entry.at,
        }
        if entry.previous.is_none() || machine.unknown() != Some(entry.state) {
            self.active_at = entry.at;
        }
        if entry.stay != before.stay {
            self.previous_stay = before.stay;
        }
        if entry.attempt != before.attempt && entry.action.counts_as_retry() {
            self.retries = self.retries.saturating_add(1);
        } else if entry.action == Action::Rerun {
            self.retries = 0;
        }
        (self.substate, self.previous, self.action) =
            (entry.substate, entry.previous, entry.action);
        (self.changed_in, self.changed_at) = (entry.number, entry.at);
        self.actor.clear();
        self.actor.push_str(entry.actor);
    }

    #[inline]
    fn count_time_in(&mut self, state: Tag, until: Timestamp) {
        let (substate, micros) = (self.substate, until.micros_since(self.changed_at));
        match self.dwell.iter_mut().find(|it| (it.state, it.substate) == (state, substate)) {
            Some(dwell) => dwell.micros = dwell.micros.saturating_add(micros),
            None => self.dwell.push(Dwell { state, substate, micros }),
        }
    }

    /// Checks a summary that was read from bytes, not worked out from entries.
    pub(super) fn check(&self, machine: &Machine) -> Read<()> {
        let cursor = &self.cursor;
        ensure(cursor.number > 0 && cursor.attempt > 0, "an entry or an attempt is numbered 0")?;
        let in_order = [self.created_at, self.changed_at, cursor.at].is_sorted();
        ensure(in_order, "times run backwards")?;
        let states = [Some(cursor.state), cursor.confirmed, self.previous];
        states.into_iter().flatten().try_for_each(|state| known_state(machine, state))
    }
}
