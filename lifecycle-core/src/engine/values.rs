//! The application's values, which the engine keeps as opaque bytes.

use alloc::{sync::Arc, vec::Vec};
use core::ops::Deref;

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
    /// The last pause that a person resolved, to ask again if that decision is undone.
    pub const LAST_QUESTION: Self = Self(272);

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

    /// Which run of `length` effects it is in; `None` if it is no effect's.
    #[cfg(feature = "tracker")]
    pub fn run_of_effects(self, length: u64) -> Option<u64> {
        Some(self.0.checked_sub(Self::effect(0).0)? / length)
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

/// An operation's values, each in its slot.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    /// In order of slot.
    slots: Vec<(Slot, Value)>,
    is_changed: bool,
}

impl Values {
    #[inline]
    fn find(&self, slot: Slot) -> Result<usize, usize> {
        self.slots.binary_search_by_key(&slot, |(slot, _)| *slot)
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> Option<&[u8]> {
        self.find(slot).ok().map(|index| &*self.slots[index].1)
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
        match self.find(slot) {
            Ok(index) => self.slots[index].1 = value,
            Err(index) => self.slots.insert(index, (slot, value)),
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
        if let Ok(index) = self.find(slot) {
            self.slots.remove(index);
            self.is_changed = true;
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

    /// Every value, in order of slot.
    #[cfg(feature = "tracker")]
    pub fn slots(&self) -> &[(Slot, Value)] {
        &self.slots
    }

    /// Adds a value that is being read. They come in order of slot.
    #[inline]
    pub fn push_stored(&mut self, slot: Slot, value: Value) -> Read<()> {
        ensure(self.slots.last().is_none_or(|(last, _)| *last < slot), "values are out of order")?;
        self.slots.push((slot, value));
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.slots.iter().map(|(_, value)| value.len()).sum()
    }
}

impl Wire<'_> for Values {
    fn put(&self, out: &mut Vec<u8>) {
        (self.slots.len() as u64).put(out);
        for (slot, value) in &self.slots {
            (*slot, &**value).put(out);
        }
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
