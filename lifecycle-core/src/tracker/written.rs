//! What writes return.

use alloc::{string::String, vec::Vec};
use core::{
    fmt,
    sync::atomic::{AtomicBool, Ordering},
};

use std::panic::{self, AssertUnwindSafe};

use super::Tracker;
use crate::{Entry, Error, Lifecycle, Snapshot, store::Store};

/// The result of a write: its answer, the operation afterwards, and the entries that it added.
pub struct Written<J, T = ()> {
    pub(super) value: T,
    pub(super) operation: Snapshot<J>,
    /// The number of the last entry that was there before.
    pub(super) after: u64,
    pub(super) is_published: AtomicBool,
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
        self.operation.body.record.steps().filter(|step| step.number > self.after).map(Entry::new)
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

/// The results of many writes. Each operation is committed whole; the batch is not atomic.
#[must_use = "a batch holds the errors of its items"]
pub struct Batch<J, T> {
    pub(super) results: Vec<Result<T, Error>>,
    pub(super) written: Vec<Written<J>>,
}

impl<J, T> Batch<J, T> {
    /// One result for each item, in the order given.
    pub fn results(&self) -> &[Result<T, Error>] {
        &self.results
    }

    /// One write for each operation that had an item succeed.
    pub fn written(&self) -> &[Written<J>] {
        &self.written
    }

    /// Takes the results.
    pub fn into_results(self) -> Vec<Result<T, Error>> {
        self.results
    }

    /// Takes the results and the writes.
    pub fn into_parts(self) -> (Vec<Result<T, Error>>, Vec<Written<J>>) {
        (self.results, self.written)
    }
}

impl<J, T: fmt::Debug> fmt::Debug for Batch<J, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("results", &self.results).finish_non_exhaustive()
    }
}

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

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// Runs the hook and emits the telemetry for a write that was made [within](Self::within) the
    /// caller's transaction. Call it once that has committed.
    ///
    /// Any other write has been published already, and none is published twice.
    pub fn publish<T>(&self, written: &Written<J, T>) {
        if written.is_published.swap(true, Ordering::Relaxed) {
            return;
        }
        #[cfg(feature = "tracing")]
        super::telemetry::publish(written, self.settings.emits_agent_events);
        if let Some(hook) = &self.settings.hook {
            let moves = written.changes().filter(Entry::is_move);
            each_despite_panics(moves, |entry| hook(&written.operation, &entry));
        }
    }
}

/// Calls the application's code for every item, and only then lets the first panic go on.
pub(super) fn each_despite_panics<T>(items: impl Iterator<Item = T>, mut call: impl FnMut(T)) {
    let panics =
        items.filter_map(|item| panic::catch_unwind(AssertUnwindSafe(|| call(item))).err());
    if let Some(first) = panics.reduce(|first, _| first) {
        panic::resume_unwind(first);
    }
}
