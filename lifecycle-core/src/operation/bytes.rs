//! What only an operation with its history can do.

use alloc::vec::Vec;

use super::{Entry, Lifecycle, Operation, job::descriptor, untyped::Untyped};
use crate::Error;

impl<J: Lifecycle, S> Operation<J, S> {
    /// The history, oldest first. It starts with the creation, unless it was
    /// [capped](Self::cap_history).
    pub fn history(&self) -> impl Iterator<Item = Entry<J::State>> {
        self.engine().entries().map(|entry| Entry::new(entry.into_owned()))
    }

    /// Packs the whole operation into one checksummed value, for any column or key-value store.
    ///
    /// # Errors
    ///
    /// None in this release: each value was checked when it was given.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        Ok(self.untyped.to_bytes())
    }

    /// Forgets all but the last `keep` entries, to bound [`to_bytes`](Self::to_bytes). No later
    /// outcome changes, and entries keep their numbers.
    pub fn cap_history(&mut self, keep: u64) {
        self.untyped.engine_mut().cap_history(keep);
    }

    /// How many entries [`cap_history`](Self::cap_history) has dropped.
    pub fn dropped_entries(&self) -> u64 {
        self.engine().dropped_entries()
    }
}

impl<J: Lifecycle> Operation<J> {
    /// Reads what [`to_bytes`](Self::to_bytes) wrote. The job and the other values are decoded only
    /// when they are asked for.
    ///
    /// # Errors
    ///
    /// [`Corrupt`](crate::ErrorKind::Corrupt) for any truncation, flipped bit or trailing byte;
    /// [`Newer`](crate::ErrorKind::Newer) for a format, section or state that this program does not
    /// know; [`WrongKind`](crate::ErrorKind::WrongKind) for another type of job.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Untyped::from_bytes(descriptor::<J>(), bytes).map(Self::new)
    }
}
