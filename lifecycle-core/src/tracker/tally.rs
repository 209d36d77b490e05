//! The result of a pass over many operations.

use alloc::{string::String, vec::Vec};

use crate::Error;

/// How a pass over many operations went. A pass that fails part of the way keeps what it has done,
/// and is safe to run again.
#[derive(Clone, Debug, Default)]
#[must_use = "a tally holds the errors of its items"]
pub struct Tally {
    pub(super) done: u64,
    pub(super) failures: Vec<(String, Error)>,
}

impl Tally {
    /// How many were purged, rescheduled or delivered.
    pub fn done(&self) -> u64 {
        self.done
    }

    /// The operations that it could not deal with, by id.
    pub fn failures(&self) -> &[(String, Error)] {
        &self.failures
    }
}
