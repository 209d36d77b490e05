//! Telling the application of a committed write: telemetry, and its hook.

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::{
    any::Any,
    sync::atomic::{AtomicBool, Ordering},
};
use std::panic::{self, AssertUnwindSafe};

use super::changes::Notifying;
use super::transaction::Saved;
use crate::{
    Entry, Lifecycle, Snapshot,
    engine::history::{EntryData, EntryRef},
    operation::untyped::Untyped,
    tracker::job_type::JobType,
};

/// Which entries a write added, and whether they have been announced.
pub(in crate::tracker) struct Receipt {
    /// The number of the last entry that was there before.
    after: u64,
    is_published: AtomicBool,
    /// The relatives' writes that followed from it, inside a transaction that has yet to commit.
    consequences: AssertUnwindSafe<Vec<(JobType, Saved)>>,
    #[cfg(feature = "metrics")]
    outcomes: crate::operation::untyped::OutcomeCounts,
}

impl Receipt {
    pub(in crate::tracker) fn unpublished(after: u64) -> Self {
        Self {
            after,
            is_published: false.into(),
            consequences: AssertUnwindSafe(Vec::new()),
            #[cfg(feature = "metrics")]
            outcomes: Default::default(),
        }
    }

    /// Takes the outcomes of the write's reports, for the metrics. They must be published even if
    /// the write changed nothing.
    #[cfg(feature = "metrics")]
    pub(super) fn counting(mut self, operation: &mut Untyped) -> Self {
        self.outcomes = operation.take_outcomes();
        *self.is_published.get_mut() &= self.outcomes.is_empty();
        self
    }

    #[cfg(not(feature = "metrics"))]
    pub(super) fn counting(self, _: &mut Untyped) -> Self {
        self
    }

    pub(super) fn empty(after: u64) -> Self {
        Self { is_published: true.into(), ..Self::unpublished(after) }
    }

    /// Has these writes to relatives published whenever this write is.
    pub(in crate::tracker) fn add_consequences(&mut self, writes: Vec<(JobType, Saved)>) {
        self.consequences.extend(writes);
    }

    pub fn added<'a>(&self, operation: &'a Untyped) -> impl Iterator<Item = EntryRef<'a>> {
        operation.engine().entries().filter(|entry| entry.number > self.after)
    }
}

/// The application's hook, beside the function that knows its type.
///
/// It is not a boxed closure, because that would require every job type to be `'static`.
#[derive(Clone)]
pub(in crate::tracker) struct Hook {
    function: Arc<dyn Any + Send + Sync>,
    call: fn(&dyn Any, Box<Untyped>, Vec<EntryData>),
}

impl Hook {
    pub fn new<J, F>(function: F) -> Self
    where
        J: Lifecycle,
        F: Fn(&Snapshot<J>, &Entry<J::State>) + Send + Sync + 'static,
    {
        Self {
            function: Arc::new(function),
            call: |function, operation, moves| {
                let Some(function) = function.downcast_ref::<F>() else { return };
                let operation = Snapshot::new(operation);
                each_despite_panics(moves.into_iter(), |entry| {
                    function(&operation, &Entry::new(entry))
                });
            },
        }
    }
}

impl JobType {
    /// Announces a write, unless that has been done.
    pub fn publish(&self, operation: &Untyped, receipt: &Receipt) {
        if !receipt.is_published.swap(true, Ordering::Relaxed) {
            self.announce(operation, receipt);
        }
        for (job, saved) in receipt.consequences.iter() {
            job.publish(&saved.operation, &saved.receipt);
        }
    }

    fn announce(&self, operation: &Untyped, receipt: &Receipt) {
        self.watchers.wake(operation.engine().id());
        self.local.note(operation, || self.clock().now());
        #[cfg(feature = "metrics")]
        {
            use crate::tracker::commit::metrics::{count_move, count_reports};
            count_reports(self.kind(), &receipt.outcomes);
            receipt.added(operation).for_each(|entry| count_move(self.descriptor, &entry));
        }
        #[cfg(feature = "tracing")]
        for entry in receipt.added(operation) {
            let (engine, entry) = (operation.engine(), entry.into_owned());
            crate::tracker::commit::telemetry::publish(
                engine,
                &entry,
                self.settings.emits_agent_events,
            );
        }
        let Some(Hook { function, call }) = &self.settings.hook else { return };
        let told = Notifying { moves: true, conflicts: self.descriptor.policy.announce_conflicts };
        let moves = receipt.added(operation).filter(|entry| told.covers(entry));
        let moves: Vec<_> = moves.map(EntryRef::into_owned).collect();
        if !moves.is_empty() {
            call(&**function, Box::new(operation.clone()), moves);
        }
    }
}

/// Calls the application's code for every item, and only then lets the first panic go on.
pub(in crate::tracker) fn each_despite_panics<T>(
    items: impl Iterator<Item = T>,
    mut call: impl FnMut(T),
) {
    let panics =
        items.filter_map(|item| panic::catch_unwind(AssertUnwindSafe(|| call(item))).err());
    if let Some(first) = panics.reduce(|first, _| first) {
        panic::resume_unwind(first);
    }
}
