//! What a store has learnt of its server: the time, and the kinds' machines.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use lifecycle_core::{Timestamp, store::MachineSort};

use crate::reading::{Moment, Reading};

/// How long a reading of the clock is used before a call on the pool takes another.
const READING_PERIOD: Duration = Duration::from_secs(10);

/// An answer that took longer than this says too little about the time.
const SLOWEST_READING: Duration = Duration::from_secs(1);

/// For how long after a statement was stuck the next may be too.
const STUCK_SPELL: Duration = Duration::from_secs(120);

/// It is shared by a store's clones and transactions.
#[derive(Debug, Default)]
pub(crate) struct Server(Mutex<Facts>);

/// What lies behind a [`Server`]'s lock.
#[derive(Debug, Default)]
struct Facts {
    asked_at: Option<Instant>,
    reading: Option<Reading>,
    /// When a connection was last closed because its answer did not come.
    stuck_at: Option<Instant>,
    /// Only records that are committed.
    sorts: HashMap<&'static str, MachineSort>,
}

impl Server {
    pub(crate) fn time(&self) -> Option<Timestamp> {
        self.facts().reading.map(|reading| reading.time_at(Moment::now()))
    }

    /// Whether [`time`](Self::time) is a guess until the next reading.
    pub(crate) fn doubts_time(&self) -> bool {
        self.facts().reading.is_some_and(|reading| reading.is_doubtful(Moment::now()))
    }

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

    /// Takes the server's answer to a question about the time that was put at `asked_at`.
    pub(crate) fn note_time(&self, time: Timestamp, asked_at: Instant) {
        let (mut facts, now) = (self.facts(), Moment::now());
        let is_doubted = facts.reading.is_some_and(|reading| reading.is_doubtful(now));
        if is_doubted || now.steady - asked_at <= SLOWEST_READING {
            facts.reading = Some(Reading { time, read_at: now });
        }
        facts.asked_at = Some(now.steady);
    }

    /// True for one caller in each period, who is then to read the server's clock.
    pub(crate) fn claim_reading(&self) -> bool {
        let mut facts = self.facts();
        let is_due = facts.asked_at.is_none_or(|at| at.elapsed() >= READING_PERIOD);
        if is_due {
            facts.asked_at = Some(Instant::now());
        }
        is_due
    }

    fn facts(&self) -> MutexGuard<'_, Facts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
