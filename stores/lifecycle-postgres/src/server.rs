//! What a store has learnt of its server: the time, and the kinds' machines.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use lifecycle_core::store::{MachineSort, ServerClock};

/// For how long after a statement was stuck the next may be too.
const STUCK_SPELL: Duration = Duration::from_secs(120);

/// It is shared by a store's clones and transactions.
#[derive(Debug, Default)]
pub(crate) struct Server {
    pub(crate) clock: ServerClock,
    facts: Mutex<Facts>,
}

/// What lies behind a [`Server`]'s lock.
#[derive(Debug, Default)]
struct Facts {
    /// When a connection was last closed because its answer did not come.
    stuck_at: Option<Instant>,
    /// Only records that are committed.
    sorts: HashMap<&'static str, MachineSort>,
}

impl Server {
    pub(crate) fn note_stuck(&self) {
        self.facts().stuck_at = Some(Instant::now());
    }

    pub(crate) fn was_stuck_lately(&self) -> bool {
        self.facts().stuck_at.is_some_and(|at| at.elapsed() < STUCK_SPELL)
    }

    pub(crate) fn sort_of(&self, kind: &str) -> Option<MachineSort> {
        self.facts().sorts.get(kind).copied()
    }

    pub(crate) fn remember_sort(&self, kind: &'static str, sort: MachineSort) {
        self.facts().sorts.insert(kind, sort);
    }

    fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
