//! One operation on any machine: its history, its values, and what it remembers of reports.
//!
//! It is pure. It does no I/O, knows no time but the one handed in, and names no verb that only
//! the standard lifecycle has.

pub(crate) mod action;
pub(crate) mod by;
mod commands;
mod conflict;
mod doubt;
pub(crate) mod history;
mod latest;
mod memory;
mod ordering;
mod outcome;
mod pack;
mod recurring;
mod report;
mod skew;
mod state_data;
mod timing;
mod unplaced;
mod values;
mod window;

use alloc::{string::String, vec::Vec};

pub(crate) use memory::{Fingerprint, Stamp};
pub(crate) use ordering::Finality;
pub(crate) use outcome::APPLIED;
pub use outcome::{Outcome, Reason};
pub(crate) use report::{PlacedReport, ReportData};
pub(crate) use skew::{is_ahead, is_far_ahead};
pub(crate) use timing::Period;
#[cfg(feature = "tracker")]
pub(crate) use timing::is_clearly_after;
#[cfg(feature = "tracker")]
pub(crate) use values::{Run, Value};
pub(crate) use values::{Slot, Values};
pub(crate) use window::Window;

use self::{
    history::{Detail, EntryRef, History, Substate, Summary},
    memory::ReportMemory,
    skew::WriterTimes,
};
use crate::{
    Action, Error, Timestamp,
    base::error::error,
    machine::{
        Machine, Tag,
        descriptor::{Descriptor, Policy},
    },
};

/// Who acts and when: a [`By`](crate::By) that has been checked and has a time.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub actor: &'a str,
    pub now: Timestamp,
    pub event: Option<&'a str>,
    pub note: Option<&'a str>,
    pub trace: Option<&'a str>,
}

impl Origin<'_> {
    /// The actor and the time alone, for a second entry that one command writes.
    pub fn bare(&self) -> Self {
        Self { event: None, note: None, trace: None, ..*self }
    }
}

/// What a rule wants the next entry to say. An [`Origin`] supplies who and when.
#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    pub action: Action,
    pub state: Tag,
    pub substate: Substate,
    pub attempt: u32,
    pub detail: Detail<&'a str>,
}

impl<'a> Change<'a> {
    #[inline]
    pub fn with_text(mut self, text: impl Into<Option<&'a str>>) -> Self {
        self.detail.text = text.into();
        self
    }

    pub fn with_number(mut self, number: impl Into<Option<u64>>) -> Self {
        self.detail.number = number.into();
        self
    }

    pub fn with_code(mut self, code: u8) -> Self {
        self.detail.code = Some(code);
        self
    }
}

/// The part of an operation that every machine has.
#[derive(Clone, Debug)]
pub(crate) struct Engine {
    descriptor: Descriptor,
    id: String,
    history: History,
    memory: ReportMemory,
    /// (name, value), oldest first. They are never removed.
    references: Vec<(String, String)>,
    values: Values,
    /// Present only while they differ from the recorded times.
    writer_times: Option<WriterTimes>,
    /// Rises with every change since it was read or saved.
    revision: u64,
}

impl Engine {
    #[inline]
    pub fn kind(&self) -> &'static str {
        self.descriptor.kind
    }

    #[inline]
    pub fn machine(&self) -> &'static Machine {
        self.descriptor.machine
    }

    #[inline]
    pub fn policy(&self) -> &'static Policy {
        self.descriptor.policy
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    #[inline]
    pub fn summary(&self) -> &Summary {
        self.history.summary()
    }

    #[inline]
    pub fn values(&self) -> &Values {
        &self.values
    }

    #[inline]
    pub fn values_mut(&mut self) -> &mut Values {
        &mut self.values
    }

    pub fn references(&self) -> &[(String, String)] {
        &self.references
    }

    #[inline]
    pub fn state(&self) -> Tag {
        self.summary().state()
    }

    #[inline]
    pub fn attempt(&self) -> u32 {
        self.summary().attempt()
    }

    /// The attempt that the state is of: the current one, unless an earlier one won a race.
    #[inline]
    pub fn deciding_attempt(&self) -> u32 {
        self.memory.winner.unwrap_or(self.attempt())
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.machine().is_terminal(self.state())
    }

    /// Whether it has ended in a state that no retry edge leaves, or with no retry left.
    #[inline]
    pub fn is_final(&self) -> bool {
        self.has_ended() && !(self.may_retry() && self.machine().has_retry(self.state()))
    }

    /// The time of an entry made now, which is never before the last, whatever the clock says.
    #[inline]
    pub fn time(&self, origin: &Origin<'_>) -> Timestamp {
        origin.now.max(self.summary().last_entry_at())
    }

    /// The number that the next entry will have.
    pub fn next_number(&self) -> u64 {
        self.summary().last_entry().saturating_add(1)
    }

    pub fn next_attempt(&self) -> Result<u32, Error> {
        self.attempt().checked_add(1).ok_or_else(|| error!(Limit, "attempts end at {}", u32::MAX))
    }

    /// The entries that are in memory.
    pub fn entries(&self) -> impl Iterator<Item = EntryRef<'_>> + Clone {
        self.history.entries(self.machine())
    }

    /// How many entries come before those in memory.
    pub fn dropped_entries(&self) -> u64 {
        self.history.dropped()
    }

    /// Drops all but the last `keep` entries from memory.
    pub fn cap_history(&mut self, keep: u64) {
        self.history.cap(keep, self.machine());
    }

    /// 0 if there is nothing to write. Compare two readings to learn whether a command wrote.
    #[inline]
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Notes a change that added no entry, so that it is written.
    #[inline]
    pub fn touch(&mut self) {
        self.revision = self.revision.saturating_add(1);
    }

    /// A change that leaves the state as it is.
    pub fn stay(&self, action: Action) -> Change<'static> {
        self.enter(action, self.state())
    }

    /// A change to `state` within the attempt.
    #[inline]
    pub fn enter(&self, action: Action, state: Tag) -> Change<'static> {
        let (substate, detail) = (Substate::NONE, Detail::NONE);
        Change { action, state, substate, attempt: self.attempt(), detail }
    }

    #[inline]
    pub fn append(&mut self, change: Change<'_>, origin: &Origin<'_>) {
        if self.is_skewed(origin.now) {
            self.append_skewed(&change, origin);
        } else {
            let mut entry = self.entry_for(&change, origin);
            self.history.append(&mut entry, self.descriptor.machine);
        }
        self.touch();
    }

    #[inline(always)]
    fn entry_for<'a>(&self, change: &Change<'a>, origin: &Origin<'a>) -> EntryRef<'a> {
        let Change { action, state, substate, attempt, detail } = *change;
        let Origin { actor, event, note, trace, .. } = *origin;
        EntryRef {
            action,
            at: self.time(origin),
            state,
            substate,
            attempt,
            actor,
            event,
            note,
            trace,
            detail,
            ..EntryRef::BLANK
        }
    }

    /// Appends a move, with the new state's data if there is any.
    #[inline]
    pub fn make_move(
        &mut self,
        change: Change<'_>,
        data: Option<Vec<u8>>,
        origin: &Origin<'_>,
    ) -> Result<(), Error> {
        self.begin_stay_with(&change, data)?;
        self.append(change, origin);
        Ok(())
    }

    /// Notes a sign of life that is not worth an entry.
    #[inline]
    pub fn hear(&mut self, now: Timestamp) {
        self.memory.heard_at = self.memory.heard_at.max(Some(now));
        self.touch();
    }
}
