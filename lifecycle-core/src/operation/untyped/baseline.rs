//! What an operation's store is known to have of it.

use super::Untyped;
use crate::rules::{family::Standing, standard::Halt};

/// How much of an operation its store has; all zero if it is in none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Baseline {
    pub version: u64,
    pub entries: u64,
    pub references: usize,
    /// The checksums of the stored frames. A version alone can come round again after a rollback.
    pub head: Option<[u8; 4]>,
    pub values: Option<[u8; 4]>,
    /// A child's standing, and whether it is a parent too.
    pub place_in_family: Option<(Standing, bool)>,
    /// The round of its parent's that a child counts in.
    pub round: Option<u64>,
    pub untold_halt: Option<Halt>,
    pub reopened_for: u32,
}

impl Untyped {
    pub fn baseline(&self) -> Baseline {
        self.baseline
    }

    /// Marks the whole operation as unsaved, as if no store had it.
    pub fn forget_store(&mut self) {
        self.baseline = Baseline::default();
        self.engine.touch();
    }

    /// Notes that the store has all of it, in these frames. `values` is `None` if that frame was
    /// not rewritten.
    pub fn mark_saved(&mut self, version: u64, head: &[u8], values: Option<&[u8]>) {
        let values = values.map_or(self.baseline.values, |values| values.last_chunk().copied());
        let (entries, references) =
            (self.engine.summary().last_entry(), self.engine.references().len());
        self.baseline = Baseline {
            version,
            entries,
            references,
            head: head.last_chunk().copied(),
            values,
            place_in_family: self.place_in_family(),
            round: self.parent().map(|link| link.round),
            untold_halt: self.untold_halt(),
            reopened_for: self.reopened_for,
        };
        self.engine.mark_saved();
    }
}
