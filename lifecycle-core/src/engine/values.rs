//! The application's values, which the engine keeps as opaque bytes.

use alloc::{sync::Arc, vec::Vec};
use core::{iter, ops::Deref};

use crate::{
    Error,
    base::{
        error::error,
        limits::MAX_VALUES,
        wire::{Read, Reader, Wire, ensure, wire_as},
    },
    machine::Tag,
};

/// Names one value of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot(u64);

wire_as!(Slot, u64, |slot| slot.0, |number| Ok(Slot(number)));

impl Slot {
    pub const JOB: Self = Self(0);
    pub const CHECKPOINT: Self = Self(1);
    pub const EDITS: Self = Self(2);
    // These hold notes of the library's own. In a head section they would make release 0.1.0
    // refuse the operation, whereas it passes an unknown slot on untouched.
    pub const HUMAN_ANSWER: Self = Self(3);
    pub const WRITER_TIMES: Self = Self(4);
    pub const REMINDER: Self = Self(5);
    pub const CARRIED_DATA: Self = Self(6);
    /// The current failure's typed error.
    pub const ERROR: Self = Self(7);
    /// The edits that came with the answers to questions, by name.
    pub const QUESTION_EDITS: Self = Self(8);

    /// Where each state's `latest` data came from.
    pub const LATEST_DATA: Self = Self(9);
    /// The stay that a refresh has confirmed.
    pub const REFRESHED_STAY: Self = Self(10);
    /// When the pending pause was opened, once a later move has been made.
    pub const PAUSE_OPENED: Self = Self(11);
    /// The reports that could not be put in order.
    pub const DOUBTS: Self = Self(12);
    /// When effects, refreshes and our own `latest` data happened.
    pub const DATES: Self = Self(13);
    /// When a writer found the operation to be dated in the future, by its own clock.
    #[cfg(feature = "tracker")]
    pub const SIGHTING: Self = Self(14);
    /// What the effects that are out were declared with.
    pub const DECLARATIONS: Self = Self(15);
    /// The last pause that a person resolved, to ask again if that decision is undone.
    pub const LAST_QUESTION: Self = Self(272);
    /// How many failures a function has gone on from.
    pub const HANDLED: Self = Self(273);
    /// The declines that no function has dealt with yet.
    pub const DECLINES: Self = Self(274);
    /// The timeout into an ending that waits for the provider's answer.
    pub const WAITING_TIMEOUT: Self = Self(275);
    /// The failure that `run` last retried, and the count of retries that it led to.
    pub const LAST_SETBACK: Self = Self(276);

    /// The data of the last stay in a state.
    #[inline]
    pub fn data(state: Tag) -> Self {
        Self(16 + u64::from(state.0))
    }

    /// The result of the effect at this place in the ledger.
    pub fn effect(index: usize) -> Self {
        Self(512 + index as u64)
    }

    /// The step at this place among those that were reached.
    pub fn step(index: usize) -> Self {
        Self(16_384 + index as u64)
    }

    /// The failure at this place among those that a function has gone on from.
    pub fn handled_failure(index: usize) -> Self {
        Self(32_768 + index as u64)
    }

    /// The number of the [`Run`] that it is in, if it is an effect's, a step's or a failure's.
    #[inline]
    pub fn run(self) -> Option<u64> {
        Some(self.0.checked_sub(Self::effect(0).0)? / Run::LENGTH)
    }
}

/// One value's bytes. A large one is shared, so that copying an operation does not copy it.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    Small(Vec<u8>),
    Large(Arc<[u8]>),
}

impl Value {
    const LARGEST_SMALL: usize = 512;

    #[inline]
    pub fn new(bytes: impl AsRef<[u8]> + Into<Vec<u8>>) -> Self {
        match bytes.as_ref() {
            large if large.len() > Self::LARGEST_SMALL => Self::Large(large.into()),
            _ => Self::Small(bytes.into()),
        }
    }
}

impl Deref for Value {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Small(bytes) => bytes,
            Self::Large(bytes) => bytes,
        }
    }
}

/// Values in order of slot.
#[derive(Clone, Debug, Default)]
struct Slots(Vec<(Slot, Value)>);

impl Slots {
    #[inline]
    fn find(&self, slot: Slot) -> Result<usize, usize> {
        self.0.binary_search_by_key(&slot, |(slot, _)| *slot)
    }

    #[inline]
    fn get(&self, slot: Slot) -> Option<&[u8]> {
        self.find(slot).ok().map(|index| &*self.0[index].1)
    }

    #[inline]
    fn set(&mut self, slot: Slot, value: Value) {
        match self.find(slot) {
            Ok(index) => self.0[index].1 = value,
            Err(index) => self.0.insert(index, (slot, value)),
        }
    }

    #[inline]
    fn remove(&mut self, slot: Slot) -> bool {
        self.find(slot).map(|index| self.0.remove(index)).is_ok()
    }

    fn size(&self) -> usize {
        self.0.iter().map(|(_, value)| value.len()).sum()
    }
}

/// The values of neighbouring effects or steps. Copies of an operation share the runs that neither
/// has changed, so a write need not look inside those.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    number: u64,
    slots: Slots,
    size: usize,
}

impl Run {
    /// How many slots it spans.
    const LENGTH: u64 = 32;

    #[cfg(feature = "tracker")]
    pub fn number(&self) -> u64 {
        self.number
    }

    /// In order of slot. There is at least one.
    pub fn slots(&self) -> &[(Slot, Value)] {
        &self.slots.0
    }
}

/// An operation's values, each in its slot.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    /// Those that are in no run.
    slots: Slots,
    /// In order of number. Most operations have none.
    runs: Option<Arc<Vec<Arc<Run>>>>,
    is_changed: bool,
}

