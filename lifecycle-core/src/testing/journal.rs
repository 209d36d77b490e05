//! Watches a run's writes: it records them, learns due times from them, and crashes the host at one.

use alloc::{
    boxed::Box,
    collections::BTreeSet,
    format,
    string::{String, ToString},
};
use core::{future::poll_fn, task::Poll, time::Duration};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{crashes::Crash, timeline::Timeline};
use crate::{
    Clock, Error, ManualClock, Timestamp,
    store::{
        Commit, Settlement, Verdict,
        tap::{Payload, Tap},
    },
};

pub(super) struct Journal {
    pub clock: ManualClock,
    crash: Option<Crash>,
    record: Mutex<Record>,
}

#[derive(Default)]
pub(super) struct Record {
    pub timeline: Timeline,
    /// How many writes the hosts have begun. Those that the scenario makes itself have no number.
    pub writes: u64,
    /// How many commits have applied.
    pub commits: u64,
    pub last_changed: String,
    pub arrivals: usize,
    /// How many errors the registries have told of, and the first that was a panic.
    pub errors: u64,
    pub panic: Option<Error>,
    /// When messages can be sent again, which a store does not say.
    resends: BTreeSet<Timestamp>,
    /// When operations of each kind ended.
    endings: BTreeSet<(&'static str, Timestamp)>,
    host: Life,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Life {
    /// It is the scenario's turn.
    #[default]
    Idle,
    Working,
    Dead,
}

impl Journal {
    pub fn new(clock: ManualClock, crash: Option<Crash>) -> Self {
        Self { clock, crash, record: Mutex::default() }
    }

    pub fn read(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a host's `work`. If the host crashes, the work is dropped where it stands.
    pub async fn unless_crashed<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = Box::pin(work);
        poll_fn(|context| {
            self.read().host = Life::Working;
            let polled = work.as_mut().poll(context);
            match core::mem::take(&mut self.read().host) {
                Life::Dead => Poll::Ready(None),
                _ => polled.map(Some),
            }
        })
        .await
    }

    pub fn note_arrival(&self, text: &str) {
        let mut record = self.read();
        record.arrivals += 1;
        record.timeline.note(self.clock.now(), text);
    }

    pub fn note_error(&self, error: Error) {
        let (mut record, text) = (self.read(), error.to_string());
        record.errors += 1;
        record.timeline.note(self.clock.now(), &format!("error: {text}"));
        if text.contains(" panicked") {
            record.panic.get_or_insert(error);
        }
    }

    pub fn expect_resend(&self, wait: Duration) {
        self.read().resends.insert(self.clock.now() + wait);
    }

    pub fn next_resend(&self) -> Option<Timestamp> {
        self.read().resends.range(self.just_after_now()..).next().copied()
    }

    /// When the next operation of this kind will have been ended for `retention`.
    pub fn next_purge(&self, kind: &'static str, retention: Duration) -> Option<Timestamp> {
        let young = (kind, self.just_after_now() - retention)..=(kind, Timestamp::MAX);
        self.read().endings.range(young).next().map(|(_, ended_at)| *ended_at + retention)
    }

    fn just_after_now(&self) -> Timestamp {
        self.clock.now() + Duration::from_micros(1)
    }

    /// Kills the host if this is the place, and says whether it lives.
    fn survives(&self, record: &mut Record, place: Crash) -> bool {
        if self.crash == Some(place) {
            record.host = Life::Dead;
            record.timeline.note(self.clock.now(), "-- the host crashes, and starts again --");
        }
        record.host != Life::Dead
    }
}

impl Tap for Journal {
    fn before(&self) -> Option<u64> {
        let record = &mut *self.read();
        match record.host {
            Life::Idle => Some(0),
            Life::Dead => None,
            Life::Working => {
                record.writes += 1;
                let number = record.writes;
                self.survives(record, Crash::Before(number)).then_some(number)
            }
        }
    }

    fn after(&self, number: u64, written: Payload) -> bool {
        let (record, now) = (&mut *self.read(), self.clock.now());
        match written {
            Payload::Commits(all) => all.iter().for_each(|it| record.add_commit(now, it)),
            Payload::Settlements(all) => all.iter().for_each(|it| record.add_settlement(now, it)),
        }
        self.survives(record, Crash::After(number))
    }
}

impl Record {
    fn add_commit(&mut self, now: Timestamp, commit: &Commit) {
        self.commits += 1;
        self.last_changed = format!("{} {:?}", commit.kind(), commit.id());
        self.timeline.add(now, commit);
        let ended = commit.write().map(|it| it.projection()).filter(|it| it.has_ended());
        self.endings.extend(ended.map(|it| (commit.kind(), it.changed_at())));
    }

    fn add_settlement(&mut self, now: Timestamp, settlement: &Settlement) {
        match settlement.verdict() {
            Verdict::Failed { retry_at, .. } => _ = self.resends.insert(*retry_at),
            Verdict::Sent => {
                let (number, id) = (settlement.number(), settlement.id());
                self.timeline
                    .note(now, &format!("entry {number} of {id:?} is marked as delivered"));
            }
            _ => {}
        }
    }
}
