//! The application's values, which the engine keeps as opaque bytes.

use alloc::vec::Vec;

use crate::{
    Error,
    error::error,
    limits::MAX_VALUES,
    machine::Tag,
    wire::{Read, Reader, Wire, ensure, wire_as},
};

/// Names one value of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot(u64);

wire_as!(Slot, u64, |slot| slot.0, |number| Ok(Slot(number)));

impl Slot {
    pub const JOB: Self = Self(0);
    pub const CHECKPOINT: Self = Self(1);
    pub const EDITS: Self = Self(2);
    // These hold notes of the library's own. In a head section they would make the first release
    // refuse the operation, whereas it passes an unknown slot on untouched.
    pub const HUMAN_ANSWER: Self = Self(3);
    pub const WRITER_TIMES: Self = Self(4);
    pub const REMINDER: Self = Self(5);
    pub const CARRIED_DATA: Self = Self(6);
    /// The current failure's typed error.
    pub const ERROR: Self = Self(7);
    /// The edits that came with the answers to questions, by name.
    pub const QUESTION_EDITS: Self = Self(8);

    /// The data of the last stay in a state.
    #[inline]
    pub fn data(state: Tag) -> Self {
        Self(16 + u64::from(state.0))
    }

    /// The result of the effect at this place in the ledger.
    pub fn effect(index: usize) -> Self {
        Self(512 + index as u64)
    }
}

/// An operation's values, each in its slot.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    /// In order of slot.
    slots: Vec<(Slot, Vec<u8>)>,
    is_changed: bool,
}

impl Values {
    #[inline]
    fn find(&self, slot: Slot) -> Result<usize, usize> {
        self.slots.binary_search_by_key(&slot, |(slot, _)| *slot)
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> Option<&[u8]> {
        self.find(slot).ok().map(|index| self.slots[index].1.as_slice())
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
    #[cfg(feature = "std")]
    pub fn is_changed(&self) -> bool {
        self.is_changed
    }

    #[cfg(feature = "std")]
    pub(super) fn mark_saved(&mut self) {
        self.is_changed = false;
    }

    pub fn size(&self) -> usize {
        self.slots.iter().map(|(_, value)| value.len()).sum()
    }
}

impl Wire<'_> for Values {
    fn put(&self, out: &mut Vec<u8>) {
        (self.slots.len() as u64).put(out);
        for (slot, value) in &self.slots {
            (*slot, value.as_slice()).put(out);
        }
    }

    fn take(input: &mut Reader<'_>) -> Read<Self> {
        let mut slots: Vec<(Slot, Vec<u8>)> = Vec::new();
        for _ in 0..input.read::<u64>()? {
            let (slot, value): (Slot, &[u8]) = input.read()?;
            ensure(slots.last().is_none_or(|(last, _)| *last < slot), "values are out of order")?;
            slots.push((slot, value.to_vec()));
        }
        Ok(Self { slots, is_changed: false })
    }
}