impl Values {
    #[inline]
    pub fn get(&self, slot: Slot) -> Option<&[u8]> {
        match slot.run() {
            None => self.slots.get(slot),
            Some(number) => self.runs()[self.find_run(number).ok()?].slots.get(slot),
        }
    }

    #[inline]
    pub fn runs(&self) -> &[Arc<Run>] {
        self.runs.as_deref().map_or(&[], Vec::as_slice)
    }

    fn find_run(&self, number: u64) -> Result<usize, usize> {
        self.runs().binary_search_by_key(&number, |run| run.number)
    }

    /// Sets or clears a slot of the run with this number.
    fn put_in_run(&mut self, number: u64, slot: Slot, value: Option<Value>) {
        let found = self.find_run(number);
        let runs = Arc::make_mut(self.runs.get_or_insert_default());
        let index = found.unwrap_or_else(|index| {
            runs.insert(index, Arc::new(Run { number, slots: Slots::default(), size: 0 }));
            index
        });
        let run = Arc::make_mut(&mut runs[index]);
        run.size -= run.slots.get(slot).map_or(0, <[u8]>::len);
        run.size += value.as_deref().map_or(0, <[u8]>::len);
        match value {
            Some(value) => run.slots.set(slot, value),
            None => drop(run.slots.remove(slot)),
        }
        if run.slots.0.is_empty() {
            runs.remove(index);
        }
    }

    /// Stores a value, or changes nothing if there is no room for it.
    pub fn set(&mut self, slot: Slot, value: Vec<u8>) -> Result<(), Error> {
        let total = self.size() - self.get(slot).map_or(0, <[u8]>::len) + value.len();
        if total > MAX_VALUES {
            return Err(error!(
                Limit,
                "the operation's values would take {total} bytes; the limit is {MAX_VALUES}"
            ));
        }
        self.set_small(slot, value);
        Ok(())
    }

    /// Stores a value of bounded size even past the limit, so that it cannot stop a move.
    pub fn set_small(&mut self, slot: Slot, value: Vec<u8>) {
        let value = Value::new(value);
        match slot.run() {
            None => self.slots.set(slot, value),
            Some(number) => self.put_in_run(number, slot, Some(value)),
        }
        self.is_changed = true;
    }

    /// Reads a note of the library's own.
    #[inline]
    pub fn note<T: for<'a> Wire<'a>>(&self, slot: Slot) -> Option<T> {
        Reader(self.get(slot)?).read().ok()
    }

    /// Sets or clears a note of the library's own.
    pub fn set_note<'a>(&mut self, slot: Slot, note: Option<&impl Wire<'a>>) {
        let Some(note) = note else { return self.clear(slot) };
        let mut bytes = Vec::new();
        note.put(&mut bytes);
        if self.get(slot) != Some(&bytes) {
            self.set_small(slot, bytes);
        }
    }

    #[inline]
    pub fn clear(&mut self, slot: Slot) {
        match slot.run() {
            None => self.is_changed |= self.slots.remove(slot),
            Some(number) if self.get(slot).is_some() => {
                self.put_in_run(number, slot, None);
                self.is_changed = true;
            }
            Some(_) => {}
        }
    }

    /// Sets or clears.
    #[inline]
    pub fn replace(&mut self, slot: Slot, value: Option<Vec<u8>>) -> Result<(), Error> {
        match value {
            Some(value) => self.set(slot, value)?,
            None => self.clear(slot),
        }
        Ok(())
    }

    /// Whether one was set or cleared since they were read or saved.
    #[cfg(feature = "tracker")]
    pub fn is_changed(&self) -> bool {
        self.is_changed
    }

    #[cfg(feature = "tracker")]
    pub(super) fn mark_saved(&mut self) {
        self.is_changed = false;
    }

    /// The values that come before the runs, in order of slot.
    pub fn outside_runs(&self) -> &[(Slot, Value)] {
        &self.slots.0
    }

    #[inline]
    fn check_next(&self, slot: Option<&(Slot, Value)>) -> Read<()> {
        let last = self.runs().last().map_or(self.outside_runs(), |run| run.slots()).last();
        ensure(last.map(|it| it.0) < slot.map(|it| it.0), "values are out of order")
    }

    /// Adds a value that is being read. They come in order of slot.
    #[inline]
    pub fn push_stored(&mut self, slot: Slot, value: Value) -> Read<()> {
        let stored = (slot, value);
        self.check_next(Some(&stored))?;
        match slot.run() {
            None => self.slots.0.push(stored),
            Some(number) => self.put_in_run(number, slot, Some(stored.1)),
        }
        Ok(())
    }

    /// Adds a whole run that is being read.
    #[cfg(feature = "tracker")]
    pub fn push_stored_run(&mut self, run: Arc<Run>) -> Read<()> {
        ensure(self.find_run(run.number).is_err(), "a run of values is split")?;
        self.check_next(run.slots().first())?;
        Arc::make_mut(self.runs.get_or_insert_default()).push(run);
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.slots.size() + self.runs().iter().map(|run| run.size).sum::<usize>()
    }
}

impl Wire<'_> for Values {
    fn put(&self, out: &mut Vec<u8>) {
        let lists =
            || iter::once(self.outside_runs()).chain(self.runs().iter().map(|it| it.slots()));
        (lists().map(<[_]>::len).sum::<usize>() as u64).put(out);
        lists().flatten().for_each(|(slot, value)| (*slot, &**value).put(out));
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        let mut values = Self::default();
        for _ in 0..input.read::<u64>()? {
            let (slot, value): (Slot, &[u8]) = input.read()?;
            values.push_stored(slot, Value::new(value))?;
        }
        Ok(values)
    }
}
