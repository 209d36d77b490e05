//! The outcomes of the reports in one try of a write. They are counted only if that try stands, since
//! a lost race runs the same reports again.

use alloc::vec::Vec;

use super::Untyped;
use crate::Outcome;

/// How many reports had each outcome, by its name.
#[derive(Clone, Debug, Default)]
pub(crate) struct OutcomeCounts(Vec<(&'static str, u64)>);

impl OutcomeCounts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.0.iter().copied()
    }
}

impl Untyped {
    #[inline]
    pub(super) fn note_outcome(&mut self, outcome: Outcome) {
        // Only within a tracker's write does it have a clock.
        if self.clock.is_some() {
            match self.outcomes.0.iter_mut().find(|(name, _)| *name == outcome.name()) {
                Some((_, count)) => *count += 1,
                None => self.outcomes.0.push((outcome.name(), 1)),
            }
        }
    }

    pub fn take_outcomes(&mut self) -> OutcomeCounts {
        core::mem::take(&mut self.outcomes)
    }
}
