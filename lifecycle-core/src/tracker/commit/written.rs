//! What writes return.

use core::fmt;

use super::{publish::Receipt, transaction::Saved};
use crate::{
    Entry, Lifecycle, Snapshot,
    store::{Store, tap},
    tracker::Tracker,
};

/// The result of a write: its answer, the operation afterwards, and the entries that it added.
pub struct Written<J, T = ()> {
    value: T,
    operation: Snapshot<J>,
    receipt: Receipt,
}

impl<J, T> Written<J, T> {
    pub(in crate::tracker) fn new(value: T, Saved { operation, receipt, .. }: Saved) -> Self {
        Self { value, operation: Snapshot::new(operation), receipt }
    }
}

impl<J, T> Written<J, Option<T>> {
    /// The same write, if it has an answer.
    pub(in crate::tracker) fn transpose(self) -> Option<Written<J, T>> {
        Some(Written { value: self.value?, operation: self.operation, receipt: self.receipt })
    }
}

impl<J: Lifecycle, T> Written<J, T> {
    /// The answer.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// The operation, as it stood after the write.
    pub fn operation(&self) -> &Snapshot<J> {
        &self.operation
    }

    /// The entries that the write added, conflicts included.
    pub fn changes(&self) -> impl Iterator<Item = Entry<J::State>> {
        self.receipt.added(self.operation.untyped()).map(|entry| Entry::new(entry.into_owned()))
    }

    /// Takes the answer.
    pub fn into_value(self) -> T {
        self.value
    }

    /// Takes the operation.
    pub fn into_operation(self) -> Snapshot<J> {
        self.operation
    }

    /// Takes the answer and the operation.
    pub fn into_parts(self) -> (T, Snapshot<J>) {
        (self.value, self.operation)
    }
}

impl<J, T: fmt::Debug> fmt::Debug for Written<J, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut written = f.debug_struct("Written");
        written
            .field("value", &self.value)
            .field("operation", &self.operation)
            .finish_non_exhaustive()
    }
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Runs the hook and emits the telemetry for a write that was made [within](Self::within) the
    /// caller's transaction. Call it once that has committed.
    ///
    /// Any other write has been published already, and none is published twice.
    pub fn publish<T>(&self, written: &Written<J, T>) {
        if let Some(tap) = tap::current() {
            tap.after_transaction();
        }
        self.untyped.job.publish(written.operation.untyped(), &written.receipt);
    }
}
