//! Watches a run's writes: it records them, learns due times from them, and crashes the host at one.

use alloc::{boxed::Box, collections::BTreeSet, format, string::String};
use core::{future::poll_fn, panic::AssertUnwindSafe, task::Poll, time::Duration};
use std::{
    panic::resume_unwind,
    sync::{Mutex, MutexGuard, PoisonError},
};

use futures_lite::FutureExt;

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
    /// How many transactions of their own they have committed, and how many requests they have served.
    pub transactions: u64,
    pub requests: u64,
    pub has_crashed: bool,
    /// How many commits have applied.
    pub commits: u64,
    pub last_changed: String,
    pub arrivals: usize,
    /// How many errors the registries have told of.
    pub errors: u64,
    /// The message of the first panic that a host lived through.
    pub panic: Option<String>,
    /// The job types that were written, and those that some host's registry has.
    pub written_kinds: BTreeSet<&'static str>,
    pub registered_kinds: BTreeSet<&'static str>,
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
        let mut work = Box::pin(AssertUnwindSafe(work).catch_unwind());
        poll_fn(|context| {
            self.read().host = Life::Working;
            let polled = work.as_mut().poll(context);
            if core::mem::take(&mut self.read().host) == Life::Dead {
                return Poll::Ready(None);
            }
            polled.map(|ended| Some(ended.unwrap_or_else(|panic| resume_unwind(panic))))
        })
        .await
    }

    /// Numbers a request that has been served, and kills the host if its answer is to be lost.
    pub fn before_answer(&self) {
        let record = &mut *self.read();
        record.requests += 1;
        self.survives(record, Crash::BeforeAnswer(record.requests));
    }

    pub fn note_arrival(&self, text: &str) {
        let mut record = self.read();
        record.arrivals += 1;
        record.timeline.note(self.clock.now(), text);
    }

    pub fn note_error(&self, error: Error) {
        let mut record = self.read();
        if record.host != Life::Dead {
            record.errors += 1;
            record.timeline.note(self.clock.now(), &format!("error: {error}"));
        }
    }

    /// A registry would try again, and so hide an assertion that failed in a stand-in.
    pub fn check_no_panic(&self) -> Result<(), String> {
        let panic = &self.read().panic;
        panic.as_ref().map_or(Ok(()), |it| Err(format!("the application panicked: {it:?}")))
    }

    pub fn unregistered_kind(&self) -> Option<&'static str> {
        let record = self.read();
        record.written_kinds.difference(&record.registered_kinds).next().copied()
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
            (record.host, record.has_crashed) = (Life::Dead, true);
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

    fn after_transaction(&self) {
        let mut record = self.read();
        if record.host != Life::Working {
            return;
        }
        record.transactions += 1;
        let place = Crash::AfterTransaction(record.transactions);
        if !self.survives(&mut record, place) {
            drop(record);
            // The caller is not at an await, so nothing else keeps its next line from running.
            resume_unwind(Box::new("the test kit crashed the host"));
        }
    }

    fn note_panic(&self, message: &str) {
        let mut record = self.read();
        if record.host == Life::Working {
            record.panic.get_or_insert_with(|| message.into());
        }
    }
}

impl Record {
    fn add_commit(&mut self, now: Timestamp, commit: &Commit) {
        self.commits += 1;
        self.written_kinds.insert(commit.kind());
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
