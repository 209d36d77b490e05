//! Where a history has led. Everything here is a fold over its entries, so a packed operation
//! does not store it, and a head cannot disagree with its log.

use alloc::{string::String, vec::Vec};

use super::{
    Action,
    fact::{Fact, Step, known_state},
};
use crate::{
    Timestamp,
    machine::{Machine, Tag},
    wire::{Read, ensure, wire_struct},
};

/// What it takes to read or write the next entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cursor {
    /// The last entry's number; 0 before the creation.
    pub number: u64,
    /// The last entry's time.
    pub at: Timestamp,
    pub state: Tag,
    pub attempt: u32,
    /// The last state of this attempt that was not `unknown`.
    pub confirmed: Option<Tag>,
    /// The number of the entry that began the stay in `confirmed`.
    pub stay: u64,
}

wire_struct!(Cursor { number, at, state, attempt, confirmed, stay });

impl Cursor {
    pub const START: Self =
        Self { number: 0, at: Timestamp::MIN, state: Tag(0), attempt: 1, confirmed: None, stay: 0 };

    /// Moves past `fact`, and returns it with its place in the history.
    #[inline]
    pub fn pass<'a>(&mut self, fact: Fact<'a>, machine: &Machine) -> Step<'a> {
        let previous = (self.number > 0).then_some(self.state);
        let opens_attempt = previous.is_none() || fact.attempt != self.attempt;
        let known = Some(fact.state).filter(|state| machine.unknown() != Some(*state));
        self.number = self.number.saturating_add(1);
        if opens_attempt || (known.is_some() && known != self.confirmed) {
            (self.confirmed, self.stay) = (known, self.number);
        }
        let moved = opens_attempt || fact.state != self.state;
        (self.at, self.state, self.attempt) = (fact.at, fact.state, fact.attempt);
        Step { number: self.number, previous, moved, stay: self.stay, fact }
    }
}

/// The time spent in one state, in the stays that are over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dwell {
    pub state: Tag,
    pub qualifier: u8,
    pub micros: u64,
}

wire_struct!(Dwell { state, qualifier, micros });

/// The summary of a history. `qualifier` to `changed_at` describe the last move.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub cursor: Cursor,
    pub qualifier: u8,
    pub previous: Option<Tag>,
    pub action: Action,
    pub actor: String,
    pub changed_in: u64,
    pub changed_at: Timestamp,
    pub created_at: Timestamp,
    /// The time of the last entry that was real news of the work.
    pub active_at: Timestamp,
    pub previous_stay: u64,
    /// How many attempts were opened by a retry command.
    pub retries: u32,
    pub dwell: Vec<Dwell>,
}

wire_struct!(Position {
    cursor,
    qualifier,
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

impl Position {
    pub const START: Self = Self {
        cursor: Cursor::START,
        qualifier: 0,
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
    pub fn advance(&mut self, fact: &Fact<'_>, machine: &Machine) {
        let before = self.cursor;
        let step = self.cursor.pass(*fact, machine);
        if fact.action.shows_life() {
            self.active_at = fact.at;
        }
        if !step.moved {
            return;
        }
        match step.previous {
            Some(state) => self.count_time_in(state, fact.at),
            None => self.created_at = fact.at,
        }
        if step.previous.is_none() || machine.unknown() != Some(fact.state) {
            self.active_at = fact.at;
        }
        if step.stay != before.stay {
            self.previous_stay = before.stay;
        }
        if fact.attempt != before.attempt && fact.action.counts_as_retry() {
            self.retries = self.retries.saturating_add(1);
        }
        (self.qualifier, self.previous, self.action) = (fact.qualifier, step.previous, fact.action);
        (self.changed_in, self.changed_at) = (step.number, fact.at);
        self.actor.clear();
        self.actor.push_str(fact.actor);
    }

    #[inline]
    fn count_time_in(&mut self, state: Tag, until: Timestamp) {
        let (qualifier, micros) = (self.qualifier, until.micros_since(self.changed_at));
        match self.dwell.iter_mut().find(|it| (it.state, it.qualifier) == (state, qualifier)) {
            Some(dwell) => dwell.micros = dwell.micros.saturating_add(micros),
            None => self.dwell.push(Dwell { state, qualifier, micros }),
        }
    }

    /// Checks one that was read, not folded.
    pub fn check(&self, machine: &Machine) -> Read<()> {
        let cursor = &self.cursor;
        ensure(cursor.number > 0 && cursor.attempt > 0, "an entry or an attempt is numbered 0")?;
        let in_order = [self.created_at, self.changed_at, cursor.at].is_sorted();
        ensure(in_order, "times run backwards")?;
        let states = [Some(cursor.state), cursor.confirmed, self.previous];
        states.into_iter().flatten().try_for_each(|state| known_state(machine, state))
    }
}
